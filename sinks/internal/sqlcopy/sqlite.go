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

// begin leaves foreign keys off for a copy without a key, to which SQLite could not check them.
func (s *sqlite) begin(ctx context.Context, purpose purpose) error {
	if purpose == comparing {
		return execf(ctx, s, "BEGIN")
	}
	// A file that was replaced may lack the table, and the sink then has to start again.
	if states, err := s.describe(ctx, stateTable); states == nil && err == nil {
		return change.Errorf(change.Unavailable, "SQLite file %q has been deleted or replaced", s.path)
	}
	return execf(ctx, s, "PRAGMA foreign_keys = %t; BEGIN IMMEDIATE; PRAGMA defer_foreign_keys = ON", purpose == writingByKey)
}

// lockTable has nothing to do, since a transaction has the whole file.
func (*sqlite) lockTable(context.Context, *layout, purpose) error { return nil }

// create adds an index that holds no row, since a key of one integer has none to know the table by.
func (s *sqlite) create(ctx context.Context, l *layout, index string) error {
	if l.keyless {
		return execf(ctx, s, "CREATE TABLE %s (%s)", quote(l.table), l.definitions(s, true))
	}
	return execf(ctx, s, "CREATE TABLE %[1]s (%[2]s, PRIMARY KEY (%[3]s)); CREATE INDEX %[4]s ON %[1]s (%[3]s) WHERE 0",
		quote(l.table), l.definitions(s, true), list(l.keyNames(), ", ", quote), index)
}

func (s *sqlite) finish(ctx context.Context, l *layout, index string) error {
	if !l.keyless {
		return nil
	}
	return execf(ctx, s, "%s", l.fingerprintIndex(index))
}

func (s *sqlite) alter(ctx context.Context, table string, actions []string) (err error) {
	for i := 0; i < len(actions) && err == nil; i++ {
		err = execf(ctx, s, "ALTER TABLE %s %s", quote(table), actions[i])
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
