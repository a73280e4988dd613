package pointer

import (
	"context"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/property"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
)

// The table parameters in which a Hive metastore, and Glue after it, keep the pointer.
const (
	LocationParameter = "metadata_location"
	previousParameter = "previous_metadata_location"
	typeParameter     = "table_type"
)

// Parameters are those of a table in a Hive metastore or in Glue.
type Parameters map[string]string

// Iceberg reports whether they belong to an Iceberg table.
func (p Parameters) Iceberg() bool { return strings.EqualFold(p[typeParameter], "iceberg") }

// Location returns an Iceberg table's metadata location, or "" for anything else.
func (p Parameters) Location() string {
	if !p.Iceberg() {
		return ""
	}
	return p[LocationParameter]
}

// PointingTo returns the parameters after a commit of the metadata file at a location.
func (p Parameters) PointingTo(location string) Parameters {
	return Parameters(property.Merge(p, map[string]string{LocationParameter: location, previousParameter: p[LocationParameter]}))
}

// Check returns an error unless they belong to an Iceberg table.
func (p Parameters) Check(name watcher.Name) error {
	switch {
	case p.Iceberg():
		return nil
	case strings.EqualFold(p[typeParameter], "iceberg-view"):
		return NotIceberg(name, "a view")
	default:
		return NotIceberg(name, "a view or a table of another format")
	}
}

// OpenParameters is [Opener.Open] for the table that parameters point to.
func (o *Opener) OpenParameters(ctx context.Context, name watcher.Name, parameters Parameters, known *table.Table) (*table.Table, error) {
	if err := parameters.Check(name); err != nil {
		return nil, err
	}
	return o.Open(ctx, name, parameters.Location(), known)
}

// ByDatabase asks about names one database at a time, and returns the answers in the order of the names.
// Such catalogs ignore letter case, so ask gets lower case and keys its answer by it.
func ByDatabase(names []watcher.Name, ask func(database string, tables []string) (map[string]Parameters, error)) ([]string, error) {
	places := map[string][]int{}
	for i, name := range names {
		if len(name.Namespace) == 1 {
			database := strings.ToLower(name.Namespace[0])
			places[database] = append(places[database], i)
		}
	}
	locations := make([]string, len(names))
	for database, indexes := range places {
		tables := make([]string, len(indexes))
		for i, index := range indexes {
			tables[i] = strings.ToLower(names[index].Table)
		}
		found, err := ask(database, tables)
		if err != nil {
			return nil, err
		}
		for i, index := range indexes {
			locations[index] = found[tables[i]].Location()
		}
	}
	return locations, nil
}

// Select returns the names of a database's Iceberg tables, or of all its others.
func Select(ctx context.Context, namespace []string, iceberg bool, list func(context.Context, string) (map[string]Parameters, error)) ([]watcher.Name, error) {
	if len(namespace) != 1 {
		return nil, nil
	}
	tables, err := list(ctx, strings.ToLower(namespace[0]))
	var names []watcher.Name
	for name, parameters := range tables {
		if parameters.Iceberg() == iceberg {
			names = append(names, watcher.Name{Namespace: namespace, Table: name})
		}
	}
	return names, err
}

// Database returns a name's one level of namespace, in lower case.
func Database(name watcher.Name) (string, error) {
	if len(name.Namespace) != 1 {
		return "", change.Errorf(change.InvalidArgument, "%q is not a name in this catalog: write it as database.table", name)
	}
	return strings.ToLower(name.Namespace[0]), nil
}

// Lower returns the name in lower case.
func Lower(name watcher.Name) watcher.Name {
	lower := watcher.Name{Table: strings.ToLower(name.Table)}
	for _, level := range name.Namespace {
		lower.Namespace = append(lower.Namespace, strings.ToLower(level))
	}
	return lower
}
