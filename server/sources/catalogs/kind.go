package catalogs

import (
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
)

// Kind is a catalog's type, as the property "type" names it.
type Kind string

// The kinds of catalog.
const (
	REST   Kind = "rest"
	Glue   Kind = "glue"
	Nessie Kind = "nessie"
	Hive   Kind = "hive"
	Hadoop Kind = "hadoop"
	SQL    Kind = "sql"
)

// KindOf reads "type", else the class that Java or PyIceberg would load, else the look of "uri".
func KindOf(properties map[string]string) (Kind, error) {
	if stated := first(properties, "type", "catalog-type", "catalog-impl", "py-catalog-impl"); stated != "" {
		class := strings.ToLower(stated[strings.LastIndexByte(stated, '.')+1:])
		switch kind := Kind(strings.TrimSuffix(class, "catalog")); kind {
		case REST, Glue, Nessie, Hive, Hadoop, SQL:
			return kind, nil
		case "jdbc":
			return SQL, nil
		default:
			return "", change.Errorf(change.Unsupported, "the catalog type %q is not supported: use rest, glue, nessie, hive, hadoop or sql", stated)
		}
	}
	uri := first(properties, "uri")
	if uri == "" {
		return "", change.Errorf(change.InvalidArgument, "a catalog needs a uri, or a type such as glue or hadoop: add one, with its key in lower case")
	}
	return kindOfURI(uri)
}

// isFolder tells a path from "host:8181", whose scheme was forgotten. A colon may follow a drive's letter.
func isFolder(uri string) bool {
	start, _, _ := strings.Cut(uri, "/")
	return strings.IndexByte(start, ':') <= 1
}

func kindOfURI(uri string) (Kind, error) {
	lower := strings.TrimRight(strings.ToLower(uri), "/")
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(lower, prefix) })
	}
	switch {
	case starts("http://", "https://"):
		if strings.HasSuffix(lower, "/api/v2") || strings.HasSuffix(lower, "/api/v1") {
			return Nessie, nil
		}
		return REST, nil
	case starts("thrift://"):
		return Hive, nil
	case starts("jdbc:", "sqlite:", "sqlite+", "postgresql:", "postgresql+", "postgres:"):
		return SQL, nil
	case starts("glue:"):
		return Glue, nil
	case isFolder(uri) || starts("file:", "s3:", "s3a:", "s3n:", "gs:", "gcs:", "abfs:", "abfss:", "wasb:", "wasbs:"):
		return Hadoop, nil
	default:
		return "", change.Errorf(change.InvalidArgument,
			"%q is no catalog's address: use http(s)://, thrift://, sqlite:///, postgresql://, glue://, or a warehouse's folder or URL", redact.URI(uri))
	}
}
