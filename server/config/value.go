package config

import (
	"encoding"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func isText(value reflect.Value) bool {
	return reflect.PointerTo(value.Type()).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// set stores text as a value of any type. It adds to a list or a map.
func set(into reflect.Value, tag reflect.StructTag, text string) error {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	if isText(into) {
		return into.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(strings.TrimSpace(text)))
	}
	switch into.Kind() {
	case reflect.String:
		return setString(into, tag.Get("one-of"), text)
	case reflect.Bool:
		flag, err := ParseBool(text)
		into.SetBool(flag)
		return err
	case reflect.Slice:
		return appendItems(into, text, tag.Get("split") != "no")
	case reflect.Map:
		name, value, found := strings.Cut(text, "=")
		if name = strings.TrimSpace(name); !found || name == "" {
			return errors.New("write each as NAME=VALUE, as in s3.region=eu-west-1")
		}
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		into.SetMapIndex(reflect.ValueOf(name), reflect.ValueOf(value))
		return nil
	default:
		return setNumber(into, strings.TrimSpace(text))
	}
}

func setString(into reflect.Value, choices, text string) error {
	if choices != "" && text != "" {
		if text = strings.ToLower(strings.TrimSpace(text)); !slices.Contains(strings.Split(choices, ","), text) {
			return fmt.Errorf("%.40q is not a choice: use %s", text, strings.ReplaceAll(choices, ",", " or "))
		}
	}
	into.SetString(text)
	return nil
}

// ParseBool reads true and false as people write them.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	default:
		return false, fmt.Errorf("%.40q is neither true nor false", text)
	}
}

func setNumber(into reflect.Value, text string) error {
	digits := strings.ReplaceAll(text, "_", "")
	if into.CanFloat() {
		number, err := strconv.ParseFloat(digits, 64)
		if err != nil || math.IsNaN(number) || number < 0 {
			return fmt.Errorf("%.40q is not a number: write one such as 50 or 0.5", text)
		}
		into.SetFloat(number)
		return nil
	}
	number, err := strconv.ParseInt(digits, 10, into.Type().Bits())
	if err != nil || number < -1 || number < 0 && into.CanUint() {
		return fmt.Errorf("%.40q is not a count: write one such as 5000 or 5_000", text)
	}
	into.Set(reflect.ValueOf(number).Convert(into.Type()))
	return nil
}

// appendItems splits at commas. An item with a comma of its own goes in double quotes.
func appendItems(into reflect.Value, text string, split bool) error {
	if item := reflect.New(into.Type().Elem()).Elem(); item.Kind() == reflect.Struct && !isText(item) && strings.TrimSpace(text) != "" {
		return errors.New("it must be " + shapeOf(into))
	}
	items := []string{text}
	if split && strings.TrimSpace(text) != "" {
		reader := csv.NewReader(strings.NewReader(strings.ReplaceAll(strings.TrimSpace(text), "\n", ",")))
		reader.TrimLeadingSpace, reader.LazyQuotes = true, true
		var err error
		if items, err = reader.Read(); err != nil {
			return fmt.Errorf("%.40q is not a list: put commas between its items", text)
		}
	}
	for _, item := range items {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		value := reflect.New(into.Type().Elem()).Elem()
		if err := set(value, "", item); err != nil {
			return err
		}
		into.Set(reflect.Append(into, value))
	}
	return nil
}

var variable = regexp.MustCompile(`\$?\$\{([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}`)

// expand replaces ${NAME} and ${NAME:-fallback}; $${NAME} stays as ${NAME}. It works on one parsed value, so a variable adds no YAML.
func expand(text string, lookup func(string) (string, bool)) (expanded string, err error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	expanded = variable.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		parts := variable.FindStringSubmatch(match)
		value, found := lookup(parts[1])
		if fallback, has := strings.CutPrefix(parts[2], ":-"); has && value == "" {
			return fallback
		}
		if !found {
			err = fmt.Errorf("the variable %s is not set: set it, or write ${%[1]s:-default}", parts[1])
		}
		return strings.TrimRight(value, "\r\n")
	})
	return expanded, err
}
