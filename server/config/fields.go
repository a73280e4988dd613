package config

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// sections remembers [fieldsOf] by type, since every key of every section asks for it.
var sections sync.Map

// fieldsOf returns a struct's settings, with those of its inline parts in their place.
// Nothing may change the result.
func fieldsOf(section reflect.Type) []reflect.StructField {
	if known, ok := sections.Load(section); ok {
		return known.([]reflect.StructField)
	}
	var fields []reflect.StructField
	for field := range section.Fields() {
		switch {
		case isInline(field):
			for _, inner := range fieldsOf(field.Type) {
				inner.Index = slices.Concat(field.Index, inner.Index)
				fields = append(fields, inner)
			}
		case keyOf(field) != "" && keyOf(field) != "-":
			fields = append(fields, field)
		}
	}
	sections.Store(section, fields)
	return fields
}

func isInline(field reflect.StructField) bool { return field.Tag.Get("yaml") == ",inline" }

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
	return key
}

func keysOf(section reflect.Type) []string {
	var keys []string
	for _, field := range fieldsOf(section) {
		keys = append(keys, keyOf(field))
	}
	return keys
}

func findField(section reflect.Type, key string) (reflect.StructField, bool) {
	key = normal(key)
	for _, field := range fieldsOf(section) {
		if normal(keyOf(field)) == key {
			return field, true
		}
	}
	return reflect.StructField{}, false
}

// normal makes data_dir, data-dir and dataDir one key.
func normal(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(strings.TrimSpace(key)))
}
