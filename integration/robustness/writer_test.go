//go:build servers

package robustness

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/integration/guarantees"
	"github.com/feedd/feedd/testkit/histories"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const maxPayload = 128 << 10

// watched is a table that changes at random, with its rows at every snapshot and its readers.
type watched struct {
	*tw.Writer
	name, stream string
	act          func()
	rows         func(snapshot int64) []tw.Row
	// snapshots has those that were there before the last change.
	snapshots map[int64]bool
	rollbacks int
	// window says that its stream is smaller than a large step, so that nobody can read it all later.
	window bool
	// readers has every consumer and sink by name, and nats is the one that reads the stream as it grows.
	readers map[string]*recorder
	nats    *recorder
}

// newTables returns two tables from the model of random histories, and two whose commits strain NATS.
func newTables(t *testing.T, seed uint64) []*watched {
	modelled := func(name, stream string, options histories.Options) *watched {
		h := histories.New(t, options)
		return &watched{Writer: h.Writer, name: name, stream: stream, act: h.Act, rows: func(id int64) []tw.Row { return h.RowsIn(id, h.Schema()) }}
	}
	s, large := newStrainer(t, 4*seed+3), newStrainer(t, 4*seed+4)
	tables := []*watched{
		modelled("db.keyed", "{}", histories.Options{Seed: 4 * seed, Version: 2, Keyed: true, FixedSchema: true}),
		modelled("db.batched", "{batch_rows: 3}", histories.Options{Seed: 4*seed + 1, Version: 3, FixedSchema: true}),
		{Writer: s.Writer, name: "db.routed", stream: "{route_columns: [region], shards: 3}", act: s.act, rows: s.RowsAt},
		{Writer: large.Writer, name: "db.window", stream: "{max_messages: 300}", act: large.act, rows: large.RowsAt, window: true},
	}
	for _, w := range tables {
		w.snapshots, w.readers = map[int64]bool{}, map[string]*recorder{}
		w.change()
	}
	return tables
}

// change acts once, and reports whether that made a new head.
func (w *watched) change() (committed bool) {
	w.act()
	known := w.snapshots[w.Head()]
	if known {
		w.rollbacks++
	}
	for _, id := range w.Snapshots() {
		w.snapshots[id] = true
	}
	return !known
}

func (w *watched) rowsAt(snapshot int64, schema *change.Schema) []guarantees.Bag {
	return []guarantees.Bag{guarantees.BagOf(schema, w.rows(snapshot))}
}

// finish ends at a snapshot that is new, so that a consumer which has it has everything.
func (w *watched) finish() {
	for committed := false; !committed; {
		committed = w.change()
	}
}

// strainer commits more rows than an atomic batch holds, rows above max_payload, and updates that change their route.
type strainer struct {
	*tw.Writer
	random *rand.Rand
	// before is the snapshot to go back to after a heavy commit, which keeps the table small.
	before int64
}

func newStrainer(t *testing.T, seed uint64) *strainer {
	return &strainer{Writer: tw.New(t, tw.Options{Columns: "id long key, region string, amount long, note string", Seed: seed}), random: rand.New(rand.NewPCG(seed, 2))}
}

func (s *strainer) act() {
	const keys = 40
	some, mode := tw.Where("id", s.random.IntN(keys), s.random.IntN(keys)), tw.Mode(s.random.IntN(2))
	switch choice := s.random.IntN(10); {
	case s.Head() == 0:
		s.Append(s.rows(0, keys)...)
	case s.before != 0:
		s.SetHead(s.before)
		s.before = 0
	case choice < 2:
		s.before = s.Head()
		s.Append(s.rows(keys, 1000+s.random.IntN(300))...)
	case choice < 5:
		s.before = s.Head()
		s.Commit(tw.Update(mode, some, tw.Row{"region": s.region(), "note": strings.Repeat(fmt.Sprint(s.random.IntN(10)), 2*maxPayload)}))
	case choice < 6:
		s.Commit(tw.Compact())
	default:
		s.Commit(tw.Upsert(s.rows(s.random.IntN(keys-8), 8)...))
	}
}

func (s *strainer) rows(from, count int) (rows []tw.Row) {
	for id := from; id < from+count; id++ {
		rows = append(rows, tw.Row{"id": id, "region": s.region(), "amount": s.random.IntN(1000)})
	}
	return rows
}

func (s *strainer) region() any { return []any{"eu", "us", "asia pacific", nil}[s.random.IntN(4)] }
