package subscription

import (
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/rowcopy"
	"github.com/feedd/feedd/internal/encoding/values"
	"github.com/feedd/feedd/internal/wire/subject"
)

// A shard's feed is the table's, less the rows of other shards. Its cursors count only its own events, so a reader
// that resumes within a step reads that step from its start. They are marked, so that they are good for no other feed.

// MaxShards is the most that a subscription can have. A shard's number then fits a byte.
const MaxShards = 256

func (s Subscription) shard() change.Shard { return change.Shard{Number: s.Shard, Of: s.Shards} }

// marked turns a cursor of the table into one of the shard, and back.
func marked(cursor change.Cursor, shard change.Shard) change.Cursor {
	if shard.Of > 0 {
		cursor.View ^= xxh3.HashString(fmt.Sprintf("shard %d of %d", shard.Number, shard.Of))
	}
	return cursor
}

// ShardFilter makes a shard's events of the table's. It is for one goroutine.
type ShardFilter struct {
	reader *Reader
	// resume is the place to go on from, until the first step has begun. held is the schema there, or nil.
	resume change.Cursor
	held   *change.Schema

	source, step *change.Step
	router       *subject.Router
	routing      string
	// index counts the step's events so far, of which the reader has had the first skip.
	index, skip   int64
	counts        change.Counts
	before, after *rowcopy.Builder
}

// Filter returns the filter of a reader that has a shard. Schema is the table's at the reader's cursor, or nil if that is not known.
func (r *Reader) Filter(schema *change.Schema) *ShardFilter {
	if !r.Cursor.Done {
		schema = nil
	}
	return &ShardFilter{reader: r, resume: r.Cursor, held: schema}
}

// Start returns where to read the table from, and the steps that are pending there.
func (f *ShardFilter) Start() (from change.Cursor, pending []change.Cursor) {
	if from = marked(f.resume, f.reader.shard()); from.Done || from.Delivered == 0 {
		return from, f.reader.Pending
	}
	return from.Start(), slices.Concat([]change.Cursor{from.Start()}, f.reader.Pending)
}

// Started returns the shard's cursor, given the one at which the table's reader has opened.
func (f *ShardFilter) Started(at change.Cursor) change.Cursor {
	if at = marked(at, f.reader.shard()); !f.resume.Done && at == f.resume.Start() {
		return f.resume
	}
	return at
}

// Take returns the shard's part of an event, if the reader lacks any. Its batch is good until the next call, and needs no release.
func (f *ShardFilter) Take(e change.Event) (_ change.Event, has bool, err error) {
	if e.Step != f.source {
		step := *e.Step
		step.Shard, step.Start = f.reader.shard(), marked(step.Start, f.reader.shard())
		f.source, f.step = e.Step, &step
	}
	if e.Index == 0 {
		if err := f.begin(); err != nil {
			return e, false, err
		}
	}
	if e.IsRows() {
		e.Batch, err = f.rows(e)
		e.Step, e.Index = f.step, f.index-int64(e.Len())
		return e, e.Len() > 0, err
	}
	if e.Op == change.OpCommit {
		f.counts.DuplicateKeys = e.Counts.DuplicateKeys
		if e.Counts = f.counts; f.index < f.skip {
			return e, false, change.Errorf(change.BadCursor, "the position of shard %d is at event %d of a step that has %d", f.reader.Shard, f.skip, f.index)
		}
	}
	e.Step, e.Index = f.step, f.index
	f.index++
	return e, f.index > f.skip, nil
}

// begin refuses a step whose rows would be deleted in other shards than they were inserted in.
func (f *ShardFilter) begin() error {
	routing, err := subject.RoutingOf(f.step, nil, f.reader.Shards, f.reader.ShardKey)
	if err != nil {
		return err
	}
	if f.held != nil && f.step.Start.Announces {
		was, _ := subject.RoutingOf(&change.Step{Schema: f.held, Key: f.step.Key}, nil, f.reader.Shards, f.reader.ShardKey)
		f.routing = was.Header(f.held)
	}
	header := routing.Header(f.step.Schema)
	if f.step.From().Valid && f.routing != "" && f.routing != header {
		return change.Errorf(change.BadCursor, "the key of table %s changes at snapshot %s, so its rows now belong to other shards", f.step.Table, f.step.To())
	}
	f.router, f.routing, f.index, f.skip, f.counts = subject.NewRouter(f.step, routing), header, 0, 0, change.Counts{}
	if !f.resume.Done && f.resume.Start() == f.step.Start {
		f.skip = f.resume.Delivered
	}
	f.resume, f.held = change.Cursor{}, nil
	f.before, f.after = rowcopy.NewBuilder(f.step.Schema.Arrow()), rowcopy.NewBuilder(f.step.Schema.Arrow())
	return nil
}

// rows makes an update that changes its shard a delete in one and an insert in the other.
func (f *ShardFilter) rows(e change.Event) (own change.Batch, _ error) {
	shards, err := f.reader.registry.placements.of(placementKey{e.Step.Start, e.Index, e.Len(), f.routing}, func() ([]placement, error) { return f.place(e.Batch) })
	if err != nil {
		return own, err
	}
	var rows []int
	for row, op := range e.Batch.Ops {
		leaves, enters := op != change.OpInsert && int(shards[row].before) == f.reader.Shard, op != change.OpDelete && int(shards[row].after) == f.reader.Shard
		switch {
		case leaves && enters:
			f.counts.Updates++
		case leaves:
			op, f.counts.Deletes = change.OpDelete, f.counts.Deletes+1
		case enters:
			op, f.counts.Inserts = change.OpInsert, f.counts.Inserts+1
		default:
			continue
		}
		if f.index++; f.index > f.skip {
			own.Ops, rows = append(own.Ops, op), append(rows, row)
		}
	}
	own.Before, own.After = gather(f.before, e.Batch.Before, rows, own.Ops, change.OpInsert), gather(f.after, e.Batch.After, rows, own.Ops, change.OpDelete)
	return own, nil
}

func gather(into *rowcopy.Builder, image arrow.RecordBatch, rows []int, ops []change.Op, absentIn change.Op) arrow.RecordBatch {
	if !slices.ContainsFunc(ops, func(op change.Op) bool { return op != absentIn }) {
		return nil
	}
	for i, row := range rows {
		if ops[i] == absentIn {
			into.AddNulls(1)
		} else {
			into.Add(image, row, row+1)
		}
	}
	return into.Take()
}

func (f *ShardFilter) place(batch change.Batch) (_ []placement, err error) {
	shards := make([]placement, batch.Len())
	shardOf := func(image arrow.RecordBatch, row int) (shard uint8) {
		if image != nil && err == nil {
			var hash uint64
			hash, err = f.router.Hash(image, row)
			shard = uint8(hash % uint64(f.reader.Shards))
		}
		return shard
	}
	for row := range shards {
		before, after := values.Images(batch, row)
		shards[row] = placement{shardOf(before, row), shardOf(after, row)}
	}
	return shards, err
}

// placement is the shards of a row's two images.
type placement struct{ before, after uint8 }

type placementKey struct {
	step    change.Cursor
	index   int64
	rows    int
	routing string
}

// placements remembers the latest batches', so that the shards which share a diff hash its keys once.
type placements struct {
	mu     sync.Mutex
	byKey  map[placementKey]func() ([]placement, error)
	latest [256]placementKey
	next   int
}

func (p *placements) of(key placementKey, place func() ([]placement, error)) ([]placement, error) {
	p.mu.Lock()
	once := p.byKey[key]
	if once == nil {
		if p.byKey == nil {
			p.byKey = map[placementKey]func() ([]placement, error){}
		}
		delete(p.byKey, p.latest[p.next])
		once = sync.OnceValues(place)
		p.byKey[key], p.latest[p.next], p.next = once, key, (p.next+1)%len(p.latest)
	}
	p.mu.Unlock()
	return once()
}
