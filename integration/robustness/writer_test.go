//go:build servers

package robustness

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/testkit/cases"
	"github.com/feedd/feedd/testkit/histories"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const maxPayload = 128 << 10

// watched is a table that changes at random, with its rows at every snapshot and a consumer on each transport.
type watched struct {
	*tw.Writer
	name, stream string
	act          func()
	rowsAt       func(snapshot int64) cases.Bag
	rowOf        func(image []byte) Row
	snapshots    map[int64]Content
	rollbacks    int
	nats, grpc   *recorder
}

// newTables returns two tables from the model of random histories, and one whose commits strain NATS.
func newTables(t *testing.T, seed uint64) []*watched {
	modelled := func(name, stream string, options histories.Options) *watched {
		h := histories.New(t, options)
		return &watched{Writer: h.Writer, name: name, stream: stream, act: h.Act, rowsAt: func(id int64) cases.Bag { return h.Expected(id, h.Schema()) }}
	}
	s := newStrainer(t, seed)
	tables := []*watched{
		modelled("db.keyed", "{}", histories.Options{Seed: 3 * seed, Version: 2, Keyed: true, FixedSchema: true}),
		modelled("db.batched", "{batch_rows: 3}", histories.Options{Seed: 3*seed + 1, Version: 3, FixedSchema: true}),
		{Writer: s.Writer, name: "db.routed", stream: "{route_columns: [region], shards: 3}", act: s.act, rowsAt: s.rowsAt},
	}
	for _, w := range tables {
		schema := w.Schema()
		w.snapshots, w.rowOf = map[int64]Content{}, func(image []byte) Row {
			if image == nil {
				return 0
			}
			return Row(xxh3.HashString(cases.Canonical(t, schema, image)))
		}
		w.change()
	}
	return tables
}

// change acts once, and reports whether that made a new head.
func (w *watched) change() (committed bool) {
	w.act()
	_, known := w.snapshots[w.Head()]
	if known {
		w.rollbacks++
	}
	for _, id := range slices.Backward(w.Snapshots()) {
		if _, known := w.snapshots[id]; known {
			break
		}
		var content Content
		for text, count := range w.rowsAt(id) {
			content.Add(Row(xxh3.HashString(text)), count)
		}
		w.snapshots[id] = content
	}
	return !known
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
	t      *testing.T
	random *rand.Rand
	// before is the snapshot to go back to after a heavy commit, which keeps the table small.
	before int64
}

func newStrainer(t *testing.T, seed uint64) *strainer {
	return &strainer{Writer: tw.New(t, tw.Options{Columns: "id long key, region string, amount long, note string", Seed: 3*seed + 3}), t: t, random: rand.New(rand.NewPCG(seed, 2))}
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

func (s *strainer) rowsAt(snapshot int64) cases.Bag {
	bag := cases.Bag{}
	for _, row := range s.RowsAt(snapshot) {
		image, err := json.Marshal(row)
		require.NoError(s.t, err)
		bag.Add(cases.Canonical(s.t, s.Schema(), image), 1)
	}
	return bag
}
