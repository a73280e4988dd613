package tablewriter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
)

// Schema returns the current schema.
func (w *Writer) Schema() *change.Schema { return w.schema }

// SetSchema makes any schema the current one, under a new ID. Nothing checks that Iceberg allows the change.
func (w *Writer) SetSchema(schema *change.Schema) {
	w.publish(func() error {
		w.useSchema(schema.Fields, schema.IdentifierFieldIDs)
		return nil
	})
}

// AddColumn adds a column, spelled as in [Options.Columns]. The name "place.z" adds a field to a struct.
func (w *Writer) AddColumn(column string) {
	w.publish(func() error {
		field, _, err := w.parseField(w.newColumnID(), column)
		if err != nil {
			return err
		}
		var parent change.Column
		if dot := strings.LastIndexByte(field.Name, '.'); dot >= 0 {
			if parent, err = w.column(field.Name[:dot]); err != nil {
				return err
			}
			field.Name = field.Name[dot+1:]
		}
		w.editFields(parent.Indexes, func(siblings []change.Field) []change.Field { return append(siblings, field) })
		return nil
	})
}

// DropColumn drops a column. Here and below, a nested field is named with dots.
func (w *Writer) DropColumn(name string) {
	w.editColumn(name, func(siblings []change.Field, at int) []change.Field { return slices.Delete(siblings, at, at+1) })
}

// RenameColumn gives a column a new last name.
func (w *Writer) RenameColumn(name, to string) {
	w.editColumn(name, func(siblings []change.Field, at int) []change.Field {
		siblings[at].Name = to
		return siblings
	})
}

// MoveColumnFirst puts a column before its siblings.
func (w *Writer) MoveColumnFirst(name string) {
	w.editColumn(name, func(siblings []change.Field, at int) []change.Field {
		return slices.Concat(siblings[at:at+1], siblings[:at], siblings[at+1:])
	})
}

// WidenColumn gives a column another primitive type.
func (w *Writer) WidenColumn(name, to string) {
	var wider change.Type
	w.try(func() (err error) {
		wider, err = w.parseType(to)
		return err
	})
	w.editColumn(name, func(siblings []change.Field, at int) []change.Field {
		siblings[at].Type = wider
		return siblings
	})
}

// SetKey sets the identifier fields.
func (w *Writer) SetKey(names ...string) {
	w.publish(func() error {
		var ids []int
		for _, name := range names {
			column, err := w.column(name)
			if err != nil {
				return err
			}
			ids = append(ids, column.ID)
		}
		w.useSchema(w.schema.Fields, ids)
		return nil
	})
}

func (w *Writer) editColumn(name string, edit func(siblings []change.Field, at int) []change.Field) {
	w.publish(func() error {
		column, err := w.column(name)
		if err != nil {
			return err
		}
		last := len(column.Indexes) - 1
		w.editFields(column.Indexes[:last], func(siblings []change.Field) []change.Field { return edit(siblings, column.Indexes[last]) })
		return nil
	})
}

// editFields makes a new schema, in which edit has changed a copy of the children of the field at a path.
func (w *Writer) editFields(path []int, edit func([]change.Field) []change.Field) {
	top := slices.Clone(w.schema.Fields)
	fields := &top
	for _, index := range path {
		fields = &(*fields)[index].Type.Fields
		*fields = slices.Clone(*fields)
	}
	*fields = edit(*fields)
	w.useSchema(top, w.schema.IdentifierFieldIDs)
}

func (w *Writer) useSchema(fields []change.Field, key []int) {
	w.schema = &change.Schema{Fields: fields}
	if n := len(w.schemas); n > 0 {
		w.schema.ID = w.schemas[n-1].ID + 1
	}
	w.schemas = append(w.schemas, w.schema)
	for column := range w.schema.Columns() {
		w.lastColumnID = max(w.lastColumnID, column.ID)
		if slices.Contains(key, column.ID) {
			w.schema.IdentifierFieldIDs = append(w.schema.IdentifierFieldIDs, column.ID)
		}
	}
}

func (w *Writer) column(name string) (change.Column, error) {
	if w.schema != nil {
		for column := range w.schema.Columns() {
			if column.FullName() == name {
				return column, nil
			}
		}
	}
	return change.Column{}, fmt.Errorf("the table has no column %q", name)
}

// project returns the schema of some top-level columns, or of the identifier fields if none is named.
func (w *Writer) project(names []string) (*change.Schema, error) {
	projection := &change.Schema{}
	for _, field := range w.schema.Fields {
		if slices.Contains(names, field.Name) || len(names) == 0 && slices.Contains(w.schema.IdentifierFieldIDs, field.ID) {
			projection.Fields = append(projection.Fields, field)
		}
	}
	if len(projection.Fields) < max(1, len(names)) {
		return nil, fmt.Errorf("the key %q is not made of top-level columns, or the table has no identifier fields", names)
	}
	return projection, nil
}

func indexOfID(fields []change.Field, id int) int {
	return slices.IndexFunc(fields, func(field change.Field) bool { return field.ID == id })
}
