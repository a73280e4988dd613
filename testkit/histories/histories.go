// Package histories writes seeded random Iceberg tables, and says what rows each snapshot must hold.
//
// A history mixes every kind of delete with duplicates, nulls, compaction, schema
// and partition evolution, upgrades, cherry-picks, rollbacks and roll-forwards.
// The answers come from a model that is only a list of rows for each snapshot:
// it knows nothing of files or sequence numbers.
package histories

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/testkit/cases"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// Options shape a history. The seed decides all that they leave open.
type Options struct {
	Seed uint64
	// Version is the format version, which then stays. If 0, the seed picks one and may upgrade it.
	Version int
	// Keyed makes "id" a unique identifier field. Otherwise there is no key, and rows repeat.
	Keyed bool
	// FixedSchema leaves out schema changes, and Linear leaves out rollbacks and roll-forwards.
	FixedSchema, Linear bool
	// Secret adds a column "secret", whose values start with [Secret], as one in every file's path does. It may be renamed or partitioned by, and is never dropped.
	Secret bool
	// Rows is the most that one commit adds; 0 means 8.
	Rows int
	// Clock gives the time of each commit; nil means now.
	Clock func() time.Time
}

// History is a table and its model. Tags, branches and expiry may be added through the writer, but no commits.
type History struct {
	*tw.Writer
	// SecretField is the ID of the secret column, or 0.
	SecretField int

	t       testing.TB
	options Options
	random  *rand.Rand
	version int
	// rows holds each snapshot's rows; ID 0 has none.
	rows map[int64][]row
	log  []string
}

// New creates a table without snapshots. If the test fails, its log has what was done to the table.
func New(t testing.TB, options Options) *History {
	t.Helper()
	options.Rows = cmp.Or(options.Rows, 8)
	h := &History{t: t, options: options, random: rand.New(rand.NewPCG(options.Seed, 1)), rows: map[int64][]row{}}
	h.version = cmp.Or(options.Version, pick(h, 1, 2, 2, 2, 3, 3))
	id := "id long"
	if options.Keyed {
		id += " key"
	}
	columns := id + ", part string, n int, ratio float, note string, tags list<string>, place struct<x: int, label: string>"
	folder := ""
	if options.Secret {
		columns, folder = columns+", secret string", "secret="+Secret
	}
	h.Writer = tw.New(t, tw.Options{
		Columns: columns, DataFolder: folder,
		Version: h.version, Seed: options.Seed + 1, Clock: options.Clock, RowGroupRows: pick(h, options.Rows/2+1, 0), MaxManifests: pick(h, 4, 0),
	})
	if fields := h.Schema().Fields; options.Secret {
		h.SecretField = fields[len(fields)-1].ID
	}
	h.repartition()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("history of %+v:\n%s", options, strings.Join(h.log, "\n"))
		}
	})
	return h
}

// Generate returns a history of so many actions. Odd seeds are keyed.
func Generate(t testing.TB, seed uint64, actions int) *History {
	t.Helper()
	h := New(t, Options{Seed: seed, Keyed: seed%2 == 1})
	for range actions {
		h.Act()
	}
	return h
}

// Act does one random thing to the table, which moves main's head. It may publish several metadata versions.
func (h *History) Act() {
	actions := []func(){h.append, h.append, h.update, h.update, h.delete, h.compact, h.cherryPick, h.appendAndDelete, h.overwrite}
	if h.version > 1 {
		actions = append(actions, h.upsert, h.upsert, h.deleteByEquality, h.convertDeletes, h.undoEqualityDelete,
			h.deleteInPartition, h.addFilesAgain, h.deleteNothing)
	}
	if !h.options.Linear && len(h.Snapshots()) > 1 {
		actions = append(actions, h.moveHead)
	}
	switch chance := h.random.IntN(20); {
	case len(h.current()) == 0:
		actions = []func(){h.append}
	case chance < 3 && !h.options.FixedSchema:
		h.Evolve()
	case chance == 3:
		h.repartition()
	case chance == 4 && h.options.Version == 0 && h.version < 3:
		h.version++
		h.Upgrade(h.version)
		h.note("upgrade to version %d", h.version)
	}
	pick(h, actions...)()
}

// Reseed makes what follows depend on the seed and the table alone, so that a history with an action taken out stays much the same.
func (h *History) Reseed(seed uint64) { h.random = rand.New(rand.NewPCG(seed, 1)) }

// Log returns what has been done to the table, a line for each change.
func (h *History) Log() []string { return h.log }

// ReplaceTable starts main again from no parent, with the same columns, some of the rows and some new ones.
func (h *History) ReplaceTable() {
	rows := h.current()
	rows = rows[:h.random.IntN(len(rows)+1)]
	rows = append(rows, h.newRows(rows)...)
	id := h.Replace(tw.Options{Schema: h.Schema()}, tw.Append(h.named(rows)...))
	h.rows[id] = rows
	h.note("%d: REPLACE TABLE, leaving %d rows", id, len(rows))
}

// Bookmark is [tw.Writer.Bookmark] for the table and its model.
func (h *History) Bookmark() (rewind func()) {
	version, table := h.version, h.Writer.Bookmark()
	return func() {
		h.version = version
		table()
	}
}

// Expected returns a snapshot's rows, or none for 0, as [cases.Canonical] spells the feed's JSON.
// The schema is the snapshot's own or a later one, or some of the columns of either.
func (h *History) Expected(snapshot int64, schema *change.Schema) cases.Bag {
	h.t.Helper()
	bag := cases.Bag{}
	for _, r := range h.RowsIn(snapshot, schema) {
		text, err := json.Marshal(r)
		require.NoError(h.t, err)
		bag.Add(cases.Canonical(h.t, schema, text), 1)
	}
	return bag
}

// RowsIn is like [History.Expected], and returns the rows' values by name.
func (h *History) RowsIn(snapshot int64, schema *change.Schema) (rows []tw.Row) {
	for _, r := range h.rows[snapshot] {
		rows = append(rows, r.named(schema.Fields))
	}
	return rows
}

// Diff returns the rows that a step must remove and add. A reference to no snapshot has the ID 0, as here.
func (h *History) Diff(from, to int64, schema *change.Schema) (removed, added cases.Bag) {
	h.t.Helper()
	removed, added = h.Expected(from, schema), h.Expected(to, schema)
	for text, count := range removed {
		common := min(count, added[text])
		removed.Add(text, -common)
		added.Add(text, -common)
	}
	return removed, added
}

func (h *History) current() []row { return slices.Clone(h.rows[h.Head()]) }

// commit writes the ops, and records the rows that they must lead to.
func (h *History) commit(what string, rows []row, ops ...tw.Op) {
	id := h.Commit(ops...)
	h.rows[id] = rows
	h.note("%d: %s, leaving %d rows", id, what, len(rows))
}

func (h *History) note(format string, args ...any) {
	h.log = append(h.log, fmt.Sprintf(format, args...))
}

func pick[T any](h *History, from ...T) T { return from[h.random.IntN(len(from))] }
