// Package share lets the readers that are at the same step of a table share one diff.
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
	grafted      string
}

// KeyOf returns a step's key.
func KeyOf(s *plan.Step) Key {
	return Key{
		table: s.Start.Table, view: s.Start.View, kind: s.Kind, from: s.Start.From, to: s.Start.To,
		lists: [2]string{listOf(s.From), listOf(s.To)}, commitMillis: s.Start.CommitMillis, mapping: mappingOf(cmp.Or(s.To, s.From)),
		schemaID: s.Start.SchemaID, withheld: s.Shape.Withheld, grafted: s.Shape.Grafted(),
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

	// mu guards every execution and tap too.
	mu sync.Mutex
	// shared says that the feed has several readers, so rows are worth keeping after one has had them.
	shared    bool
	byKey     map[Key][]*execution
	lingering []*execution
}

// New returns the diffs of a table that has one reader or none.
func New(engine *differ.Engine) *Diffs { return &Diffs{engine: engine, byKey: map[Key][]*execution{}} }

// Totals returns how many diffs were worked out, how long readers waited for them, and what they read from storage.
func (d *Diffs) Totals() (count int64, waited time.Duration, read *storage.Meter) {
	return d.count.Load(), time.Duration(d.waited.Load()), &d.meter
}

// Join returns a tap on the step's rows from the given one, on an execution that has or is about to have it, or else on a new one.
func (d *Diffs) Join(ctx context.Context, s *plan.Step, row int64) *Tap {
	key := KeyOf(s)
	d.mu.Lock()
	defer d.mu.Unlock()
	at := slices.IndexFunc(d.byKey[key], func(r *execution) bool { return r.err == nil && r.start <= row && row <= r.end })
	var r *execution
	if at >= 0 {
		r = d.byKey[key][at]
		d.lingering = slices.DeleteFunc(d.lingering, func(other *execution) bool { return other == r })
	} else {
		r = d.start(ctx, s, row)
	}
	t := &Tap{execution: r, row: row}
	r.taps = append(r.taps, t)
	return t
}

func (d *Diffs) start(ctx context.Context, s *plan.Step, row int64) *execution {
	r := &execution{diffs: d, key: KeyOf(s), start: row, end: row, front: row, changed: make(chan struct{}), exited: make(chan struct{})}
	// The execution outlives the reader that started it if others have joined.
	ctx, r.cancel = context.WithCancel(storage.WithMeter(context.WithoutCancel(ctx), &d.meter))
	d.byKey[r.key] = append(d.byKey[r.key], r)
	go r.produce(ctx, s, row)
	return r
}

// abandon is called when an execution's last tap has left. It reports whether the execution has been stopped.
func (d *Diffs) abandon(r *execution) bool {
	if !d.shared || !r.finished || r.err != nil || r.start > 0 {
		d.stop(r)
		return true
	}
	if d.lingering = append(d.lingering, r); len(d.lingering) > lingerDiffs {
		d.stop(d.lingering[0])
	}
	if r.expiry != nil {
		r.expiry.Stop()
	}
	r.expiry = time.AfterFunc(lingerTime, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if len(r.taps) == 0 {
			d.stop(r)
		}
	})
	return false
}

func (d *Diffs) stop(r *execution) {
	isIt := func(other *execution) bool { return other == r }
	d.lingering = slices.DeleteFunc(d.lingering, isIt)
	if d.byKey[r.key] = slices.DeleteFunc(d.byKey[r.key], isIt); len(d.byKey[r.key]) == 0 {
		delete(d.byKey, r.key)
	}
	if r.expiry != nil {
		r.expiry.Stop()
	}
	r.stopped = true
	r.cancel()
	r.drop(len(r.window))
}

// SetShared says whether the table has several readers.
func (d *Diffs) SetShared(shared bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.shared = shared; !shared && len(d.lingering) > 0; {
		d.stop(d.lingering[0])
	}
}
