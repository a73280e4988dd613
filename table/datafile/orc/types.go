package orc

import (
	"strconv"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table/datafile/stored"
)

const (
	maxColumns = 1 << 17
	maxDepth   = 200
	// maxPrecision is the digits of the widest decimal.
	maxPrecision = 38
)

// kind is one of ORC's types, by its number in the format.
type kind int64

const (
	booleanKind kind = iota
	byteKind
	shortKind
	intKind
	longKind
	floatKind
	doubleKind
	stringKind
	binaryKind
	timestampKind
	listKind
	mapKind
	structKind
	unionKind
	decimalKind
	dateKind
	varcharKind
	charKind
	instantKind
	geometryKind
	geographyKind
)

// nearestKinds has no entry for a union, which Iceberg lacks. A time is a long here, and a UUID is binary.
var nearestKinds = [...]change.Kind{
	booleanKind: change.Boolean, byteKind: change.Int, shortKind: change.Int, intKind: change.Int, longKind: change.Long,
	floatKind: change.Float, doubleKind: change.Double, decimalKind: change.Decimal,
	stringKind: change.String, varcharKind: change.String, charKind: change.String,
	binaryKind: change.Binary, geometryKind: change.Binary, geographyKind: change.Binary,
	dateKind: change.Date, timestampKind: change.Timestamp, instantKind: change.TimestampTZ,
	listKind: change.List, mapKind: change.Map, structKind: change.Struct,
}

// handle is the Handle of each field.
type handle struct {
	column int
	kind   kind
}

// parseTypes returns the fields by column number. The file lists its tree of types in preorder.
func parseTypes(types [][]byte) ([]*stored.Field, error) {
	t := typeTree{types: types}
	root, err := t.parseNext(0)
	switch {
	case err != nil:
		return nil, err
	case len(t.fields) != len(types):
		return nil, badTypes()
	case root.Type.Kind != change.Struct:
		return nil, stored.Unsupported("its rows are not structs, so it has no columns")
	}
	return t.fields, nil
}

func badTypes() error { return stored.Damaged("its types are malformed") }

type typeTree struct {
	types  [][]byte
	fields []*stored.Field
}

func (t *typeTree) parseNext(depth int) (*stored.Field, error) {
	column := len(t.fields)
	switch {
	case column == len(t.types):
		return nil, badTypes()
	case depth > maxDepth:
		return nil, stored.Unsupported("its types nest deeper than the limit of %d", maxDepth)
	}
	d, ok := parseType(t.types[column])
	if !ok {
		return nil, badTypes()
	}
	field := &stored.Field{ID: d.id, Type: d.nearest(), Handle: handle{column, d.kind}}
	t.fields = append(t.fields, field)
	for i, subtype := range d.subtypes {
		if subtype != int64(len(t.fields)) {
			return nil, badTypes()
		}
		child, err := t.parseNext(depth + 1)
		if err != nil {
			return nil, err
		}
		if i < len(d.names) {
			child.Name = d.names[i]
		}
		field.Children = append(field.Children, child)
	}
	return field, nil
}

// declaration is one type as the footer states it.
type declaration struct {
	kind             kind
	subtypes         []int64
	names            []string
	precision, scale int64
	id               int
}

func parseType(content []byte) (declaration, bool) {
	d := declaration{id: stored.NoID}
	m := message{rest: content}
	for m.next() {
		switch m.number {
		case 1:
			d.kind = kind(m.integer())
		case 2:
			d.subtypes = m.appendIntegers(d.subtypes)
		case 3:
			d.names = append(d.names, string(m.content))
			m.broken = len(d.names) > maxColumns
		case 5:
			d.precision = m.integer()
		case 6:
			d.scale = m.integer()
		case 7:
			m.broken = !d.takeAttribute(m.content)
		}
	}
	switch d.kind {
	case listKind:
		d.names = []string{"element"}
	case mapKind:
		d.names = []string{"key", "value"}
	case unionKind:
		return d, !m.broken
	}
	return d, !m.broken && len(d.names) == len(d.subtypes) && d.precision <= maxPrecision && d.scale <= maxPrecision
}

func (d *declaration) takeAttribute(pair []byte) bool {
	var key, value []byte
	m := message{rest: pair}
	for m.next() {
		switch m.number {
		case 1:
			key = m.content
		case 2:
			value = m.content
		}
	}
	if string(key) != "iceberg.id" {
		return !m.broken
	}
	id, err := strconv.ParseInt(string(value), 10, 32)
	d.id = int(id)
	return !m.broken && err == nil
}

func (d *declaration) nearest() change.Type {
	switch {
	case int(d.kind) >= len(nearestKinds):
		return change.Type{}
	case d.kind != decimalKind:
		return change.Type{Kind: nearestKinds[d.kind]}
	case d.precision == 0: // Hive 0.11 stated none
		return change.Type{Kind: change.Decimal}
	default:
		return change.Type{Kind: change.Decimal, Precision: int(d.precision), Scale: int(d.scale)}
	}
}
