package config

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/feedd/feedd/internal/text/names"
)

// Aliases can make a small file stand for a huge or an endless one.
const (
	maxNodes = 2_000_000
	maxDepth = 64
)

// decoder fills structs from YAML nodes. The library's own knows neither the nearest
// key nor ${ENV}, and quotes values, which may be secrets, in its errors.
type decoder struct {
	lookup       func(string) (string, bool)
	nodes, depth int
}

type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }

func (e *lineError) Unwrap() error { return e.err }

func at(node *yaml.Node, err error) error {
	if _, placed := errors.AsType[*lineError](err); err == nil || placed {
		return err
	}
	return &lineError{node.Line, err}
}

// enter follows an alias, and counts the node. The caller lowers the depth again.
func (d *decoder) enter(node *yaml.Node) (*yaml.Node, error) {
	if d.nodes, d.depth = d.nodes+1, d.depth+1; d.nodes > maxNodes || d.depth > maxDepth {
		return nil, at(node, fmt.Errorf("with its aliases the file is past the limit of %d values or %d levels", maxNodes, maxDepth))
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias, nil
	}
	return node, nil
}

func (d *decoder) decode(node *yaml.Node, into reflect.Value, key string, tag reflect.StructTag) error {
	node, err := d.enter(node)
	defer func() { d.depth-- }()
	if err != nil || node.Tag == "!!null" {
		return err
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch {
	case node.Kind == yaml.ScalarNode && into.Kind() != reflect.Map && (into.Kind() != reflect.Struct || isText(into)):
		err = d.scalar(node, into, key, tag)
	case node.Kind == yaml.SequenceNode && into.Kind() == reflect.Slice:
		err = d.list(node, into, key)
	case node.Kind == yaml.MappingNode && into.Kind() == reflect.Map:
		err = d.mapping(node, into, key, "")
	case node.Kind == yaml.MappingNode && into.Kind() == reflect.Struct:
		err = d.section(node, into, key)
	default:
		err = fmt.Errorf("%s must be %s", describe(key), shapeOf(into))
	}
	// The whole is checked once the overrides are in.
	if checked, ok := into.Interface().(interface{ Validate() error }); ok && err == nil && key != "" {
		err = checked.Validate()
	}
	return at(node, err)
}

func (d *decoder) scalar(node *yaml.Node, into reflect.Value, key string, tag reflect.StructTag) error {
	text, err := expand(node.Value, d.lookup)
	if err == nil && (text != "" || into.Kind() == reflect.String) {
		err = set(into, tag, text)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

func (d *decoder) list(node *yaml.Node, into reflect.Value, key string) error {
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		if item.Tag == "!!null" {
			return at(item, fmt.Errorf("%s has an empty item: fill it in or remove its dash", key))
		}
		if err := d.decode(item, into.Index(i), key, ""); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) section(node *yaml.Node, into reflect.Value, key string) error {
	return d.pairs(node, normal, func(name, value *yaml.Node) error {
		field, found := findField(into.Type(), name.Value)
		if !found {
			return at(name, fmt.Errorf("%s has no key %.80q%s", describe(key), withoutValue(name.Value), names.Suggestion(name.Value, keysOf(into.Type()))))
		}
		target := into.FieldByIndex(field.Index)
		target.SetZero()
		return d.decode(value, target, join(key, keyOf(field)), field.Tag)
	})
}

// mapping fills a map. In one of text, nested keys join with dots, as they do in .pyiceberg.yaml.
func (d *decoder) mapping(node *yaml.Node, into reflect.Value, key, prefix string) error {
	if into.IsNil() {
		into.Set(reflect.MakeMap(into.Type()))
	}
	return d.pairs(node, strings.TrimSpace, func(name, value *yaml.Node) error {
		full, item := join(prefix, name.Value), reflect.New(into.Type().Elem()).Elem()
		if value.Kind == yaml.MappingNode && item.Kind() == reflect.String {
			return d.mapping(value, into, key, full)
		}
		err := d.decode(value, item, join(key, full), "")
		into.SetMapIndex(reflect.ValueOf(full).Convert(into.Type().Key()), item)
		return err
	})
}

// pairs visits what a mapping merges in with "<<", and then its own keys.
func (d *decoder) pairs(node *yaml.Node, fold func(string) string, visit func(name, value *yaml.Node) error) error {
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Tag == "!!merge" {
			if err := d.merge(node.Content[i+1], fold, visit); err != nil {
				return err
			}
		}
	}
	seen := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		name := node.Content[i]
		if name.Tag == "!!merge" {
			continue
		}
		if line, again := seen[fold(name.Value)]; again {
			return at(name, fmt.Errorf("%.80q is also set on line %d: keep one", withoutValue(name.Value), line))
		}
		seen[fold(name.Value)] = name.Line
		if err := visit(name, node.Content[i+1]); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) merge(node *yaml.Node, fold func(string) string, visit func(name, value *yaml.Node) error) error {
	node, err := d.enter(node)
	defer func() { d.depth-- }()
	switch {
	case err != nil:
		return err
	case node.Kind == yaml.MappingNode:
		return d.pairs(node, fold, visit)
	case node.Kind != yaml.SequenceNode:
		return at(node, errors.New("only keys and values can be merged with <<"))
	}
	// The first of several wins.
	for i := len(node.Content) - 1; i >= 0 && err == nil; i-- {
		err = d.merge(node.Content[i], fold, visit)
	}
	return err
}

// withoutValue cuts a key that a slip has joined to its value, as in {token:abc}.
func withoutValue(key string) string {
	if end := strings.IndexAny(key, ":= "); end >= 0 {
		return key[:end+1] + "…"
	}
	return key
}

func join(prefix, key string) string {
	if prefix == "" {
		return key
	}
	return prefix + "." + key
}

func describe(key string) string {
	if key == "" {
		return "the file"
	}
	return key
}

func shapeOf(value reflect.Value) string {
	switch value.Kind() {
	case reflect.Struct, reflect.Map:
		return "indented keys with values"
	case reflect.Slice:
		return "a list, with a dash before each item"
	default:
		return "a single value"
	}
}
