package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/textfile"
)

// Override replaces one of the file's settings.
type Override struct {
	// Key is a path such as "grpc.addr", and Origin the flag or variable to blame for a bad value.
	Key, Origin string
	// Values are the items of a list, NAME=VALUE pairs to add to properties, or else one value.
	Values []string
	// TopOnly leaves the tables' own entries alone, as a server does.
	TopOnly bool
}

// Load reads the file at path, if there is a path, and then applies the overrides.
func Load(path string, overrides []Override) (Config, error) {
	var config Config
	if path != "" {
		text, err := textfile.Read(path)
		if errors.Is(err, fs.ErrNotExist) {
			return config, change.Errorf(change.NotFound, "the config file %s does not exist: check --config", path)
		} else if err != nil {
			return config, err
		}
		if err := decodeFile(text, &config, os.LookupEnv); err != nil {
			return config, change.Errorf(change.InvalidArgument, "%s, %w", path, err)
		}
	}
	config.file, config.overrides = path, overrides
	for _, override := range overrides {
		if err := override.apply(&config); err != nil {
			return config, change.Errorf(change.InvalidArgument, "%s: %w", override.Origin, err)
		}
	}
	return config, config.Validate()
}

func decodeFile(text []byte, config *Config, lookup func(string) (string, bool)) error {
	var document, second yaml.Node
	parser := yaml.NewDecoder(bytes.NewReader(text))
	if err := parser.Decode(&document); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return textfile.ExplainYAML(err, text)
	}
	if err := parser.Decode(&second); err == nil && second.Content[0].Tag != "!!null" {
		return at(&second, errors.New("a second YAML document starts here: keep all settings in one"))
	} else if err != nil && !errors.Is(err, io.EOF) {
		return textfile.ExplainYAML(err, text)
	}
	root := document.Content[0]
	if err := checkVersion(root); err != nil {
		return err
	}
	return (&decoder{lookup: lookup}).decode(root, reflect.ValueOf(config).Elem(), "", "")
}

// checkVersion comes first, since a newer file would otherwise be refused for its unknown keys.
func checkVersion(root *yaml.Node) error {
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		found, _ := strconv.Atoi(root.Content[i+1].Value)
		if normal(root.Content[i].Value) == "version" && found > Version {
			return at(root.Content[i], fmt.Errorf("the file has version %d and this feedd reads version %d: upgrade feedd", found, Version))
		}
	}
	return nil
}

// Overrides reports whether a flag or a variable has set the key.
func (c Config) Overrides(key string) bool {
	return slices.ContainsFunc(c.overrides, func(o Override) bool { return o.Key == key })
}

// OverridesEntries reports whether one has set it for the tables' own entries too.
func (c Config) OverridesEntries(key string) bool {
	return slices.ContainsFunc(c.overrides, func(o Override) bool { return o.Key == key && !o.TopOnly })
}

// HasFlag reports whether a flag itself, and not its variable, has set the key.
func (c Config) HasFlag(key string) bool {
	return slices.ContainsFunc(c.overrides, func(o Override) bool { return o.Key == key && strings.HasPrefix(o.Origin, "--") })
}

// Overridden returns a table's settings with the flags and variables in their place, even those that are empty.
func (c Config) Overridden(own Settings) (Settings, error) {
	scratch := Config{Settings: own}
	for _, override := range c.overrides {
		if override.TopOnly {
			continue
		}
		if err := override.apply(&scratch); err != nil {
			return own, err
		}
	}
	return scratch.Settings, nil
}

func (o Override) apply(config *Config) error {
	value, tag := reflect.ValueOf(config).Elem(), reflect.StructTag("")
	for key := range strings.SplitSeq(o.Key, ".") {
		field, found := findField(value.Type(), key)
		if !found {
			return fmt.Errorf("there is no setting %s", o.Key)
		}
		value, tag = value.FieldByIndex(field.Index), field.Tag
	}
	if value.Kind() == reflect.Slice {
		value.SetZero()
	}
	for _, text := range o.Values {
		if err := set(value, tag, text); err != nil {
			return err
		}
	}
	return nil
}
