package change

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxNesting is the deepest that structs, lists and maps may nest in a schema.
	MaxNesting = 100

	maxDecimalPrecision = 38
	maxFixedLength      = 1 << 24
)

var (
	plainKinds = []Kind{
		Unknown, Boolean, Int, Long, Float, Double, Date, Time, Timestamp, TimestampTZ, TimestampNano,
		TimestampTZNano, String, UUID, Binary, Variant,
	}
	decimalText = regexp.MustCompile(`^decimal\(\s*(\d{1,2})\s*,\s*(\d{1,2})\s*\)$`)
	fixedText   = regexp.MustCompile(`^fixed\[\s*(\d{1,9})\s*\]$`)
	geoText     = regexp.MustCompile(`^(?i)(geometry|geography)\s*(?:\((.*)\))?$`)
)

type schemaJSON struct {
	Type               Kind    `json:"type"`
	ID                 int     `json:"schema-id"`
	IdentifierFieldIDs []int   `json:"identifier-field-ids,omitempty"`
	Fields             []Field `json:"fields"`
}

// MarshalJSON writes the schema as table metadata holds it.
func (s *Schema) MarshalJSON() ([]byte, error) {
	return json.Marshal(schemaJSON{Struct, s.ID, s.IdentifierFieldIDs, append([]Field{}, s.Fields...)})
}

// UnmarshalJSON reads a schema as table metadata holds it.
func (s *Schema) UnmarshalJSON(data []byte) error {
	// A struct costs three levels of JSON. Checking first keeps the repeated scans of nested types cheap.
	tooDeep := Errorf(Unsupported, "the schema nests deeper than the limit of %d levels", MaxNesting)
	if jsonDepth(data) > 3*(MaxNesting+2) {
		return tooDeep
	}
	var parsed schemaJSON
	if err := json.Unmarshal(data, &parsed); err != nil {
		return err
	}
	s.ID, s.IdentifierFieldIDs, s.Fields = parsed.ID, parsed.IdentifierFieldIDs, parsed.Fields
	seen := map[int]bool{}
	for column := range s.Columns() {
		switch {
		case len(column.Path) > MaxNesting:
			return tooDeep
		case column.Type.Kind == "":
			return fmt.Errorf("column %q has no type", column.FullName())
		case seen[column.ID]:
			return fmt.Errorf("the schema has field ID %d twice", column.ID)
		}
		seen[column.ID] = true
	}
	return nil
}

func jsonDepth(data []byte) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case quoted && b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case !quoted && (b == '{' || b == '['):
			depth++
			deepest = max(deepest, depth)
		case !quoted && (b == '}' || b == ']'):
			depth--
		}
	}
	return deepest
}

type nestedJSON struct {
	Type            Kind    `json:"type"`
	Fields          []Field `json:"fields,omitzero"`
	ElementID       *int    `json:"element-id,omitempty"`
	Element         *Type   `json:"element,omitempty"`
	ElementRequired *bool   `json:"element-required,omitempty"`
	KeyID           *int    `json:"key-id,omitempty"`
	Key             *Type   `json:"key,omitempty"`
	ValueID         *int    `json:"value-id,omitempty"`
	Value           *Type   `json:"value,omitempty"`
	ValueRequired   *bool   `json:"value-required,omitempty"`
}

// MarshalJSON writes the type as table metadata holds it.
func (t Type) MarshalJSON() ([]byte, error) {
	out := nestedJSON{Type: t.Kind}
	//exhaustive:ignore
	switch t.Kind {
	case Struct:
		out.Fields = append([]Field{}, t.Fields...)
	case List:
		element := &t.Fields[0]
		out.ElementID, out.Element, out.ElementRequired = &element.ID, &element.Type, &element.Required
	case Map:
		key, value := &t.Fields[0], &t.Fields[1]
		out.KeyID, out.Key = &key.ID, &key.Type
		out.ValueID, out.Value, out.ValueRequired = &value.ID, &value.Type, &value.Required
	default:
		return json.Marshal(t.String())
	}
	return json.Marshal(out)
}

// UnmarshalJSON reads a type as table metadata holds it.
func (t *Type) UnmarshalJSON(data []byte) (err error) {
	if len(data) > 0 && data[0] == '"' {
		var name string
		if err := json.Unmarshal(data, &name); err != nil {
			return err
		}
		*t, err = parsePrimitive(name)
		return err
	}
	var in nestedJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	isTrue := func(flag *bool) bool { return flag != nil && *flag }
	*t = Type{Kind: in.Type}
	switch {
	case in.Type == Struct:
		t.Fields = in.Fields
	case in.Type == List && in.ElementID != nil && in.Element != nil:
		t.Fields = []Field{{ID: *in.ElementID, Name: "element", Type: *in.Element, Required: isTrue(in.ElementRequired)}}
	case in.Type == Map && in.KeyID != nil && in.Key != nil && in.ValueID != nil && in.Value != nil:
		t.Fields = []Field{
			{ID: *in.KeyID, Name: "key", Type: *in.Key, Required: true},
			{ID: *in.ValueID, Name: "value", Type: *in.Value, Required: isTrue(in.ValueRequired)},
		}
	default:
		return fmt.Errorf("a nested type %q is not a complete struct, list or map", in.Type)
	}
	return nil
}

func parsePrimitive(name string) (Type, error) {
	lower := strings.ToLower(strings.TrimSpace(name))
	if slices.Contains(plainKinds, Kind(lower)) {
		return Type{Kind: Kind(lower)}, nil
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // the patterns admit only short runs of digits
		return n
	}
	if m := decimalText.FindStringSubmatch(lower); m != nil && number(m[1]) >= 1 && number(m[1]) <= maxDecimalPrecision {
		return Type{Kind: Decimal, Precision: number(m[1]), Scale: number(m[2])}, nil
	}
	if m := fixedText.FindStringSubmatch(lower); m != nil && number(m[1]) >= 1 && number(m[1]) <= maxFixedLength {
		return Type{Kind: Fixed, Length: number(m[1])}, nil
	}
	if m := geoText.FindStringSubmatch(name); m != nil {
		return Type{Kind: Kind(strings.ToLower(m[1])), Parameters: m[2]}, nil
	}
	return Type{}, Errorf(Unsupported, "%q is not a type of Iceberg format version 1, 2 or 3", name)
}
