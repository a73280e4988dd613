package sqlcopy

import (
	"context"
	"database/sql/driver"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	codes "modernc.org/sqlite/lib"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

// typeOf gives a type and its wider ones the same name, since SQLite cannot change a column's.
func (*sqlite) typeOf(t change.Type) string {
	//exhaustive:ignore
	switch t.Kind {
	case change.Boolean, change.Int, change.Long:
		return "INTEGER"
	case change.Float, change.Double:
		return "REAL"
	case change.Fixed, change.Binary, change.Geometry, change.Geography:
		return "BLOB"
	default:
		return "TEXT"
	}
}

func (*sqlite) retype(*column, *column, bool) string { return "" }

func (*sqlite) rowID() string { return "_rowid_" }

func (*sqlite) overriding() string { return "" }

func (*sqlite) cast(value string, _ sqlColumn) string { return value }

func (*sqlite) differ(columns []sqlColumn) string {
	return fmt.Sprintf("(%s) IS NOT (%s)", list(columns, ", ", func(c sqlColumn) string { return "t." + quote(c.name) + " COLLATE BINARY" }), columnsOf("s.", columns))
}

func (*sqlite) digest(columns []string) string {
	return "concat_ws(',', " + list(columns, ", ", func(name string) string { return "quote(" + quote(name) + ")" }) + ")"
}

func (*sqlite) show(value string) string {
	return fmt.Sprintf("iif(typeof(%[1]s) = 'blob', hex(%[1]s), CAST(%[1]s AS TEXT))", value)
}

func (s *sqlite) literal(ctx context.Context, c *column) (text string, err error) {
	value, err := parameter(c, c.initial, 0, new([]byte))
	if err == nil {
		_, err = queryRow(ctx, s, "SELECT quote($1)", []any{value}, &text)
	}
	return text, err
}

func parameter(c *column, data arrow.Array, row int, scratch *[]byte) (_ any, err error) {
	if values.IsNull(data, row) {
		return nil, nil
	}
	switch data := data.(type) {
	case *array.Int64:
		return data.Value(row), nil
	case *array.Int32:
		return int64(data.Value(row)), nil
	case *array.String:
		if text := data.Value(row); utf8.ValidString(text) {
			return text, nil
		}
	case *array.Boolean:
		return data.Value(row), nil
	case *array.Float32, *array.Float64:
		if f := floatOf(data, row); !math.IsNaN(f) {
			return f, nil
		}
		return "NaN", nil // as a number, SQLite would store it as NULL
	case *array.Binary, *array.FixedSizeBinary:
		if c.Type.Kind != change.UUID {
			return append([]byte{}, values.Bytes(data, row)...), nil // nil would be NULL
		}
	}
	if *scratch, err = c.text((*scratch)[:0], data, row); err != nil {
		return nil, fmt.Errorf("column %q: %w", c.Name, err)
	}
	return string(*scratch), nil
}

// load goes to the driver itself, and without the context, for which it would start a goroutine for each row.
func (s *sqlite) load(_ context.Context, l *load) error {
	into, columns := l.into()
	return s.conn.Raw(func(conn any) error {
		statement, err := conn.(driver.Conn).Prepare(fmt.Sprintf("INSERT INTO %s VALUES (?%s)", into, strings.Repeat(", ?", columns-1)))
		if err != nil {
			return s.explain(err)
		}
		defer func() { _ = statement.Close() }()
		args, scratch := make([]driver.NamedValue, 0, columns), new([]byte)
		for _, row := range l.rows {
			if args, err = appendParameters(args[:0], l, row, scratch); err != nil {
				return err
			}
			_, err = statement.(driver.StmtExecContext).ExecContext(context.Background(), args)
			if codeOf(err) == codes.SQLITE_CONSTRAINT_PRIMARYKEY {
				key, _ := l.key.AppendText(nil, row.image, row.at)
				return repeated(l.key.String(), string(key))
			} else if err != nil {
				return s.explain(err)
			}
		}
		return nil
	})
}

func appendParameters(args []driver.NamedValue, l *load, row loadedRow, scratch *[]byte) ([]driver.NamedValue, error) {
	add := func(value any) { args = append(args, driver.NamedValue{Ordinal: len(args) + 1, Value: value}) }
	for i, data := range row.image.Columns() {
		value, err := parameter(l.columns[i], data, row.at, scratch)
		if err != nil {
			return nil, err
		}
		add(value)
	}
	if l.keyless {
		add(row.fingerprint.append(nil))
	}
	if l.staged {
		add(int64(row.op))
	}
	if l.staged && l.keyless {
		add(row.old.append(nil))
	}
	return args, nil
}
