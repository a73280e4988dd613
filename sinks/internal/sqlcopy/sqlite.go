package sqlcopy

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/sinks/internal/writable"
)

type sqlite struct {
	path string
	pool *sql.DB
	conn *sql.Conn
	// file is the one that conn has open, and would go on using after someone has deleted or replaced it.
	file os.FileInfo
}

// sqlitePath reads "sqlite:PATH" and "sqlite://PATH".
func sqlitePath(address string) (string, bool) {
	path, ok := strings.CutPrefix(address, "sqlite:")
	path = strings.TrimPrefix(path, "//")
	return path, ok && path != ""
}

func openSQLite(ctx context.Context, path string) (database, error) {
	s := &sqlite{path: path}
	absolute, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(absolute), 0o777)
	}
	if err != nil {
		return nil, change.Errorf(change.InvalidArgument, "the folder of %q cannot be made (%w): correct url", path, err)
	}
	// With a write-ahead log, readers see the last whole step while the next is written.
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/"),
		RawQuery: "_pragma=busy_timeout(2000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=cache_size(-32768)"}
	if s.pool, err = sql.Open("sqlite", address.String()); err != nil {
		return nil, s.explain(err)
	}
	if s.conn, err = s.pool.Conn(ctx); err != nil {
		_ = s.pool.Close()
		return nil, s.explain(err)
	}
	if s.file, err = os.Stat(path); err != nil {
		s.close()
		return nil, change.Errorf(change.Unavailable, "SQLite file %q: %w", path, err)
	}
	return s, nil
}

func codeOf(err error) int {
	if refusal, answered := errors.AsType[*driver.Error](err); answered {
		return refusal.Code()
	}
	return codes.SQLITE_OK
}

func (s *sqlite) explain(err error) error {
	switch codeOf(err) & 0xff {
	case codes.SQLITE_OK:
		return err
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED, codes.SQLITE_FULL, codes.SQLITE_IOERR, codes.SQLITE_NOMEM, codes.SQLITE_PROTOCOL:
		return change.Errorf(change.Unavailable, "SQLite file %q: %w", s.path, err)
	case codes.SQLITE_CANTOPEN, codes.SQLITE_PERM, codes.SQLITE_READONLY:
		return change.Errorf(change.Denied, "SQLite file %q: %w: name a file that feedd may write", s.path, err)
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		return change.Errorf(change.Damaged, "SQLite file %q: %w: move it away to have the copy built again", s.path, err)
	case codes.SQLITE_CONSTRAINT, codes.SQLITE_MISMATCH, codes.SQLITE_TOOBIG:
		return cannotHold("SQLite file %q refuses a value (%w)", s.path, err)
	default:
		return change.Errorf(change.Conflict, "SQLite file %q: %w: change what stands in the way, and the sink goes on by itself", s.path, err)
	}
}

func (s *sqlite) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := s.conn.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, s.explain(err)
	}
	return result.RowsAffected()
}

func (s *sqlite) run(ctx context.Context, format string, args ...any) error {
	_, err := s.exec(ctx, fmt.Sprintf(format, args...))
	return err
}

func (s *sqlite) query(ctx context.Context, statement string, args, into []any, each func()) error {
	rows, err := s.conn.QueryContext(ctx, statement, args...)
	if err != nil {
		return s.explain(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		each()
	}
	return s.explain(rows.Err())
}

func (s *sqlite) describe(ctx context.Context, table string) (*relation, error) {
	var r relation
	var c heldColumn
	var primary []string
	var place int
	err := s.query(ctx, `SELECT name, type, "notnull", pk FROM pragma_table_info($1, 'main') ORDER BY pk`, []any{table}, []any{&c.name, &c.sqlType, &c.notNull, &place}, func() {
		if r.columns = append(r.columns, c); place > 0 {
			primary = append(primary, c.name)
		}
	})
	if err != nil || len(r.columns) == 0 {
		return nil, err
	}
	var name string
	err = s.query(ctx, `SELECT c.seqno, coalesce(c.name, '') FROM pragma_index_list($1, 'main') AS i, pragma_index_info(i.name, 'main') AS c
		WHERE i."unique" AND NOT i.partial AND i.origin <> 'pk' ORDER BY i.seq, c.seqno`, []any{table}, []any{&place, &name}, func() {
		if place == 0 {
			r.keys = append(r.keys, nil)
		}
		r.keys[len(r.keys)-1] = append(r.keys[len(r.keys)-1], name)
	})
	r.keys = slices.DeleteFunc(r.keys, func(key []string) bool {
		return slices.ContainsFunc(key, func(name string) bool {
			held, _ := r.column(name)
			return !held.notNull
		})
	})
	if primary != nil {
		r.keys = slices.Insert(r.keys, 0, primary)
	}
	if err == nil {
		r.foreignKeys, err = s.foreignKeys(ctx, table)
	}
	return &r, err
}

// foreignKeys gives the parent's primary key to one that names no columns there.
func (s *sqlite) foreignKeys(ctx context.Context, table string) (keys []foreignKey, err error) {
	const action = `iif(%[1]s IN ('NO ACTION', 'RESTRICT'), '', %[1]s)`
	var k foreignKey
	var place int
	var from, to string
	err = s.query(ctx, `SELECT seq, "from", coalesce("to", (SELECT name FROM pragma_table_info("table", 'main') WHERE pk = seq + 1), ''), "table", "table" = $1 COLLATE NOCASE, `+
		fmt.Sprintf(action, "on_delete")+` AS deleting, `+fmt.Sprintf(action, "on_update")+` AS updating
		FROM pragma_foreign_key_list($1, 'main') WHERE deleting || updating <> '' ORDER BY id, seq`,
		[]any{table}, []any{&place, &from, &to, &k.parent, &k.toItself, &k.onDelete, &k.onUpdate}, func() {
			if place == 0 {
				keys = append(keys, k)
			}
			last := &keys[len(keys)-1]
			last.columns, last.parentColumns = append(last.columns, from), append(last.parentColumns, to)
		})
	return keys, err
}

func (s *sqlite) indexOf(ctx context.Context, table string) (index string, err error) {
	_, err = queryRow(ctx, s, "SELECT name FROM sqlite_schema WHERE type = 'index' AND tbl_name = $1 COLLATE NOCASE AND name GLOB $2", []any{table, indexPrefix + "*"}, &index)
	return index, err
}

func (s *sqlite) tableOf(ctx context.Context, index string) (table string, err error) {
	_, err = queryRow(ctx, s, "SELECT tbl_name FROM sqlite_schema WHERE type = 'index' AND name = $1", []any{index}, &table)
	return table, err
}

func (s *sqlite) lacks(context.Context, string) (string, error) { return "", writable.Check(s.path) }

// begin leaves foreign keys off for a copy without a key, to which SQLite could not check them.
func (s *sqlite) begin(ctx context.Context, purpose purpose) error {
	if purpose == comparing {
		return s.run(ctx, "BEGIN")
	}
	// A file that was replaced may lack the table, and the sink then has to start again.
	if states, err := s.describe(ctx, stateTable); states == nil && err == nil {
		return change.Errorf(change.Unavailable, "SQLite file %q has been deleted or replaced", s.path)
	}
	return s.run(ctx, "PRAGMA foreign_keys = %t; BEGIN IMMEDIATE; PRAGMA defer_foreign_keys = ON", purpose == writingByKey)
}

// pin has nothing to do, since a transaction has the whole file.
func (*sqlite) pin(context.Context, *layout, purpose) error { return nil }

// create adds an index that holds no row, since a key of one integer has none to know the table by.
func (s *sqlite) create(ctx context.Context, l *layout, index string) error {
	if l.printed {
		return s.run(ctx, "CREATE TABLE %s (%s)", quote(l.table), l.definitions(s, true))
	}
	return s.run(ctx, "CREATE TABLE %[1]s (%[2]s, PRIMARY KEY (%[3]s)); CREATE INDEX %[4]s ON %[1]s (%[3]s) WHERE 0",
		quote(l.table), l.definitions(s, true), list(l.keyNames(), ", ", quote), index)
}

func (s *sqlite) finish(ctx context.Context, l *layout, index string) error {
	if !l.printed {
		return nil
	}
	return s.run(ctx, "%s", l.printIndex(index))
}

func (s *sqlite) alter(ctx context.Context, table string, actions []string) (err error) {
	for i := 0; i < len(actions) && err == nil; i++ {
		err = s.run(ctx, "ALTER TABLE %s %s", quote(table), actions[i])
	}
	return err
}

// apply deletes first, which frees unique values. But a delete cascades at once, so where rows refer to each other they move first.
func (s *sqlite) apply(ctx context.Context, all statements) (updated int64, err error) {
	order := []string{all.remove, all.update, all.insert}
	if all.cascades && all.remove != "" {
		order = []string{all.update, all.insert, all.remove}
	}
	for _, statement := range slices.DeleteFunc(order, func(statement string) bool { return statement == "" }) {
		affected, err := s.exec(ctx, statement)
		if err != nil {
			return 0, err
		} else if statement == all.update {
			updated = affected
		}
	}
	return updated, nil
}

// commit finds the foreign key that SQLite's error does not name.
func (s *sqlite) commit(ctx context.Context) error {
	_, err := s.conn.ExecContext(ctx, "COMMIT")
	if codeOf(err) != codes.SQLITE_CONSTRAINT_FOREIGNKEY {
		return s.explain(err)
	}
	var child, column, parent string
	_, err = queryRow(ctx, s, `SELECT broken."table", k."from", broken.parent FROM pragma_foreign_key_check AS broken, pragma_foreign_key_list(broken."table") AS k
		WHERE k.id = broken.fkid LIMIT 1`, nil, &child, &column, &parent)
	return errors.Join(brokenForeignKey(fmt.Sprintf("from column %q of table %q to table %q", column, child, parent)), err)
}

func (s *sqlite) isStale() bool {
	now, err := os.Stat(s.path)
	return err != nil || !os.SameFile(now, s.file)
}

func (s *sqlite) close() {
	_ = s.conn.Close()
	_ = s.pool.Close()
}
