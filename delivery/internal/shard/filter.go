// Package shard makes one shard's feed of a table's.
//
// A shard's feed is the table's, less the rows of other shards. Its cursors count only its own events, so a reader
// that resumes within a step reads that step from its start. They are marked, so that they are good for no other feed.
package shard

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/rowcopy"
	"github.com/feedd/feedd/internal/wire/subject"
)

// Mark turns a cursor of the table into one of the shard, and back.
func Mark(cursor change.Cursor, shard change.Shard) change.Cursor {
	if shard.Of > 0 {
		cursor.View ^= xxh3.HashString(fmt.Sprintf("shard %d of %d", shard.Number, shard.Of))
	}
	return cursor
}

// Filter makes a shard's events of the table's. It is for one goroutine.
type Filter struct {
	shard change.Shard
	key   []int
	cache *Cache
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

// NewFilter returns the filter of a reader at a cursor of the shard. Key divides the rows of steps that have no key of
// their own. Schema is the table's at the cursor, or nil if that is not known.
func NewFilter(shard change.Shard, key []int, at change.Cursor, schema *change.Schema, cache *Cache) *Filter {
	if !at.Done {
		schema = nil
	}
	return &Filter{shard: shard, key: key, cache: cache, resume: at, held: schema}
}

// Start returns where to read the table from, and the steps that are pending there, given those that are at the shard's cursor.
func (f *Filter) Start(pending []change.Cursor) (change.Cursor, []change.Cursor) {
	from := Mark(f.resume, f.shard)
	if from.Done || from.Delivered == 0 {
		return from, pending
	}
	return from.Start(), slices.Concat([]change.Cursor{from.Start()}, pending)
}

// Started returns the shard's cursor, given the one at which the table's reader has opened.
func (f *Filter) Started(at change.Cursor) change.Cursor {
	if at = Mark(at, f.shard); !f.resume.Done && at == f.resume.Start() {
		return f.resume
	}
	return at
}

// Take returns the shard's part of an event, if the reader lacks any. Its batch is good until the next call, and needs no release.
func (f *Filter) Take(e change.Event) (_ change.Event, has bool, err error) {
	if e.Step != f.source {
		step := *e.Step
		step.Shard, step.Start = f.shard, Mark(step.Start, f.shard)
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
		e.Counts = f.counts
		if f.index < f.skip {
			return e, false, change.Errorf(change.BadCursor, "the position of shard %d is at event %d of a step that has %d", f.shard.Number, f.skip, f.index)
		}
	}
	e.Step, e.Index = f.step, f.index
	f.index++
	return e, f.index > f.skip, nil
}

// begin refuses a step whose rows would be deleted in other shards than they were inserted in.
func (f *Filter) begin() error {
	routing, err := subject.RoutingOf(f.step, nil, f.shard.Of, f.key)
	if err != nil {
		return err
	}
	if f.held != nil && f.step.Start.Announces {
		was, _ := subject.RoutingOf(&change.Step{Schema: f.held, Key: f.step.Key}, nil, f.shard.Of, f.key)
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
func (f *Filter) rows(e change.Event) (own change.Batch, _ error) {
	shards, err := f.cache.of(placementKey{e.Step.Start, e.Index, e.Len(), f.routing}, func() ([]placement, error) { return f.place(e.Batch) })
	if err != nil {
		return own, err
	}
	var rows []int
	for row, op := range e.Batch.Ops {
		leaves, enters := op != change.OpInsert && int(shards[row].before) == f.shard.Number, op != change.OpDelete && int(shards[row].after) == f.shard.Number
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
