package catalogs

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/internal/text/textfile"
)

const (
	pyIcebergFile      = ".pyiceberg.yaml"
	pyIcebergVariables = "pyiceberg_catalog__"
	// maxNesting and maxProperties end the walk of a file whose aliases loop or multiply.
	maxNesting    = 8
	maxProperties = 10_000
)

// Named returns the name and the properties that the value of --catalog stands for:
// an address, a warehouse folder, "glue", or the name of one of PyIceberg's catalogs.
func Named(text string) (name string, properties map[string]string, err error) {
	text = strings.TrimSpace(text)
	if strings.ContainsAny(text, `:/\`) || text == "." || text == ".." {
		return "", map[string]string{"uri": text}, nil
	}
	known, err := pyIcebergCatalogs()
	if err != nil {
		return "", nil, err
	}
	if properties, ok := known[strings.ToLower(text)]; ok {
		return text, properties, nil
	}
	if info, err := os.Stat(text); err == nil && info.IsDir() {
		return "", map[string]string{"uri": text}, nil
	}
	if strings.EqualFold(text, string(Glue)) {
		return "", map[string]string{"type": string(Glue)}, nil
	}
	return "", nil, change.Errorf(change.InvalidArgument, "catalog %q is not an address, a folder, or a name in the configuration or in %s%s",
		text, pyIcebergFile, names.Suggestion(text, slices.Sorted(maps.Keys(known))))
}

// pyIcebergCatalogs returns the properties of the catalogs that PyIceberg would find, by their names in lower case:
// those of the first .pyiceberg.yaml in $PYICEBERG_HOME, the home folder or the working folder,
// under the PYICEBERG_CATALOG__ variables.
func pyIcebergCatalogs() (map[string]map[string]string, error) {
	found := map[string]map[string]string{}
	home, _ := os.UserHomeDir()
	for _, folder := range []string{os.Getenv("PYICEBERG_HOME"), home, "."} {
		if folder == "" {
			continue
		}
		path := filepath.Join(folder, pyIcebergFile)
		text, err := textfile.Read(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if found, err = parsePyIceberg(text); err != nil {
			return nil, change.Errorf(change.InvalidArgument, "%s, %w", path, err)
		}
		if len(found) > 0 {
			break
		}
	}
	for _, variable := range os.Environ() {
		key, value, _ := strings.Cut(variable, "=")
		path, ours := strings.CutPrefix(strings.ToLower(key), pyIcebergVariables)
		if name, property, ok := strings.Cut(strings.NewReplacer("__", ".", "_", "-").Replace(path), "."); ours && ok {
			if found[name] == nil {
				found[name] = map[string]string{}
			}
			found[name][property] = value
		}
	}
	return found, nil
}

func parsePyIceberg(text []byte) (map[string]map[string]string, error) {
	var file map[string]yaml.Node
	if err := yaml.Unmarshal(text, &file); err != nil {
		if _, quotesValues := errors.AsType[*yaml.TypeError](err); quotesValues {
			return nil, errors.New("which must be a map that has each key once")
		}
		return nil, textfile.ExplainYAML(err, text)
	}
	found := map[string]map[string]string{}
	for key, section := range file {
		if !strings.EqualFold(key, "catalog") || section.Kind != yaml.MappingNode {
			continue
		}
		budget := maxProperties
		for pair := range slices.Chunk(section.Content, 2) {
			properties := map[string]string{}
			if !flatten(properties, nil, pair[1], &budget) {
				return nil, errors.New("whose catalogs have too many settings, or nest them too deeply")
			}
			found[strings.ToLower(pair[0].Value)] = properties
		}
	}
	return found, nil
}

// flatten joins nested keys with dots, and keeps each value as it was typed. It reports whether the budget sufficed.
func flatten(into map[string]string, path []string, node *yaml.Node, budget *int) bool {
	if *budget--; *budget < 0 || len(path) > maxNesting {
		return false
	}
	switch node.Kind {
	case yaml.AliasNode:
		return flatten(into, path, node.Alias, budget)
	case yaml.ScalarNode:
		if key := strings.Join(path, "."); node.Tag == "!!null" {
			delete(into, key)
		} else {
			into[key] = node.Value
		}
	case yaml.SequenceNode:
		// A list, as of scopes, is written as Java's properties have it.
		values := make([]string, len(node.Content))
		for i, item := range node.Content {
			values[i] = item.Value
		}
		*budget -= len(values)
		into[strings.Join(path, ".")] = strings.Join(values, ",")
	case yaml.MappingNode:
		// What "<<" merges in comes first, so that the mapping's own keys win, and then the first of several.
		for _, merged := range slices.Backward(mergedInto(node)) {
			if !flatten(into, path, merged, budget) {
				return false
			}
		}
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Tag != "!!merge" && !flatten(into, append(path[:len(path):len(path)], strings.ToLower(pair[0].Value)), pair[1], budget) {
				return false
			}
		}
	}
	return true
}

func mergedInto(mapping *yaml.Node) (merged []*yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		switch {
		case pair[0].Tag != "!!merge":
		case pair[1].Kind == yaml.SequenceNode:
			merged = append(merged, pair[1].Content...)
		default:
			merged = append(merged, pair[1])
		}
	}
	return merged
}
