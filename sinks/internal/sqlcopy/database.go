package sqlcopy

import (
	"context"
	"slices"
	"strings"
	"sync"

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
	// pin keeps a name with its table until the transaction ends.
	pin(ctx context.Context, l *layout, purpose purpose) error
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
	cast(value string, to heldColumn) string
	// differ is true if the row t has other values than the staged row s.
	differ(columns []heldColumn) string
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
	writingByFingerprint
)

// relation is a table as the database has it.
type relation struct {
	columns []heldColumn
	// keys are its primary key, if it has one, and then its other unique ones.
	keys [][]string
	// foreignKeys are those with an action, by which the database itself changes the table's rows.
	foreignKeys []foreignKey
}

type heldColumn struct {
	name string
	// sqlType is the whole type, and base the same without a length or a precision.
	sqlType, base    string
	textual, notNull bool
}

func queryRow(ctx context.Context, db database, statement string, args []any, into ...any) (found bool, err error) {
	err = db.query(ctx, statement, args, into, func() { found = true })
	return found, err
}

// Pool is the connections that the sinks of one database share. A sink has one only during a step.
type Pool struct {
	url string
	// slots bounds the connections in use. writer is nil unless the database has one writer at a time.
	slots, writer chan struct{}

	mu   sync.Mutex
	idle []database
}

// NewPool connects to nothing yet.
func NewPool(url string, size int) *Pool {
	p := &Pool{url: url, slots: make(chan struct{}, size)}
	if _, ok := sqlitePath(url); ok {
		p.writer = make(chan struct{}, 1)
	}
	return p
}

// Close hangs up. No connection may be in use.
func (p *Pool) Close() {
	for _, db := range p.idle {
		db.close()
	}
}

// connection is a database that is borrowed from a pool.
type connection struct {
	database
	pool  *Pool
	holds []chan struct{}
}

func (p *Pool) acquire(ctx context.Context, writes bool) (_ *connection, err error) {
	c, needs := &connection{pool: p}, []chan struct{}{p.slots}
	if writes && p.writer != nil {
		needs = slices.Insert(needs, 0, p.writer)
	}
	for _, limit := range needs {
		select {
		case limit <- struct{}{}:
			c.holds = append(c.holds, limit)
		case <-ctx.Done():
			c.release(false)
			return nil, ctx.Err()
		}
	}
	if c.database = p.takeIdle(); c.database != nil {
		return c, nil
	}
	if path, ok := sqlitePath(p.url); ok {
		c.database, err = openSQLite(ctx, path)
	} else {
		c.database, err = openPostgres(ctx, p.url)
	}
	if err != nil {
		c.release(false)
		return nil, err
	}
	return c, nil
}

func (p *Pool) takeIdle() database {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		db := p.idle[len(p.idle)-1]
		if p.idle = p.idle[:len(p.idle)-1]; !db.isStale() {
			return db
		}
		db.close()
	}
	return nil
}

// release keeps the connection for others if it is in no transaction. Otherwise it hangs up, which rolls back.
func (c *connection) release(clean bool) {
	if clean {
		c.pool.mu.Lock()
		c.pool.idle = append(c.pool.idle, c.database)
		c.pool.mu.Unlock()
	} else if c.database != nil {
		c.close()
	}
	for _, limit := range c.holds {
		<-limit
	}
}

// with lends a connection for as long as use runs.
func (p *Pool) with(ctx context.Context, writes bool, use func(database) error) error {
	c, err := p.acquire(ctx, writes)
	if err != nil {
		return err
	}
	clean := false
	defer func() { c.release(clean) }()
	err = use(c)
	clean = err == nil
	return err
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
