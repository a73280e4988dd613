package sqlcopy

import (
	"context"
	"fmt"
	"strings"

	"github.com/feedd/feedd/change"
)

// database is one connection. Its errors have reasons, and statements number their parameters as in $1.
type database interface {
	dialect
	exec(ctx context.Context, statement string, args ...any) (affected int64, err error)
	// query scans each row into the same places, and then calls each.
	query(ctx context.Context, statement string, args []any, into []any, each func()) error
	// describe returns nil if there is no such table.
	describe(ctx context.Context, table string) (*relation, error)
	// indexOf returns the name of the index by which a sink knows a table, or "".
	indexOf(ctx context.Context, table string) (string, error)
	// tableOf returns the name of the table that has the index, or "".
	tableOf(ctx context.Context, index string) (string, error)
	// lacks names a right that the sink would need, or returns "".
	lacks(ctx context.Context, table string) (string, error)

	begin(ctx context.Context, purpose purpose) error
	// lockTable keeps a name with its table until the transaction ends.
	lockTable(ctx context.Context, l *layout, purpose purpose) error
	// create makes the copy. Its key may wait for finish, which follows the first rows.
	create(ctx context.Context, l *layout, index string) error
	finish(ctx context.Context, l *layout, index string) error
	alter(ctx context.Context, table string, actions []string) error
	// literal spells a column's initial default.
	literal(ctx context.Context, c *column) (string, error)
	// load keeps no row once it returns. Its error may come with the next call.
	load(ctx context.Context, rows *load) error
	// apply runs the statements of one step, and says how many rows it updated.
	apply(ctx context.Context, statements statements) (updated int64, err error)
	commit(ctx context.Context) error

	// isStale reports whether the connection is known to be of no more use.
	isStale() bool
	// close rolls back.
	close()
}

// dialect is where the databases spell the same thing differently.
type dialect interface {
	// typeOf names the SQL type for a type's values.
	typeOf(change.Type) string
	// retype returns the action that gives a column its new type, or "" if it has to be made again.
	retype(old, now *column, isKey bool) string
	// rowID names the column that locates a row.
	rowID() string
	// overriding has an INSERT give its own values to columns that would number themselves.
	overriding() string
	// cast makes a staged value fit for a column.
	cast(value string, to sqlColumn) string
	// differ is true if the row t has other values than the staged row s.
	differ(columns []sqlColumn) string
	// digest is equal for rows with equal values in the columns, and can be sorted.
	digest(columns []string) string
	// show makes text of a value.
	show(value string) string
}

// purpose is what a transaction is for.
type purpose int

const (
	// comparing sees one state of the database, and holds up no writer.
	comparing purpose = iota
	writingByKey
	writingKeyless
)

// execf runs a statement that has no parameters. Its arguments are SQL, so names must be quoted.
func execf(ctx context.Context, db database, format string, args ...any) error {
	_, err := db.exec(ctx, fmt.Sprintf(format, args...))
	return err
}

func queryRow(ctx context.Context, db database, statement string, args []any, into ...any) (found bool, err error) {
	err = db.query(ctx, statement, args, into, func() { found = true })
	return found, err
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// list joins what spell makes of each item.
func list[T any](items []T, separator string, spell func(T) string) string {
	spelled := make([]string, len(items))
	for i, item := range items {
		spelled[i] = spell(item)
	}
	return strings.Join(spelled, separator)
}
