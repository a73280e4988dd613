// Package share lets the readers that are at the same step of a table share one diff, or one read of the files if their views differ.
//
// A reader gets whole batches while the engine can lend their memory, and otherwise small pieces of them from the spill file.
// So a stalled reader holds either memory that is counted, or very little.
package share

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table"
)

// A finished diff stays a little while, for readers that are a moment behind.
const (
	lingerTime  = 5 * time.Second
	lingerDiffs = 32
)

// lookaheadDiffs is how many diffs a table may have open before its readers stop planning steps ahead of their turn.
const lookaheadDiffs = 64

// Key is all that decides a step's rows.
type Key struct {
	table    [16]byte
	view     uint64
	kind     change.StepKind
	from, to change.SnapshotRef
	// lists tell two snapshots with one ID apart.
	lists        [2]string
	commitMillis int64
	mapping      uint64
	schemaID     int
	withheld     change.FieldSet
	extended     string
}

// KeyOf returns a step's key.
func KeyOf(s *plan.Step) Key {
	return Key{
		table: s.Start.Table, view: s.Start.View, kind: s.Kind, from: s.Start.From, to: s.Start.To,
		lists: [2]string{listOf(s.From), listOf(s.To)}, commitMillis: s.Start.CommitMillis, mapping: mappingOf(cmp.Or(s.To, s.From)),
		schemaID: s.Start.SchemaID, withheld: s.Shape.Withheld, extended: s.Shape.Extended(),
	}
}

func mappingOf(snapshot *table.Snapshot) uint64 {
	if snapshot == nil {
		return 0
	}
	return xxh3.HashString(snapshot.Table.Properties()["schema.name-mapping.default"])
}

func listOf(snapshot *table.Snapshot) string {
	if snapshot == nil {
		return ""
	}
	return snapshot.ManifestList()
}

// Diffs are one table's diffs in progress. It is safe for concurrent use.
type Diffs struct {
	engine        *differ.Engine
	meter         storage.Meter
	count, waited atomic.Int64

	// mu guards every execution and iterator too.
	mu sync.Mutex
	// views and fields count the members by their view and by what they read, and steps the keys of byKey by their snapshots.
	views     counter[uint64]
	fields    counter[int]
	steps     counter[[2]string]
	byKey     map[Key][]*execution
	lingering []*execution
}

// New returns the diffs of a table that has no reader yet.
func New(engine *differ.Engine) *Diffs {
	return &Diffs{engine: engine, views: counter[uint64]{}, fields: counter[int]{}, steps: counter[[2]string]{}, byKey: map[Key][]*execution{}}
}

// Totals returns how many diffs were worked out, how long readers waited for them, and what they read from storage.
func (d *Diffs) Totals() (count int64, waited time.Duration, read *storage.Meter) {
	return d.count.Load(), time.Duration(d.waited.Load()), &d.meter
}

// Join returns an iterator on the step's rows from the given one, on an execution that has or is about to have it, or else on a new one.
// atHead says that the reader has caught up with the table before.
func (m *Member) Join(ctx context.Context, s *plan.Step, row int64, atHead bool) *Iterator {
	d, key := m.diffs, KeyOf(s)
	d.mu.Lock()
	defer d.mu.Unlock()
	at := slices.IndexFunc(d.byKey[key], func(e *execution) bool { return e.err == nil && e.start <= row && row <= e.end })
	var e *execution
	if at >= 0 {
		e = d.byKey[key][at]
		d.lingering = slices.DeleteFunc(d.lingering, func(other *execution) bool { return other == e })
	} else {
		e = &execution{diffs: d, key: key, view: m.view, start: row, end: row, front: row, changed: make(chan struct{}), exited: make(chan struct{})}
		d.start(ctx, e, s, m.beside(key, atHead))
	}
	it := &Iterator{execution: e, row: row}
	e.iterators = append(e.iterators, it)
	return it
}

// MayLookAhead reports whether to join a step before its turn, which is free if another reader has.
func (m *Member) MayLookAhead(s *plan.Step) bool {
	d, key := m.diffs, KeyOf(s)
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.byKey)-len(d.lingering) < lookaheadDiffs || len(d.byKey[key]) > 0
}

func (d *Diffs) start(ctx context.Context, e *execution, s *plan.Step, beside []int) {
	// The execution outlives the reader that started it if others have joined.
	ctx, e.cancel = context.WithCancel(storage.WithMeter(context.WithoutCancel(ctx), &d.meter))
	if d.byKey[e.key] = append(d.byKey[e.key], e); len(d.byKey[e.key]) == 1 {
		d.steps.add(1, e.key.lists)
	}
	go e.produce(ctx, s, beside)
}

// abandon is called when an execution's last iterator has left. It reports whether the execution has been stopped.
func (d *Diffs) abandon(e *execution) bool {
	if !e.isShared() || !e.finished || e.err != nil || e.start > 0 {
		d.stop(e)
		return true
	}
	if d.lingering = append(d.lingering, e); len(d.lingering) > lingerDiffs {
		d.stop(d.lingering[0])
	}
	if e.expiry != nil {
		e.expiry.Stop()
	}
	e.expiry = time.AfterFunc(lingerTime, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if len(e.iterators) == 0 {
			d.stop(e)
		}
	})
	return false
}

func (d *Diffs) stop(e *execution) {
	if e.stopped {
		return
	}
	isIt := func(other *execution) bool { return other == e }
	d.lingering = slices.DeleteFunc(d.lingering, isIt)
	if d.byKey[e.key] = slices.DeleteFunc(d.byKey[e.key], isIt); len(d.byKey[e.key]) == 0 {
		delete(d.byKey, e.key)
		d.steps.add(-1, e.key.lists)
	}
	for _, timer := range []*time.Timer{e.expiry, e.stall} {
		if timer != nil {
			timer.Stop()
		}
	}
	e.stopped = true
	e.cancel()
	e.drop(len(e.window))
}
