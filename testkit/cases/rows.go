package cases

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

// Bag counts rows by their [Canonical] text. It holds no zero counts, so equal bags are equal maps.
type Bag map[string]int

// Add changes a row's count.
func (b Bag) Add(row string, count int) {
	if b[row] += count; b[row] == 0 {
		delete(b, row)
	}
}

// BagOf counts JSON rows.
func BagOf[Row ~[]byte](t testing.TB, schema *change.Schema, rows []Row) Bag {
	t.Helper()
	bag := Bag{}
	for _, row := range rows {
		bag.Add(Canonical(t, schema, row), 1)
	}
	return bag
}

// Rows returns the table's rows after its last commit. The schema must be the same throughout.
func (c *Case) Rows(t testing.TB) Bag {
	t.Helper()
	bag := Bag{}
	for _, step := range c.Commits() {
		for _, row := range step.Deleted {
			bag.Add(Canonical(t, step.Schema, row), -1)
		}
		for _, row := range step.Inserted {
			bag.Add(Canonical(t, step.Schema, row), 1)
		}
	}
	return bag
}

// Canonical gives one text to the JSON spellings of a row: any order of keys
// and map entries, any digits for the same float, and times with trailing zeros.
func Canonical(t testing.TB, schema *change.Schema, row []byte) string {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(row))
	decoder.UseNumber()
	var value any
	require.NoError(t, decoder.Decode(&value))
	text, err := json.Marshal(canonical(change.Type{Kind: change.Struct, Fields: schema.Fields}, value))
	require.NoError(t, err)
	return string(text)
}

// CanonicalRow is [Canonical] for a row of a batch.
func CanonicalRow(t testing.TB, schema *change.Schema, batch arrow.RecordBatch, row int) string {
	t.Helper()
	rows := array.RecordToStructArray(batch)
	defer rows.Release()
	text, err := values.JSON(change.Type{Kind: change.Struct, Fields: schema.Fields})(nil, rows, row)
	require.NoError(t, err)
	return Canonical(t, schema, text)
}

func canonical(of change.Type, value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			value[name] = canonical(memberType(of, name), member)
		}
	case []any:
		for i, element := range value {
			value[i] = canonical(elementType(of), element)
		}
		if of.Kind == change.Map {
			slices.SortFunc(value, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
	case json.Number:
		return canonicalNumber(of.Kind, value)
	case string:
		if strings.HasPrefix(string(of.Kind), "time") {
			return canonicalTime(value)
		}
	}
	return value
}

func memberType(of change.Type, name string) change.Type {
	if of.Kind == change.Map {
		return of.Fields[1].Type
	}
	if at := slices.IndexFunc(of.Fields, func(field change.Field) bool { return field.Name == name }); at >= 0 {
		return of.Fields[at].Type
	}
	return change.Type{Kind: change.Variant}
}

func elementType(of change.Type) change.Type {
	switch of.Kind {
	case change.List:
		return of.Fields[0].Type
	case change.Map:
		return change.Type{Kind: change.Struct, Fields: of.Fields}
	default:
		return of
	}
}

func canonicalNumber(kind change.Kind, number json.Number) any {
	if bits, isFloat := map[change.Kind]int{change.Float: 32, change.Double: 64}[kind]; isFloat {
		value, _ := strconv.ParseFloat(string(number), bits)
		return json.Number(strconv.FormatFloat(value, 'g', -1, bits))
	}
	if exact, ok := new(big.Rat).SetString(string(number)); ok && kind == change.Variant {
		digits, _ := exact.FloatPrec()
		return json.Number(exact.FloatString(digits))
	}
	return number
}

func canonicalTime(text string) string {
	text, zoned := strings.CutSuffix(strings.Replace(text, "+00:00", "Z", 1), "Z")
	if strings.Contains(text, ".") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	if zoned {
		text += "Z"
	}
	return text
}
