package sqlcopy

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/encoding/values"
	"github.com/feedd/feedd/internal/format/literal"
	"github.com/feedd/feedd/sinks/internal/keyed"
)

const (
	// longestName is where PostgreSQL cuts a name off, without an error.
	longestName       = 63
	ownPrefix         = "_feedd_"
	fingerprintColumn = ownPrefix + "row"
	indexPrefix       = fingerprintColumn + "_"
)

// systemColumns are the names that either database has for itself, and that a table cannot have or the sink needs.
var systemColumns = []string{"ctid", "xmin", "xmax", "cmin", "cmax", "tableoid", "_rowid_"}

// layout is a schema as the copy has it.
type layout struct {
	table      string
	schema     *change.Schema
	schemaText string
	columns    []*column
	// key is the one that the table declares. It is zero if that lies within a struct.
	key keyed.Key
	// keyless says that the copy finds its rows by their fingerprints, and not by a key.
	keyless bool
	hasher  hasher
}

type column struct {
	change.Field
	sqlName string
	text    values.Appender
	// initial holds the value of rows that are older than the column, and baseline its hash.
	initial  arrow.Array
	baseline fingerprint
}

func newLayout(table string, schema *change.Schema, key keyed.Key) (*layout, error) {
	text, err := json.Marshal(schema)
	if err != nil {
		return nil, change.Errorf(change.Damaged, "the schema cannot be written as JSON: %w", err)
	}
	l := &layout{table: table, schema: schema, schemaText: string(text)}
	if !slices.ContainsFunc(key.Columns, func(c change.Column) bool {
		return len(c.Path) > 1 || c.Type.IsNested() || c.Type.Kind == change.Variant
	}) {
		l.key = key
	}
	for i, name := range columnNames(schema.Fields) {
		field := schema.Fields[i]
		value, err := literal.FromJSON(field.Type, field.InitialDefault)
		if err != nil {
			return nil, fmt.Errorf("the default of column %q: %w", field.Name, err)
		}
		initial := array.MakeFromData(literal.Repeat(memory.NewGoAllocator(), field.Type, value, 1))
		l.columns = append(l.columns, &column{field, name, values.Text(field.Type), initial, l.hasher.cell(field, initial, 0)})
	}
	return l, nil
}

// columnNames keeps each name that both databases can take, and ends any other in its field ID. Older fields choose first.
func columnNames(fields []change.Field) []string {
	names, taken := make([]string, len(fields)), map[string]bool{}
	for _, name := range systemColumns {
		taken[name] = true
	}
	order := make([]int, len(fields))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return fields[a].ID - fields[b].ID })
	for _, i := range order {
		name := strings.ReplaceAll(fields[i].Name, "\x00", "_")
		if strings.HasPrefix(strings.ToLower(name), ownPrefix) {
			name = "x" + name
		}
		stem, suffix := name, ""
		// SQLite takes names that differ only in letter case for the same.
		for name == "" || len(name) > longestName || taken[strings.ToLower(name)] {
			suffix += fmt.Sprintf("_%d", fields[i].ID)
			name = strings.ToValidUTF8(stem[:max(0, min(len(stem), longestName-len(suffix)))], "") + suffix
		}
		names[i], taken[strings.ToLower(name)] = name, true
	}
	return names
}

func (l *layout) find(is func(*column) bool) *column {
	if at := slices.IndexFunc(l.columns, is); at >= 0 {
		return l.columns[at]
	}
	return nil
}

func (l *layout) column(id int) *column { return l.find(func(c *column) bool { return c.ID == id }) }

// names returns the columns that the sink writes.
func (l *layout) names() (names []string) {
	for _, c := range l.columns {
		names = append(names, c.sqlName)
	}
	if l.keyless {
		names = append(names, fingerprintColumn)
	}
	return names
}

func (l *layout) keyNames() (names []string) {
	for _, id := range l.key.IDs() {
		names = append(names, l.column(id).sqlName)
	}
	return names
}

func (l *layout) purpose() purpose {
	if l.keyless {
		return writingKeyless
	}
	return writingByKey
}

// definitions spells the columns for CREATE TABLE, with or without their constraints.
func (l *layout) definitions(d dialect, constrained bool) string {
	notNull := func(required bool) string {
		if constrained && required {
			return " NOT NULL"
		}
		return ""
	}
	text := list(l.columns, ", ", func(c *column) string {
		return quote(c.sqlName) + " " + d.typeOf(c.Type) + notNull(!l.keyless && (c.Required || slices.Contains(l.key.IDs(), c.ID)))
	})
	if l.keyless {
		text += ", " + fingerprintColumn + " " + d.typeOf(change.Type{Kind: change.Binary}) + notNull(true)
	}
	return text
}

// newIndexName identifies one build of a copy. Unlike a table's name or number, it lasts through a rename and a dump.
func newIndexName() string { return indexPrefix + strings.ToLower(rand.Text()[:16]) }

func (l *layout) fingerprintIndex(name string) string {
	return fmt.Sprintf("CREATE INDEX %s ON %s (%s)", name, quote(l.table), fingerprintColumn)
}

// resetCause says why rows that were written in this layout would not be right in the next, or returns "".
func (l *layout) resetCause(next *layout) string {
	for _, old := range l.columns {
		switch now := next.column(old.ID); {
		case now == nil && l.keyless:
			return fmt.Sprintf("column %q is dropped", old.Name)
		case now == nil:
		case !keepsValues(old.Type, now.Type):
			return fmt.Sprintf("column %q changes from %s to %s", now.Name, old.Type, now.Type)
		case old.baseline != now.baseline:
			return fmt.Sprintf("column %q has another initial default", now.Name)
		}
	}
	return ""
}

func keepsValues(old, now change.Type) bool {
	//exhaustive:ignore
	switch old.Kind {
	case change.Int, change.Float, change.Decimal:
		return old.WidensTo(now)
	default:
		return old.Kind == now.Kind && old.Length == now.Length &&
			encoding.SameShape(&change.Schema{Fields: old.Fields}, &change.Schema{Fields: now.Fields})
	}
}
