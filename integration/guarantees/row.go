package guarantees

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// Row is a row's values by field ID, so that neither a rename nor a new order changes it. Nulls are left out, and "" is no row.
type Row string

// Bag counts rows. It holds no zero counts, so equal bags are equal maps.
type Bag map[Row]int

// Add changes a row's count.
func (b Bag) Add(row Row, count int) {
	if b[row] += count; b[row] == 0 {
		delete(b, row)
	}
}

// BagOf counts rows whose values go by the schema's names.
func BagOf(schema *change.Schema, rows []tw.Row) Bag {
	bag := Bag{}
	for _, row := range rows {
		bag.Add(rowOf(schema, row), 1)
	}
	return bag
}

// without returns the rows that b has more often than other.
func (b Bag) without(other Bag) (rows []Row) {
	for _, row := range slices.Sorted(maps.Keys(b)) {
		if b[row] > other[row] {
			rows = append(rows, row)
		}
	}
	return rows
}

// cells is a row's text by field ID. A struct that is not null has an empty cell, beside those of its fields.
type cells map[int]string

const separator = " | "

func rowOf(schema *change.Schema, values map[string]any) Row {
	c := cells{}
	c.fill(schema.Fields, values)
	return c.row()
}

func (c cells) fill(fields []change.Field, values map[string]any) {
	for _, field := range fields {
		switch value := values[field.Name].(type) {
		case nil:
		case tw.Row:
			c[field.ID] = ""
			c.fill(field.Type.Fields, value)
		default:
			c[field.ID] = spell(value)
		}
	}
	// A value that the schema does not name must not pass unseen.
	for name := range values {
		if !slices.ContainsFunc(fields, func(field change.Field) bool { return field.Name == name }) {
			c[-1] = "a value that is not in the schema"
		}
	}
}

// spell gives a number one text, whether the model, JSON or a database holds it. Long text is hashed to save memory.
func spell(value any) string {
	if number, isNumber := value.(json.Number); isNumber {
		return strings.TrimSuffix(string(number), ".0")
	}
	text := fmt.Sprint(value)
	if len(text) > 40 || strings.Contains(text, "|") {
		return fmt.Sprintf("#%x", xxh3.HashString(text))
	}
	return text
}

func (c cells) row() Row {
	text := []byte("row")
	for _, id := range slices.Sorted(maps.Keys(c)) {
		text = strconv.AppendInt(append(text, separator...), int64(id), 10)
		text = append(append(text, '='), c[id]...)
	}
	return Row(text)
}

// evolve does what a schema event asks: it drops the fields that have gone, and gives new ones their initial default.
func (r Row) evolve(from, to *change.Schema) Row {
	old, evolved := cells{}, cells{}
	for _, cell := range strings.Split(string(r), separator)[1:] {
		digits, value, _ := strings.Cut(cell, "=")
		id, _ := strconv.Atoi(digits)
		old[id] = value
	}
	var carry func([]change.Field)
	carry = func(fields []change.Field) {
		for _, field := range fields {
			if value, has := old[field.ID]; has {
				evolved[field.ID] = value
				carry(field.Type.Fields)
			} else if field.InitialDefault != nil {
				if _, known := from.Column(field.ID); !known {
					evolved[field.ID] = strings.Trim(string(field.InitialDefault), `"`)
				}
			}
		}
	}
	carry(to.Fields)
	return evolved.row()
}
