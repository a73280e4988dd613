// Package decode fills Go values from the rows of Arrow batches. It checks a Go type
// against a schema once, and what it fills refers to nothing in the batch.
package decode

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
	"github.com/feedd/feedd/internal/text/names"
)

// setter fills dst, which holds a zero value, from a value that is not null.
type setter func(dst reflect.Value, column arrow.Array, row int) error

func (set setter) unlessNull(dst reflect.Value, column arrow.Array, row int) error {
	if values.IsNull(column, row) {
		return nil
	}
	return set(dst, column, row)
}

// fieldsSetter is a setter for a row or a struct, whose columns it asks for by number.
type fieldsSetter func(dst reflect.Value, column func(int) arrow.Array, row int) error

// Rows decodes rows into values of T. The zero value is ready.
type Rows[T any] struct {
	schema *change.Schema
	set    fieldsSetter
}

// Decode returns one row of a batch that has the given schema, or nil if there is no batch.
func (r *Rows[T]) Decode(schema *change.Schema, batch arrow.RecordBatch, row int) (*T, error) {
	if batch == nil {
		return nil, nil
	}
	if r.schema != schema {
		set, err := forFields(schema.Fields, reflect.TypeFor[T]())
		if err != nil {
			return nil, &change.Error{Reason: change.InvalidArgument, Err: err}
		}
		r.schema, r.set = schema, set
	}
	out := new(T)
	if err := r.set(reflect.ValueOf(out).Elem(), batch.Column, row); err != nil {
		return nil, &change.Error{Reason: change.InvalidArgument, Err: err}
	}
	return out, nil
}

func forFields(fields []change.Field, target reflect.Type) (fieldsSetter, error) {
	switch {
	case target.Kind() == reflect.Struct:
		return intoStruct(fields, target)
	case target.Kind() == reflect.Map && target.Key().Kind() == reflect.String:
		return intoMap(fields, target)
	default:
		return nil, fmt.Errorf("columns cannot be decoded into a %s: use a struct or a map[string]any", target)
	}
}

func intoStruct(fields []change.Field, target reflect.Type) (fieldsSetter, error) {
	type member struct {
		path   []int
		column int
		set    setter
	}
	var members []member
	for _, goField := range settable(target) {
		at, err := columnFor(goField, fields)
		if err != nil {
			return nil, err
		}
		if at < 0 {
			continue
		}
		set, err := forField(fields[at], goField.Type)
		if err != nil {
			return nil, err
		}
		members = append(members, member{goField.Index, at, set})
	}
	return func(dst reflect.Value, column func(int) arrow.Array, row int) error {
		for _, m := range members {
			if err := m.set.unlessNull(dst.FieldByIndex(m.path), column(m.column), row); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// settable returns a struct's exported fields, and those of the structs that it embeds by value.
func settable(target reflect.Type) (fields []reflect.StructField) {
	for field := range target.Fields() {
		if !field.Anonymous || field.Type.Kind() != reflect.Struct || field.Tag != "" {
			if field.IsExported() {
				fields = append(fields, field)
			}
			continue
		}
		for _, inner := range settable(field.Type) {
			inner.Index = slices.Concat(field.Index, inner.Index)
			fields = append(fields, inner)
		}
	}
	return fields
}

// columnFor returns the number of the column that fills a struct's field, or -1.
func columnFor(goField reflect.StructField, fields []change.Field) (int, error) {
	tag, required := strings.CutSuffix(goField.Tag.Get("feedd"), ",required")
	jsonName, _, _ := strings.Cut(goField.Tag.Get("json"), ",")
	name := cmp.Or(tag, jsonName, goField.Name)
	if name == "-" {
		return -1, nil
	}
	loosely := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	var alike []int
	var known []string
	for i, field := range fields {
		if field.Name == name {
			return i, nil
		}
		if tag == "" && (strings.EqualFold(field.Name, name) || jsonName == "" && loosely(field.Name) == loosely(name)) {
			alike = append(alike, i)
		}
		known = append(known, field.Name)
	}
	switch {
	case len(alike) > 1:
		return -1, fmt.Errorf("field %s could be column %q or %q: name one in a feedd tag", goField.Name, known[alike[0]], known[alike[1]])
	case len(alike) == 1:
		return alike[0], nil
	case required:
		return -1, fmt.Errorf("field %s requires a column %q, and there is none%s", goField.Name, name, names.Suggestion(name, known))
	default:
		return -1, nil
	}
}

func intoMap(fields []change.Field, target reflect.Type) (_ fieldsSetter, err error) {
	setters, keys := make([]setter, len(fields)), make([]reflect.Value, len(fields))
	for i, field := range fields {
		if setters[i], err = forField(field, target.Elem()); err != nil {
			return nil, err
		}
		keys[i] = reflect.ValueOf(field.Name).Convert(target.Key())
	}
	return func(dst reflect.Value, column func(int) arrow.Array, row int) error {
		dst.Set(reflect.MakeMapWithSize(target, len(fields)))
		value := reflect.New(target.Elem()).Elem()
		for i, set := range setters {
			value.SetZero()
			if err := set.unlessNull(value, column(i), row); err != nil {
				return err
			}
			dst.SetMapIndex(keys[i], value)
		}
		return nil
	}, nil
}

// forField is forType with the column's name in every error.
func forField(field change.Field, target reflect.Type) (setter, error) {
	set, err := forType(field.Type, target)
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", field.Name, err)
	}
	return func(dst reflect.Value, column arrow.Array, row int) error {
		if err := set(dst, column, row); err != nil {
			return fmt.Errorf("column %q: %w", field.Name, err)
		}
		return nil
	}, nil
}

func forStruct(t change.Type, target reflect.Type) (setter, error) {
	set, err := forFields(t.Fields, target)
	return func(dst reflect.Value, column arrow.Array, row int) error {
		return set(dst, column.(*array.Struct).Field, row)
	}, err
}

// forList also serves a map that is read as a slice of its entries.
func forList(element change.Type, target reflect.Type) (setter, error) {
	set, err := forType(element, target.Elem())
	return func(dst reflect.Value, column arrow.Array, row int) error {
		list := column.(array.ListLike)
		from, to := list.ValueOffsets(row)
		dst.Set(reflect.MakeSlice(target, int(to-from), int(to-from)))
		for i := range dst.Len() {
			if err := set.unlessNull(dst.Index(i), list.ListValues(), int(from)+i); err != nil {
				return err
			}
		}
		return nil
	}, err
}

func forMap(t change.Type, target reflect.Type) (setter, error) {
	setKey, err := forType(t.Fields[0].Type, target.Key())
	if err != nil {
		return nil, err
	}
	setValue, err := forType(t.Fields[1].Type, target.Elem())
	return func(dst reflect.Value, column arrow.Array, row int) error {
		entries := column.(*array.Map)
		dst.Set(reflect.MakeMap(target))
		for i, end := entries.ValueOffsets(row); i < end; i++ {
			key, value := reflect.New(target.Key()).Elem(), reflect.New(target.Elem()).Elem()
			if err := cmp.Or(setKey.unlessNull(key, entries.Keys(), int(i)), setValue.unlessNull(value, entries.Items(), int(i))); err != nil {
				return err
			}
			if !key.Comparable() {
				return fmt.Errorf("a %s cannot be the key of a Go map: use a slice of structs with Key and Value", t.Fields[0].Type)
			}
			dst.SetMapIndex(key, value)
		}
		return nil
	}, err
}
