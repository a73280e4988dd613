package sinktest

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/sinks"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/testkit/cases"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// Database returns an empty database: its URL for the sink, and a connection for the test.
type Database func(t *testing.T) (url string, db *sql.DB)

type sqlBench struct {
	*Bench
	db *sql.DB
}

func newSQLBench(t *testing.T, open Database) sqlBench {
	url, db := open(t)
	return sqlBench{New(t, sinks.Config{Type: "sql", URL: url}), db}
}

// sync runs the sink, and checks that the copy and both cursors are the version's.
func (b sqlBench) sync(version *table.Table) {
	b.t.Helper()
	b.RunThroughCrashes(version)
	want, schema := b.Rows(version)
	require.Equal(b.t, want, Copy(b.t, b.db, "t", schema))
	require.Equal(b.t, b.one("SELECT feed_cursor FROM feedd_sinks"), b.Checkpoint().String())
	require.Empty(b.t, b.Compare(version, false))
}

func (b sqlBench) one(query string) (value string) {
	b.t.Helper()
	require.NoError(b.t, b.db.QueryRow(query).Scan(&value))
	return value
}

func (b sqlBench) exec(statement string) {
	b.t.Helper()
	_, err := b.db.Exec(statement)
	require.NoError(b.t, err)
}

// SQL runs the tests of the SQL sink on one kind of database.
func SQL(t *testing.T, open Database) {
	for name, test := range map[string]func(*testing.T, sqlBench){
		"follows columns in place": followsColumnsInPlace,
		"refills for other shapes": refillsForOtherShapes,
		"repeated keys and rows":   keepsRepeatedKeysAndRows,
		"every type":               holdsEveryType,
		"hostile names":            keepsNamesAsText,
		"whole steps":              showsOnlyWholeSteps,
		"foreign tables":           leavesForeignTablesAlone,
		"changed or dropped copy":  noticesAChangedCopy,
		"a view":                   copiesAView,
		"lost history":             resetsAfterLostHistory,
		"two writers":              keepsOutASecondWriter,
		"writes by key":            writesOnlyWhatDiffers(true),
		"writes by fingerprint":    writesOnlyWhatDiffers(false),
		"an existing table":        takesOnAnExistingTable,
		"the copy's own key":       goesByTheCopysKey,
		"refers to itself":         refersToItself,
		"a foreign key":            waitsOutAForeignKey,
		"a cascade from a parent":  refusesACascade,
		"a cascade within":         keepsOrphansOfItsOwnRows,
		"required columns":         followsWhatIsRequired,
	} {
		t.Run(name, func(t *testing.T) { test(t, newSQLBench(t, open)) })
	}
	Keyed(t, func(t *testing.T) Destination {
		url, db := open(t)
		return inDatabase(t, url, db)
	})
	for _, name := range []string{"duplicates", "eq_upsert", "flink_cdc", "odd_names", "replaced", "rollback", "schema_evolution_cow", "types"} {
		t.Run(name, func(t *testing.T) { CopiesCase(t, open, cases.Load(t, name)) })
	}
}

// CopiesCase follows a case version by version, through crashes, and ends with its rows.
func CopiesCase(t *testing.T, open Database, c *cases.Case) {
	b := newSQLBench(t, open)
	b.Store, b.Config.From, b.Config.EveryCommit, b.Config.PrimaryKey = Crashing(b.Store, 1), "earliest", true, new(false)
	for i := range c.Versions {
		b.RunThroughCrashes(c.Version(t, i))
	}
	b.sync(c.Table(t))
	commits := c.Commits()
	assert.Equal(t, fmt.Sprint(commits[len(commits)-1].RowsAfter), b.one("SELECT count(*) FROM t"))
}

func followsColumnsInPlace(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Version: 3, Columns: "id int key, a string, b string, score float, price decimal(5,2)"})
	for id := range 8 {
		w.Append(tw.Row{"id": id, "a": "A", "b": "B", "score": 0.1, "price": "1.50"})
	}
	b.sync(Version(t, w))
	b.exec(`CREATE INDEX mine ON t (id)`)
	for id, evolve := range []func(){
		func() { w.AddColumn("note string") },
		func() { w.AddColumn("tier int default 5") },
		func() { w.RenameColumn("a", "c"); w.RenameColumn("b", "a"); w.RenameColumn("c", "b") },
		func() { w.WidenColumn("id", "long"); w.WidenColumn("tier", "long") },
		func() { w.WidenColumn("score", "double") },
		func() { w.WidenColumn("price", "decimal(20,2)") },
		func() { w.MoveColumnFirst("note") },
	} {
		evolve()
		w.Commit(tw.Update(tw.MergeOnRead, tw.Where("id", id), tw.Row{"note": "changed"}))
		b.sync(Version(t, w))
		require.Equal(t, change.StepCommit, b.Checkpoint().Kind, "change %d needs no refill", id)
	}
	w.Commit(tw.Truncate())
	b.sync(Version(t, w))
	b.exec(`DROP INDEX mine`)
}

func refillsForOtherShapes(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Version: 3, Columns: "id int, gone string, day date, place struct<x: int, y: int>"})
	for id := range 5 {
		w.Append(tw.Row{"id": id, "gone": "x", "day": "2026-03-04", "place": tw.Row{"x": 1, "y": 2}})
	}
	b.sync(Version(t, w))
	for id, evolve := range []func(){
		func() { w.DropColumn("gone"); w.AddColumn("gone int") },
		func() { w.RenameColumn("place.x", "east") },
		func() { w.WidenColumn("day", "timestamp") },
	} {
		evolve()
		w.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", id)))
		b.sync(Version(t, w))
		require.Equal(t, change.StepReset, b.Checkpoint().Kind)
	}
	w.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 3)))
	b.sync(Version(t, w))
}

func keepsRepeatedKeysAndRows(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Columns: "id int, v string"})
	b.Config.Key, b.Config.PrimaryKey = []string{"id"}, new(false)
	b.sync(Version(t, w)) // a table without a commit has an empty copy
	same := tw.Row{"id": 1, "v": "same"}
	w.Append(same, same, same, same, tw.Row{"id": 1, "v": "other"}, tw.Row{}, tw.Row{})
	b.sync(Version(t, w))
	w.Commit(tw.DeleteAt(w.Files(tw.Data)[0], 0, 2, 5))
	b.sync(Version(t, w))
	assert.Equal(t, "2", b.one("SELECT count(*) FROM t WHERE v = 'same'"))
	// A copy stays as it was made, as those of the first release do.
	b.Config.PrimaryKey = nil
	w.Append(same)
	b.sync(Version(t, w))
}

func holdsEveryType(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Version: 3, Columns: `id int, d double, at time, nanos timestamptz_ns, u uuid, f fixed[2], bin binary, s string,
		m map<string, int>, day date, ts timestamptz`})
	w.Append(tw.Row{"id": 1, "d": "NaN", "at": "23:59:59.999999", "nanos": "2026-03-04T05:06:07.123456789Z", "u": "f79c3e09-677c-4bbd-a479-3f349cb785e7",
		"f": []byte{0, '\\'}, "bin": []byte{}, "s": "\\N\t\\.\r\n'; DROP TABLE t; --", "m": map[string]int{"a\x00": 1, "b": 2}},
		tw.Row{"id": 2, "d": "-Infinity", "s": "", "day": "0000-02-29", "ts": "0000-01-01T00:00:00Z"}, tw.Row{"id": 3, "d": 5e-324, "s": `\N`})
	b.sync(Version(t, w))
	assert.Equal(t, "1", b.one("SELECT count(*) FROM t WHERE bin IS NOT NULL"))
	w.Append(tw.Row{"id": 4, "day": "+12000-01-01", "ts": "-0044-03-15T12:00:00Z"})
	w.Commit(tw.Truncate())
	b.sync(Version(t, w))
}

func keepsNamesAsText(t *testing.T, b sqlBench) {
	long := strings.Repeat("é", 40)
	names := []string{`"; DROP TABLE t; --`, "Name", "name", "xmin", "_rowid_", "_feedd_row", long + "1", long + "2", "$1?"}
	schema, row := new(change.Schema), tw.Row{}
	for i, name := range names {
		schema.Fields, row[name] = append(schema.Fields, change.Field{ID: i + 1, Name: name, Type: change.Type{Kind: change.Int}}), i
	}
	w := tw.New(t, tw.Options{Schema: schema})
	b.Config.TargetTable = `odd"; table`
	w.Append(row, row)
	w.Commit(tw.DeleteAt(w.Files(tw.Data)[0], 0))
	b.Config.From, b.Config.EveryCommit = "earliest", true
	require.NoError(t, b.Run(Version(t, w)))
	require.Empty(t, b.Compare(Version(t, w), true))
	rows, err := b.db.Query(`SELECT * FROM "odd""; table"`)
	require.NoError(t, err)
	defer func() { _ = rows.Close() }()
	got, err := rows.Columns()
	require.NoError(t, err)
	cut := strings.Repeat("é", 30)
	assert.Equal(t, []string{names[0], "Name", "name_3", "xmin_4", "_rowid__5", "x_feedd_row", cut + "_7", cut + "_8", "$1?", "_feedd_row"}, got)
	assert.True(t, rows.Next())
	assert.False(t, rows.Next())
}

func showsOnlyWholeSteps(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	w.Append(tw.Row{"id": 1}, tw.Row{"id": 2})
	b.sync(Version(t, w))
	before := b.Checkpoint()
	b.exec("CREATE UNIQUE INDEX mine ON t (id)")
	w.AddColumn("note string")
	w.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 1)), tw.Append(tw.Row{"id": 2, "note": "twice"}))
	assert.Equal(t, change.Unsupported, change.ReasonOf(b.Run(Version(t, w))))
	assert.Equal(t, "3", b.one("SELECT sum(id) FROM t"))
	assert.Equal(t, before, b.Checkpoint())
	b.exec("DROP INDEX mine")
	b.sync(Version(t, w))
}

func leavesForeignTablesAlone(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	w.Append(tw.Row{"id": 1})
	b.exec("CREATE TABLE t AS SELECT 7 AS id")
	assert.ErrorContains(t, b.Run(Version(t, w)), "has no primary key")
	assert.Equal(t, "7", b.one("SELECT id FROM t"))
	b.exec("DROP TABLE t")
	b.sync(Version(t, w))
	b.Config.Name = "second"
	assert.ErrorContains(t, b.Run(Version(t, w)), `the copy that sink "s" keeps`)
}

func noticesAChangedCopy(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	w.Append(tw.Row{"id": 1}, tw.Row{"id": 2})
	b.sync(Version(t, w))
	b.exec("DELETE FROM t")
	w.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 1)))
	assert.Equal(t, change.Damaged, change.ReasonOf(b.Run(Version(t, w))))
	assert.Len(t, b.Compare(Version(t, w), true), 2)
	b.sync(Version(t, w))
	b.exec("DROP TABLE t")
	b.sync(Version(t, w))
}

func copiesAView(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Columns: "id int key, late int, hidden string"})
	b.Config.Columns, b.Config.Filter = []string{"id", "late"}, "late > 30"
	// None of the table's own settings may cost the copy a row.
	b.Options.From, b.Options.Ops, b.Options.Upsert = feed.Latest(), []change.Op{change.OpInsert}, true
	w.Append(tw.Row{"id": 1, "late": 40}, tw.Row{"id": 2, "late": 0}, tw.Row{"id": 3, "late": 31})
	b.sync(Version(t, w))
	w.Commit(tw.Upsert(tw.Row{"id": 1, "late": 0}, tw.Row{"id": 2, "late": 50}))
	b.sync(Version(t, w))
	b.Config.Filter = "late > 40"
	assert.ErrorContains(t, b.Run(Version(t, w)), "`feedd checkpoint move db.t --to current --kind sink --name s`")
	require.NoError(t, journal.Move(t.Context(), b.Store, sinks.CheckpointKey(TableName, b.Config.Name), feed.Current()))
	b.sync(Version(t, w))
}

func resetsAfterLostHistory(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Columns: "id int, name string"})
	w.Append(tw.Row{"id": 1})
	b.sync(Version(t, w))
	w.Recreate(tw.Options{Columns: "name string, id long, more date"})
	w.Append(tw.Row{"id": 2, "name": "new"})
	assert.Equal(t, change.TableReplaced, change.ReasonOf(b.Run(Version(t, w))))
	b.Options.ResetOnLostHistory = true
	b.sync(Version(t, w))
}

func keepsOutASecondWriter(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	w.Append(tw.Row{"id": 1})
	b.sync(Version(t, w))
	w.Append(tw.Row{"id": 2})
	version := Version(t, w)
	// This one has read its position when the other takes the same step.
	late, overtaken := b.Job(version), false
	late.Options.Gate = func(context.Context, feed.Plan) (_ feed.Decision, err error) {
		if !overtaken {
			overtaken, err = true, b.Run(version)
		}
		return feed.Proceed, err
	}
	require.NoError(t, sinks.Run(t.Context(), late))
	require.True(t, overtaken)
	b.sync(version)
}
