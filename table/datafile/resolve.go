package datafile

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/literal"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile/stored"
)

// target says where one field of the result comes from.
type target struct {
	field    *change.Field
	dataType arrow.DataType
	// column is the field's place among the columns read at its level, or absent.
	column int
	stored *stored.Field
	// constant fills a field that is absent.
	constant literal.Value
	children []target
}

const absent = -1

// plan resolves a projection: the targets to build, and the columns to ask the format for.
func (r *Reader) plan(schema *change.Schema) ([]target, []stored.Column, error) {
	return r.resolveStruct(topLevel, schema.Fields, schema.Arrow().Field, r.file.Fields(), r.table.NameMapping())
}

func (r *Reader) resolveStruct(id int, wanted []change.Field, arrowField func(int) arrow.Field, fields []*stored.Field, mapping table.NameMapping,
) (_ []target, _ []stored.Column, err error) {
	targets, columns := make([]target, len(wanted)), make([]stored.Column, 0, len(wanted))
	level := newLevel(fields, mapping)
	if len(wanted) > 0 && r.isUnmapped(fields) {
		if level.mapped, err = r.inferIDs(id, fields); err != nil {
			return nil, nil, err
		}
	}
	for i := range wanted {
		t := &targets[i]
		*t = target{field: &wanted[i], dataType: arrowField(i).Type, column: absent}
		err := r.locate(t, &level)
		if err == nil && t.stored != nil {
			var column stored.Column
			mapped, _ := mapping.Find(t.stored.Name)
			column, err = r.resolveStored(t, mapped.Fields)
			t.column, columns = len(columns), append(columns, column)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("column %q: %w", t.field.Name, err)
		}
	}
	return targets, columns, nil
}

// locate sets a target's stored field, or its constant.
func (r *Reader) locate(t *target, l *level) (err error) {
	id := t.field.ID
	if t.field.Type.Kind == change.Unknown {
		return nil
	}
	field := l.byID(id)
	if field == nil && r.entry.Content == table.PositionDeletes && (id == FilePath.ID || id == Pos.ID) {
		// Some writers give these no IDs, or those of _file and _pos.
		at := slices.IndexFunc(l.fields, func(f *stored.Field) bool { return f.Name == t.field.Name })
		if at < 0 {
			return stored.Damaged("a position delete file must have it")
		}
		field = l.fields[at]
	}
	if field == nil {
		if value, ok := r.partitionValue(id); ok {
			t.constant, err = literal.FromBytes(t.field.Type, value)
			return badConstant("partition value", err)
		}
		field = l.mapped[id]
	}
	switch {
	case field == nil:
		t.constant, err = literal.FromJSON(t.field.Type, t.field.InitialDefault)
	case field.Type.Kind != change.Unknown:
		t.stored = field
	}
	return badConstant("initial default", err)
}

func badConstant(what string, err error) error {
	if err == nil {
		return nil
	}
	return stored.Unsupported("the table's %s for it cannot be used: %w", what, err)
}

func (r *Reader) partitionValue(id int) ([]byte, bool) {
	spec, _ := r.table.Spec(r.entry.SpecID)
	for i, field := range spec.Fields {
		if field.SourceID == id && field.Transform == "identity" && i < len(r.entry.Partition.Values) {
			return r.entry.Partition.Values[i], true
		}
	}
	return nil, false
}

// resolveStored checks that a target's stored field can be read as its type, and resolves its children.
func (r *Reader) resolveStored(t *target, mapping table.NameMapping) (column stored.Column, err error) {
	want, have := t.field.Type, t.stored.Type
	column = stored.Column{Field: t.stored, Want: want}
	switch {
	case want.Kind == change.Variant && isVariant(t.stored):
		return wholeColumn(t.stored)
	case !convertible(have, want):
		err = mismatch(have, want)
	case want.Kind == change.Struct:
		t.children, column.Children, err = r.resolveStruct(t.field.ID, want.Fields, t.dataType.(*arrow.StructType).Field, t.stored.Children, mapping)
	case want.IsNested():
		column.Children, err = r.resolveEntry(t, mapping)
	}
	return column, err
}

// resolveEntry resolves a list's element, or a map's key and value, which their places identify.
func (r *Reader) resolveEntry(t *target, mapping table.NameMapping) ([]stored.Column, error) {
	types := []arrow.DataType{t.dataType.(arrow.ListLikeType).Elem()}
	if m, ok := t.dataType.(*arrow.MapType); ok {
		types = []arrow.DataType{m.KeyType(), m.ItemType()}
	}
	t.children = make([]target, len(types))
	columns := make([]stored.Column, len(types))
	for i, dataType := range types {
		child := &t.children[i]
		*child = target{field: &t.field.Type.Fields[i], dataType: dataType, column: i, stored: t.stored.Children[i]}
		mapped, ok := mapping.Find(child.field.Name)
		if !ok {
			mapped, _ = mapping.Find(child.stored.Name)
		}
		var err error
		if child.stored.Type.Kind == change.Unknown || child.field.Type.Kind == change.Unknown {
			child.column = absent // it is read only for the shape of its parent
			columns[i], err = wholeColumn(child.stored)
		} else {
			columns[i], err = r.resolveStored(child, mapped.Fields)
		}
		if err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// wholeColumn asks for a field and all below it, in the file's own types.
func wholeColumn(field *stored.Field) (stored.Column, error) {
	column := stored.Column{Field: field, Want: field.Type}
	if field.Type.Kind == "" {
		return column, stored.Unsupported("its part %q has a type that Iceberg lacks", field.Name)
	}
	if !field.Type.IsNested() {
		return column, nil
	}
	for _, child := range field.Children {
		part, err := wholeColumn(child)
		if err != nil {
			return column, err
		}
		column.Children = append(column.Children, part)
	}
	return column, nil
}

func mismatch(have, want change.Type) error {
	name := func(t change.Type) string {
		switch {
		case t.Kind == "":
			return "a type that Iceberg lacks"
		case t.IsNested():
			return string(t.Kind)
		}
		return t.String()
	}
	return stored.Unsupported("the file holds %s, which cannot be read as %s; rewrite the file in the table's types", name(have), name(want))
}

// level finds the fields of one stored struct.
type level struct {
	fields []*stored.Field
	// next is where the search starts: files mostly keep the schema's order.
	next int
	// mapped holds the fields without an ID, by the one that the name mapping gives them.
	mapped map[int]*stored.Field
}

func newLevel(fields []*stored.Field, mapping table.NameMapping) level {
	l := level{fields: fields}
	for _, field := range fields {
		if field.ID != stored.NoID {
			continue
		}
		if entry, ok := mapping.Find(field.Name); ok && entry.ID != nil {
			if l.mapped == nil {
				l.mapped = map[int]*stored.Field{}
			}
			l.mapped[*entry.ID] = field
		}
	}
	return l
}

func (l *level) byID(id int) *stored.Field {
	for range l.fields {
		field := l.fields[l.next]
		if l.next = (l.next + 1) % len(l.fields); field.ID == id {
			return field
		}
	}
	return nil
}
