package tablewriter

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
	"github.com/feedd/feedd/internal/format/literal"
)

// Row holds values by column name. A missing one is null.
//
// Going in, a value is as the JSON feed spells it, or any Go number, a
// [time.Time], a []byte, a slice or a map. Coming out, whole numbers are int,
// floats are float64, binary types are []byte, and all else is as in the feed.
type Row = map[string]any

// Where matches the rows in which a column has any of the values.
func Where(column string, oneOf ...any) func(Row) bool {
	texts := map[string]bool{}
	for _, value := range oneOf {
		texts[fmt.Sprint(value)] = true
	}
	return func(row Row) bool { return texts[fmt.Sprint(row[column])] }
}

// Batch turns rows into a batch of schema.Arrow(), on the Go heap.
func Batch(schema *change.Schema, rows []Row) (arrow.RecordBatch, error) {
	builder := array.NewRecordBuilder(memory.NewGoAllocator(), schema.Arrow())
	for _, row := range rows {
		spelled, err := spellStruct(schema.Fields, row)
		if err != nil {
			return nil, err
		}
		for i, field := range schema.Fields {
			if err := values.Build(builder.Field(i), field.Type, spelled[field.Name]); err != nil {
				return nil, fmt.Errorf("column %q: %w", field.Name, err)
			}
		}
	}
	return builder.NewRecordBatch(), nil
}

func spellStruct(fields []change.Field, row Row) (out Row, err error) {
	out = make(Row, len(fields))
	for _, field := range fields {
		if out[field.Name], err = spell(field.Type, row[field.Name]); err != nil {
			return nil, err
		}
		if field.Required && out[field.Name] == nil {
			return nil, fmt.Errorf("the required column %q is null", field.Name)
		}
	}
	for name := range row {
		if _, known := out[name]; !known {
			return nil, fmt.Errorf("the table has no column %q", name)
		}
	}
	return out, nil
}

// spell gives a value the form that [values.Build] takes.
func spell(t change.Type, value any) (any, error) {
	switch value := value.(type) {
	case time.Time:
		return spellTime(t.Kind, value.UTC()), nil
	case []byte:
		return base64.StdEncoding.EncodeToString(value), nil
	case Row:
		if t.Kind == change.Struct {
			return spellStruct(t.Fields, value)
		}
	}
	if t.Kind != change.List && t.Kind != change.Map {
		return value, nil
	}
	elementType, given := t.Fields[0].Type, reflect.ValueOf(value)
	if t.Kind == change.Map {
		elementType = change.Type{Kind: change.Struct, Fields: t.Fields}
	}
	elements := []any{}
	switch given.Kind() {
	case reflect.Slice:
		for _, element := range given.Seq2() {
			elements = append(elements, element.Interface())
		}
	case reflect.Map:
		for key, element := range given.Seq2() {
			elements = append(elements, Row{"key": key.Interface(), "value": element.Interface()})
		}
		slices.SortFunc(elements, func(a, b any) int { return bytes.Compare(fmt.Append(nil, a), fmt.Append(nil, b)) })
	default:
		return value, nil
	}
	var err error
	for i := 0; i < len(elements) && err == nil; i++ {
		elements[i], err = spell(elementType, elements[i])
	}
	return elements, err
}

func spellTime(kind change.Kind, at time.Time) string {
	switch kind {
	case change.Date:
		return at.Format(time.DateOnly)
	case change.Time:
		return at.Format("15:04:05.999999")
	default:
		return at.Format(time.RFC3339Nano)
	}
}

// rowAt reads stored fields as the wanted ones, by ID.
func rowAt(wanted, stored []change.Field, column func(int) arrow.Array, row int) Row {
	out := make(Row, len(wanted))
	for _, field := range wanted {
		if at := indexOfID(stored, field.ID); at >= 0 {
			out[field.Name] = valueAt(field.Type, stored[at].Type, column(at), row)
		} else if initial, err := literal.FromJSON(field.Type, field.InitialDefault); err == nil && !initial.IsNull() {
			constant := array.MakeFromData(literal.Repeat(memory.NewGoAllocator(), field.Type, initial, 1))
			out[field.Name] = valueAt(field.Type, field.Type, constant, 0)
		} else {
			out[field.Name] = nil
		}
	}
	return out
}

func valueAt(wanted, stored change.Type, column arrow.Array, row int) any {
	if values.IsNull(column, row) {
		return nil
	}
	switch stored.Kind {
	case change.Boolean:
		return column.(*array.Boolean).Value(row)
	case change.Int, change.Long:
		return int(values.Integer(column, row))
	case change.Float, change.Double:
		return scalarAt(column, row).float
	case change.Binary, change.Fixed, change.Geometry, change.Geography:
		return values.Bytes(column, row)
	case change.Struct:
		return rowAt(wanted.Fields, stored.Fields, column.(*array.Struct).Field, row)
	case change.List, change.Map:
		return elementsAt(wanted, stored, column.(array.ListLike), row)
	case change.Date:
		if wanted.Kind != change.Date {
			return column.(*array.Date32).Value(row).FormattedString() + "T00:00:00"
		}
	}
	// Only a damaged variant fails, and these were built here.
	text, _ := values.Text(stored)(nil, column, row)
	var parsed any = string(text)
	if stored.Kind == change.Variant {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&parsed)
	}
	return parsed
}

func elementsAt(wanted, stored change.Type, list array.ListLike, row int) any {
	elements, object := []any{}, map[string]any{}
	start, end := list.ValueOffsets(row)
	for i := int(start); i < int(end); i++ {
		if stored.Kind == change.List {
			elements = append(elements, valueAt(wanted.Fields[0].Type, stored.Fields[0].Type, list.ListValues(), i))
			continue
		}
		entry := rowAt(wanted.Fields, stored.Fields, list.ListValues().(*array.Struct).Field, i)
		elements, object[fmt.Sprint(entry["key"])] = append(elements, entry), entry["value"]
	}
	if stored.Kind == change.Map && stored.Fields[0].Type.Kind == change.String {
		return object
	}
	return elements
}
