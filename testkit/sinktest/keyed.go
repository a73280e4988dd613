package sinktest

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/sinks"
	"github.com/feedd/feedd/testkit/cases"
	"github.com/feedd/feedd/testkit/histories"
	"github.com/feedd/feedd/testkit/kvtest"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// Destination is an empty place for a copy.
type Destination struct {
	Config sinks.Config
	Rows   func(*change.Schema) cases.Bag
	// Set gives the row with an ID a value in its column v, or removes it for "".
	Set  func(id int, v string)
	Drop func()
}

// InStore returns a target in a store.
func InStore(t *testing.T, store kvtest.Store, target string) (d Destination) {
	require.NoError(t, yaml.Unmarshal([]byte("{"+store.Settings(target)+"}"), &d.Config))
	d.Rows = func(schema *change.Schema) cases.Bag {
		rows, err := store.Rows(target)
		require.NoError(t, err)
		return cases.BagOf(t, schema, rows)
	}
	d.Set = func(id int, v string) {
		var row []byte
		if v != "" {
			row = fmt.Appendf(nil, `{"id":%d,"v":%q}`, id, v)
		}
		require.NoError(t, store.Set(target, id, row))
	}
	d.Drop = func() { require.NoError(t, store.Drop(target)) }
	return d
}

// inDatabase returns the table t in a database.
func inDatabase(t *testing.T, url string, db *sql.DB) Destination {
	exec := func(statement string, args ...any) {
		_, err := db.Exec(statement, args...)
		require.NoError(t, err)
	}
	return Destination{
		Config: sinks.Config{Type: "sql", URL: url},
		Rows:   func(schema *change.Schema) cases.Bag { return Copy(t, db, "t", schema) },
		Set: func(id int, v string) {
			exec("CREATE TABLE IF NOT EXISTS t (id integer PRIMARY KEY, v text)")
			if exec("DELETE FROM t WHERE id = $1", id); v != "" {
				exec("INSERT INTO t (id, v) VALUES ($1, $2)", id, v)
			}
		},
		Drop: func() { exec("DROP TABLE t") },
	}
}

// Keeper is a sink that keeps a copy of a table with the columns id and v.
type Keeper struct {
	*Bench
	Destination Destination
	Table       *tw.Writer
}

// NewKeeper returns one whose table has no commit.
func NewKeeper(t *testing.T, d Destination) *Keeper {
	return &Keeper{New(t, d.Config), d, tw.New(t, tw.Options{Columns: "id int key, v string"})}
}

// Try runs the sink up to the table's head.
func (k *Keeper) Try() error { return k.Run(Version(k.t, k.Table)) }

// Sync runs the sink, and requires that the copy is the table's, by its own reading and by a check.
func (k *Keeper) Sync() {
	k.t.Helper()
	version := Version(k.t, k.Table)
	k.RunThroughCrashes(version)
	want, schema := k.Rows(version)
	require.Equal(k.t, want, k.Destination.Rows(schema))
	require.Empty(k.t, k.Compare(version, false))
}

// Reset asks for one, as "feedd checkpoint reset" does.
func (b *Bench) Reset() {
	require.NoError(b.t, journal.Reset(b.t.Context(), b.Store, sinks.CheckpointKey(TableName, b.Config.Name)))
}

// Numbered returns the rows with the IDs from 0 up to a count.
func Numbered(count int, v string) (rows []tw.Row) {
	for id := range count {
		rows = append(rows, tw.Row{"id": id, "v": v})
	}
	return rows
}

// Keyed runs the tests that every keyed destination must pass.
func Keyed(t *testing.T, open func(*testing.T) Destination) {
	for name, test := range map[string]func(*testing.T, *Keeper){
		"a history":              followsAHistory,
		"check and repair":       checksAndRepairs,
		"a check beside a step":  checksBesideAStep,
		"repeated and null keys": stopsAtABadKey,
		"a repeat in a big step": recoversFromALateRepeat,
		"data of its own":        leavesOthersDataAlone,
		"another sink":           keepsOutAnotherSink,
		"a replaced table":       resetsToANewTable,
	} {
		t.Run(name, func(t *testing.T) { test(t, NewKeeper(t, open(t))) })
	}
}

func followsAHistory(t *testing.T, k *Keeper) {
	h := histories.New(t, histories.Options{Seed: 3, Keyed: true})
	k.Table, k.Store = h.Writer, Crashing(k.Store, 2)
	for round := range 10 {
		if h.Act(); round%3 == 2 {
			h.Evolve()
			h.Act()
		}
		if ids := h.Snapshots(); round == 9 {
			h.SetHead(ids[len(ids)/2])
		}
		k.Config.EveryCommit = round%4 == 1
		version := Version(t, h.Writer)
		k.RunThroughCrashes(version)
		// After a rollback, a reader keeps its schema.
		schema, _ := version.SchemaByID(k.Checkpoint().SchemaID)
		require.Equal(t, h.Expected(h.Head(), schema), k.Destination.Rows(schema), "round %d", round)
		require.Empty(t, k.Compare(version, false), "round %d", round)
	}
}

func checksAndRepairs(t *testing.T, k *Keeper) {
	k.Table.Append(Numbered(20, "a")...)
	k.Sync()
	k.Destination.Set(3, "edited")
	k.Destination.Set(4, "")
	k.Destination.Set(77, "extra")
	// The table has moved on, and the copy is compared with where it is.
	k.Table.Commit(tw.Upsert(tw.Row{"id": 5, "v": "b"}))
	version := Version(t, k.Table)
	for _, repair := range []bool{false, true} {
		found := map[string]sinks.Difference{}
		for _, d := range k.Compare(version, repair) {
			require.NotContains(t, found, d.Kind)
			found[d.Kind] = d
		}
		require.Len(t, found, 3)
		assert.Contains(t, found["changed"].Key, "3")
		assert.Contains(t, string(found["changed"].Have), `"edited"`)
		assert.Contains(t, string(found["changed"].Want), `"a"`)
		assert.Contains(t, found["missing"].Key, "4")
		assert.Contains(t, found["extra"].Key, "77")
	}
	require.Empty(t, k.Compare(version, false))
	k.Sync()
	k.Destination.Drop()
	k.Sync()
}

func checksBesideAStep(t *testing.T, k *Keeper) {
	k.Table.Append(Numbered(1100, "a")...)
	k.Sync()
	k.Destination.Set(700, "edited")
	k.Table.Commit(tw.Upsert(Numbered(600, "b")...))
	version, moved := Version(t, k.Table), false
	result, err := sinks.Compare(t.Context(), k.Job(version), sinks.Comparison{Progress: func(sinks.Result) {
		if !moved {
			moved = true
			require.NoError(t, k.Run(version))
		}
	}})
	require.NoError(t, err)
	require.True(t, moved)
	assert.Equal(t, [2]int64{1, 1}, [2]int64{result.Changed, result.Differing()})
}

func stopsAtABadKey(t *testing.T, k *Keeper) {
	k.Table = tw.New(t, tw.Options{Columns: "id int, v string"})
	k.Config.Key = []string{"id"}
	for _, c := range []struct {
		rows  []tw.Row
		cause string
	}{
		{[]tw.Row{{"id": 7, "v": "a"}, {"id": 7, "v": "b"}}, "(id) = (7)"}, // in the first fill
		{[]tw.Row{{"id": 8, "v": "a"}, {"id": 8, "v": "b"}}, "(id) = (8)"},
		{[]tw.Row{{"id": 0, "v": "good"}}, "(id) = (0)"}, // the very row that an earlier step had
		{[]tw.Row{{"v": "a"}}, `column "id" is null`},
	} {
		good := k.Table.Commit(tw.Truncate(), tw.Append(Numbered(1, "good")...))
		if len(k.Table.Snapshots()) > 1 {
			k.Sync()
		}
		k.Table.Append(c.rows...)
		err := k.Try()
		require.ErrorContains(t, err, c.cause)
		assert.Equal(t, change.Unsupported, change.ReasonOf(err))
		k.Table.SetHead(good)
		k.Sync()
	}
}

// recoversFromALateRepeat takes every commit in one run, so that the sink follows the keys from step to step.
func recoversFromALateRepeat(t *testing.T, k *Keeper) {
	k.Config.EveryCommit = true
	k.Table.Append(Numbered(2, "a")...)
	k.Sync()
	k.Table.Append(tw.Row{"id": -1, "v": "a"})
	k.Table.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 0, 1)))
	k.Table.Append(append(Numbered(8300, "b"), tw.Row{"id": -1, "v": "again"})...)
	require.ErrorContains(t, k.Try(), "(id) = (-1)")
	k.Table.Commit(tw.Truncate(), tw.Append(Numbered(3, "b")...))
	if err := k.Try(); err != nil {
		require.ErrorContains(t, err, "`feedd checkpoint reset db.t --kind sink --name s`")
		k.Reset()
	}
	k.Sync()
}

func leavesOthersDataAlone(t *testing.T, k *Keeper) {
	k.Table.Append(Numbered(3, "a")...)
	k.Destination.Set(9, "theirs")
	for range 2 {
		require.ErrorContains(t, k.Try(), "`feedd checkpoint reset db.t --kind sink --name s`")
	}
	require.Len(t, k.Destination.Rows(k.Table.Schema()), 1)
	k.Reset()
	k.Sync()
}

func keepsOutAnotherSink(t *testing.T, k *Keeper) {
	k.Sync() // a table without a commit has an empty copy
	k.Table.Append(Numbered(3, "a")...)
	k.Sync()
	k.Config.Name = "second"
	assert.ErrorContains(t, k.Try(), `the copy that sink "s" keeps`)
}

func resetsToANewTable(t *testing.T, k *Keeper) {
	k.Table.Append(Numbered(5, "a")...)
	k.Sync()
	k.Table.Recreate(tw.Options{Columns: "v string, id long key, more date"})
	k.Table.Append(tw.Row{"id": 2, "v": "new"}, tw.Row{"id": 6, "more": "2026-03-04"})
	assert.Equal(t, change.TableReplaced, change.ReasonOf(k.Try()))
	k.Options.ResetOnLostHistory = true
	k.Sync()
}
