package tablewriter

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/feedd/feedd/change"
)

// parseSchema reads [Options.Columns]. As in REPLACE TABLE, a primitive column
// keeps the ID of a current one with the same name, whatever its type was.
func (w *Writer) parseSchema(columns string) (*change.Schema, error) {
	schema := &change.Schema{}
	parts := splitOutsideBrackets(columns, ',')
	// Other writers number the top-level columns first.
	ids := make([]int, len(parts))
	for i, part := range parts {
		name, _, _ := strings.Cut(part, " ")
		if old, err := w.column(name); err == nil && !old.Type.IsNested() {
			ids[i] = old.ID
		} else {
			ids[i] = w.newColumnID()
		}
	}
	for i, part := range parts {
		field, isKey, err := w.parseField(ids[i], part)
		if err != nil {
			return nil, err
		}
		schema.Fields = append(schema.Fields, field)
		if isKey {
			schema.IdentifierFieldIDs = append(schema.IdentifierFieldIDs, field.ID)
		}
	}
	if len(schema.Fields) == 0 {
		return nil, fmt.Errorf("the table at %q needs a column", w.dir)
	}
	return schema, nil
}

func (w *Writer) newColumnID() int {
	w.lastColumnID++
	return w.lastColumnID
}

// parseField reads `name type [required] [key] [default JSON]`.
func (w *Writer) parseField(id int, text string) (field change.Field, isKey bool, err error) {
	words := splitOutsideBrackets(text, ' ')
	if len(words) < 2 {
		return field, false, fmt.Errorf("the column %q needs a name and a type", text)
	}
	field = change.Field{ID: id, Name: strings.TrimSuffix(words[0], ":")}
	if field.Type, err = w.parseType(words[1]); err != nil {
		return field, false, err
	}
	for rest := words[2:]; len(rest) > 0; rest = rest[1:] {
		switch {
		case rest[0] == "required":
			field.Required = true
		case rest[0] == "key":
			field.Required, isKey = true, true
		case rest[0] == "default" && len(rest) > 1 && json.Valid([]byte(rest[1])):
			rest = rest[1:]
			field.InitialDefault, field.WriteDefault = json.RawMessage(rest[0]), json.RawMessage(rest[0])
		default:
			return field, false, fmt.Errorf("the column %q has %q where required, key or default may be", text, rest[0])
		}
	}
	return field, isKey, nil
}

func (w *Writer) parseType(text string) (t change.Type, err error) {
	kind, inner, nested := strings.Cut(strings.TrimSuffix(text, ">"), "<")
	if !nested {
		err = t.UnmarshalJSON([]byte(strconv.Quote(text)))
		return t, err
	}
	t.Kind = change.Kind(kind)
	parts := splitOutsideBrackets(inner, ',')
	switch {
	case t.Kind == change.List && len(parts) == 1:
		parts = []string{"element " + parts[0]}
	case t.Kind == change.Map && len(parts) == 2:
		parts = []string{"key " + parts[0] + " required", "value " + parts[1]}
	case t.Kind != change.Struct:
		return t, fmt.Errorf("%q is not a struct, a list or a map", text)
	}
	t.Fields = make([]change.Field, len(parts))
	for i := 0; i < len(parts) && err == nil; i++ {
		t.Fields[i], _, err = w.parseField(w.newColumnID(), parts[i])
	}
	return t, err
}

// splitOutsideBrackets returns the trimmed parts that are not empty. Quotes count as brackets.
func splitOutsideBrackets(text string, separator rune) (parts []string) {
	depth, quoted := 0, false
	for _, part := range strings.FieldsFunc(strings.Join(strings.Fields(text), " "), func(r rune) bool {
		switch {
		case r == '"':
			quoted = !quoted
		case !quoted && strings.ContainsRune("<([{", r):
			depth++
		case !quoted && strings.ContainsRune(">)]}", r):
			depth--
		}
		return r == separator && depth == 0 && !quoted
	}) {
		parts = append(parts, strings.TrimSpace(part))
	}
	return parts
}
