package sqlcopy

import (
	"context"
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
)

const (
	// longestName is where PostgreSQL cuts a name off, without an error.
	longestName = 63
	ownPrefix   = "_feedd_"
	printColumn = ownPrefix + "row"
	indexPrefix = printColumn + "_"
)

// systemColumns are the names that either database has for itself, and that a table cannot have or the sink needs.
var systemColumns = []string{"ctid", "xmin", "xmax", "cmin", "cmax", "tableoid", "_rowid_"}

// layout is a schema as the copy has it.
type layout struct {
	table      string
	schema     *change.Schema
	schemaText string
	columns    []column
	hasher     hasher
}

type column struct {
	change.Field
	sqlName string
	text    values.Appender
	// initial holds the value of rows that are older than the column, and baseline its hash.
	initial  arrow.Array
	baseline fingerprint
}

func newLayout(table string, schema *change.Schema) (*layout, error) {
	text, err := json.Marshal(schema)
	if err != nil {
		return nil, change.Errorf(change.Damaged, "the schema cannot be written as JSON: %w", err)
	}
	l := &layout{table: table, schema: schema, schemaText: string(text)}
	for i, name := range columnNames(schema.Fields) {
		field := schema.Fields[i]
		value, err := literal.FromJSON(field.Type, field.InitialDefault)
		if err != nil {
			return nil, fmt.Errorf("the default of column %q: %w", field.Name, err)
		}
		initial := array.MakeFromData(literal.Repeat(memory.NewGoAllocator(), field.Type, value, 1))
		l.columns = append(l.columns, column{field, name, values.Text(field.Type), initial, l.hasher.cell(field, initial, 0)})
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

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (l *layout) column(id int) (column, bool) {
	if at := slices.IndexFunc(l.columns, func(c column) bool { return c.ID == id }); at >= 0 {
		return l.columns[at], true
	}
	return column{}, false
}

// columnList ends in the fingerprint's column.
func (l *layout) columnList() string {
	var list strings.Builder
	for _, c := range l.columns {
		list.WriteString(quote(c.sqlName) + ", ")
	}
	return list.String() + printColumn
}

// newIndexName identifies one build of a copy. Unlike a table's name or number, it lasts through a rename and a dump.
func newIndexName() string { return indexPrefix + strings.ToLower(rand.Text()[:16]) }

func (l *layout) indexStatement(name string) string {
	return fmt.Sprintf("CREATE INDEX %s ON %s (%s)", name, quote(l.table), printColumn)
}

// obstacle says why rows that were written in this layout would not be right in the next, or returns "".
func (l *layout) obstacle(next *layout) string {
	for _, old := range l.columns {
		now, kept := next.column(old.ID)
		switch {
		case !kept:
			return fmt.Sprintf("column %q is dropped", old.Name)
		case !keepsValues(old.Type, now.Type):
			return fmt.Sprintf("column %q changes from %s to %s", now.Name, old.Type, now.Type)
		case old.baseline != now.baseline:
			return fmt.Sprintf("column %q has another initial default", now.Name)
		}
	}
	return ""
}

func keepsValues(old, now change.Type) bool {
	switch old.Kind {
	case change.Int, change.Float, change.Decimal:
		return old.WidensTo(now)
	default:
		return old.Kind == now.Kind && old.Length == now.Length &&
			encoding.SameShape(&change.Schema{Fields: old.Fields}, &change.Schema{Fields: now.Fields})
	}
}

func create(ctx context.Context, db database, l *layout) error {
	var definitions strings.Builder
	for _, c := range l.columns {
		fmt.Fprintf(&definitions, "%s %s, ", quote(c.sqlName), db.typeOf(c.Type))
	}
	_, err := db.exec(ctx, fmt.Sprintf("CREATE TABLE %s (%s%s %s NOT NULL)", quote(l.table), &definitions, printColumn, db.typeOf(change.Type{Kind: change.Binary})))
	return err
}

// alter changes the table in place, so that its grants and indexes stay. If there is an obstacle, the table must be empty.
func alter(ctx context.Context, db database, from, to *layout) error {
	if from == to {
		return nil
	}
	// Renamed columns step aside first, since two may swap names.
	var first, second []string
	var filled []column
	kept := map[int]bool{}
	for _, old := range from.columns {
		now, found := to.column(old.ID)
		retyped := found && db.typeOf(old.Type) != db.typeOf(now.Type)
		if !found || retyped && !keepsValues(old.Type, now.Type) {
			first = append(first, "DROP COLUMN "+quote(old.sqlName))
			continue
		}
		kept[old.ID] = true
		if retyped {
			first = append(first, fmt.Sprintf("ALTER COLUMN %s TYPE %s", quote(old.sqlName), db.typeOf(now.Type)))
		}
		if old.sqlName != now.sqlName {
			aside := quote(fmt.Sprint(ownPrefix, "renaming", old.ID))
			first = append(first, fmt.Sprintf("RENAME COLUMN %s TO %s", quote(old.sqlName), aside))
			second = append(second, fmt.Sprintf("RENAME COLUMN %s TO %s", aside, quote(now.sqlName)))
		}
	}
	for _, c := range to.columns {
		if kept[c.ID] {
			continue
		}
		second = append(second, fmt.Sprintf("ADD COLUMN %s %s", quote(c.sqlName), db.typeOf(c.Type)))
		if !values.IsNull(c.initial, 0) {
			filled = append(filled, c)
		}
	}
	for _, action := range append(first, second...) {
		if _, err := db.exec(ctx, "ALTER TABLE "+quote(to.table)+" "+action); err != nil {
			return err
		}
	}
	for _, c := range filled {
		if err := db.fill(ctx, to.table, c); err != nil {
			return err
		}
	}
	return nil
}
