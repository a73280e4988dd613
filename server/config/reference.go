package config

import (
	"reflect"

	"github.com/feedd/feedd/internal/text/units"
)

// Section is one level of the config file, for the reference.
type Section struct {
	// Key is a path such as "nats" or "tables[]". It is "" for the top level.
	Key string
	Doc string
	// More stands for keys that another section lists.
	More    string
	Entries []Entry
}

// Entry is one key.
type Entry struct {
	Key, Type, Doc string
}

// Reference describes every key, from the tags of the structs that hold them.
func Reference() []Section { return describeSection(Section{}, reflect.TypeFor[Config]()) }

func describeSection(section Section, of reflect.Type) []Section {
	var nested []Section
	for field := range of.Fields() {
		if more := field.Tag.Get("reference"); more != "" {
			section.More = more
		}
	}
	for _, field := range fieldsOf(of) {
		if of.Field(field.Index[0]).Tag.Get("reference") != "" {
			continue
		}
		inner, key := field.Type, join(section.Key, keyOf(field))
		if inner.Kind() == reflect.Slice {
			inner, key = inner.Elem(), key+"[]"
		}
		if inner.Kind() == reflect.Struct {
			nested = append(nested, describeSection(Section{Key: key, Doc: field.Tag.Get("doc")}, inner)...)
		} else {
			section.Entries = append(section.Entries, Entry{keyOf(field), typeName(field.Type), field.Tag.Get("doc")})
		}
	}
	return append([]Section{section}, nested...)
}

func typeName(of reflect.Type) string {
	switch kind := of.Kind(); {
	case of == reflect.TypeFor[units.Bytes]():
		return "size"
	case of == reflect.TypeFor[units.Duration]():
		return "duration"
	case kind == reflect.Pointer:
		return typeName(of.Elem())
	case kind == reflect.Slice:
		return "list"
	case kind == reflect.Map:
		return "map"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.String || isText(reflect.New(of).Elem()):
		return "text"
	default:
		return "number"
	}
}
