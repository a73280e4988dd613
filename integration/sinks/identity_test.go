//go:build servers

package sinks

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/sinks"
	"github.com/feedd/feedd/testkit/sinktest"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// site is a table, and a database in which people change its copies.
type site struct {
	*testing.T
	table *tw.Writer
	url   string
	db    *sql.DB
}

// knowsItsCopy runs, on one kind of database, the tests of copies that are renamed, replaced and restored.
func knowsItsCopy(t *testing.T, open sinktest.Database) {
	for name, test := range map[string]func(site){
		"swapped":              swapsTwoCopies,
		"replaced":             leavesALookalikeAlone,
		"another target_table": refusesAnotherTarget,
		"dropped and restored": mendsCopiesOfAQuietTable,
	} {
		t.Run(name, func(t *testing.T) {
			s := site{T: t, table: tw.New(t, tw.Options{Columns: "id int, v string"})}
			s.url, s.db = open(t)
			s.table.Append(tw.Row{"id": 1, "v": "a"})
			test(s)
		})
	}
}

func TestSQLiteKnowsItsCopy(t *testing.T) {
	knowsItsCopy(t, func(t *testing.T) (string, *sql.DB) {
		path := filepath.Join(t.TempDir(), "copy.db")
		return "sqlite:" + path, connect(t, "sqlite", path+"?_pragma=busy_timeout(10000)")
	})
}

func (s site) sink(name, target string, columns ...string) *sinktest.Bench {
	b := sinktest.New(s.T, sinks.Config{Type: "sql", URL: s.url, TargetTable: target, Columns: columns})
	b.Config.Name = name
	return b
}

func (s site) exec(statements string) {
	s.Helper()
	_, err := s.db.Exec(statements)
	require.NoError(s, err)
}

func (s site) run(b *sinktest.Bench) error { return b.Run(sinktest.Version(s.T, s.table)) }

// runThrough runs the sink, and the statements once it has found its copy and before it writes.
func (s site) runThrough(b *sinktest.Bench, statements string) error {
	job := b.Job(sinktest.Version(s.T, s.table))
	job.Options.Gate = func(context.Context, feed.Plan) (_ feed.Decision, err error) {
		if statements != "" {
			_, err = s.db.Exec(statements)
		}
		statements = ""
		return feed.Proceed, err
	}
	return sinks.Run(s.Context(), job)
}

func (s site) requireExact(b *sinktest.Bench, table string) {
	s.Helper()
	require.NoError(s, s.run(b))
	want, schema := b.Rows(sinktest.Version(s.T, s.table))
	require.Equal(s, want, sinktest.Copy(s, s.db, table, schema))
}

// swapsTwoCopies follows the recipe in docs/sinks.md.
func swapsTwoCopies(s site) {
	old, next := s.sink("v1", "t", "id"), s.sink("v2", "t_new")
	s.requireExact(old, "t")
	s.requireExact(next, "t_new")
	s.table.Append(tw.Row{"id": 2, "v": "b"})
	require.NoError(s, s.runThrough(old, "BEGIN; ALTER TABLE t RENAME TO t_old; ALTER TABLE t_new RENAME TO t; COMMIT"))
	s.requireExact(old, "t_old")
	s.requireExact(next, "t")

	s.exec("DROP TABLE t_old")
	assert.ErrorContains(s, s.run(old), `table "t" is the copy that sink "v2" keeps`)
	next.Config.TargetTable = "t"
	s.table.AddColumn("note string")
	s.table.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 1)))
	s.requireExact(next, "t")
}

func leavesALookalikeAlone(s site) {
	b := s.sink("s", "t")
	s.requireExact(b, "t")
	s.table.Append(tw.Row{"id": 2})
	err := s.runThrough(b, "CREATE TABLE mine AS SELECT * FROM t; DROP TABLE t; ALTER TABLE mine RENAME TO t")
	assert.ErrorContains(s, err, `table "t" has no primary key`)
	var rows int
	require.NoError(s, s.db.QueryRow("SELECT count(*) FROM t").Scan(&rows))
	assert.Equal(s, 1, rows)
}

func refusesAnotherTarget(s site) {
	b := s.sink("s", "t")
	s.requireExact(b, "t")
	b.Config.TargetTable = "u"
	assert.ErrorContains(s, s.run(b), `copy is table "t", not "u"`)
	s.exec("ALTER TABLE t RENAME TO u")
	s.requireExact(b, "u")
}

func mendsCopiesOfAQuietTable(s site) {
	dropped, restored := s.sink("dropped", "dropped"), s.sink("restored", "restored")
	s.requireExact(restored, "restored")
	s.exec("CREATE TABLE backup AS SELECT * FROM feedd_sinks")
	s.table.Append(tw.Row{"id": 2})
	await := func(table string) {
		require.Eventually(s, func() bool {
			var rows int
			return s.db.QueryRow("SELECT count(*) FROM "+table).Scan(&rows) == nil && rows == 2
		}, time.Minute, 50*time.Millisecond, table)
	}
	for _, b := range []*sinktest.Bench{dropped, restored} {
		b.Options.To = feed.Position{}
		job, done := b.Job(sinktest.Version(s.T, s.table)), make(chan error)
		go func() { done <- sinks.Run(s.Context(), job) }()
		s.Cleanup(func() { assert.ErrorIs(s, <-done, context.Canceled) })
		await(b.Config.TargetTable)
	}
	s.exec(`BEGIN; DROP TABLE dropped; DELETE FROM restored WHERE id = 2;
		DELETE FROM feedd_sinks WHERE sink = 'restored'; INSERT INTO feedd_sinks SELECT * FROM backup; COMMIT`)
	await("dropped")
	await("restored")
}
