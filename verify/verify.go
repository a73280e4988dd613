// Package verify checks a feed against full scans of its table.
//
// After each step, the rows that a consumer holds must be those of a plain scan
// of the step's snapshot. The scan shares the readers of metadata and files with
// the differ, and nothing else: it prunes nothing, and applies every delete anew.
// It spares itself only the data files that the scan before read with the same rows deleted.
//
// Bags of rows are compared as sums of 128-bit hashes, so memory does not grow
// with the table. Only a step that fails is read again, to find the rows at fault.
package verify

import (
	"cmp"
	"context"
	"iter"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

const (
	defaultMemory      = 128 << 20
	manifestCacheBytes = 16 << 20
)

// Events is a feed, or one step of it.
type Events = iter.Seq2[change.Event, error]

// Job says what to verify. The feed must not filter its rows.
type Job struct {
	History table.History
	Events  Events
	// Replay yields a step once more, from its start.
	Replay func(*change.Step) Events
	// End, if valid, is the snapshot at which the last step must end.
	End change.SnapshotRef
	// Memory bounds the keys of equality deletes that are held at once. Threads is how many files are read at once.
	Memory  int64
	Threads int
	// Verified, if set, is told of each step that holds. Scanned, if set, is told of rows as they are read, from any goroutine.
	Verified func(Result)
	Scanned  func(rows int64)
}

// Result describes a step that holds.
type Result struct {
	Step   *change.Step
	Counts change.Counts
	// Rows is how many the table has after the step.
	Rows int64
}

// verifier follows one feed.
type verifier struct {
	Job
	scanner scanner
	// held is what a consumer has: the rows after the last step, and the changes of the current one so far.
	held       *digest
	last, step *change.Step
	counts     change.Counts
}

// Run verifies each step, and stops at the first that fails with a [*Mismatch].
func Run(ctx context.Context, job Job) error {
	v := &verifier{Job: job, scanner: scanner{
		manifests: table.NewManifests(manifestCacheBytes), scanned: job.Scanned,
		maxKeys: int(cmp.Or(job.Memory, defaultMemory) / bytesPerKey), threads: cmp.Or(job.Threads, runtime.GOMAXPROCS(0)),
	}}
	for event, err := range job.Events {
		if err == nil && v.step == nil {
			err = v.begin(ctx, event)
		}
		if err == nil {
			err = v.apply(ctx, event)
		}
		if err != nil {
			return err
		}
	}
	switch {
	case v.step != nil:
		return mismatch(v.step, "it has no commit event")
	case v.last != nil && job.End.Valid && !v.last.To().Same(job.End):
		return mismatch(v.last, "the feed ends with it, and not at snapshot %s", job.End)
	default:
		return nil
	}
}

func (v *verifier) begin(ctx context.Context, first change.Event) error {
	step := first.Step
	v.step, v.counts = step, change.Counts{}
	switch {
	case first.Index > 0:
		return change.Errorf(change.InvalidArgument, "the cursor is in the middle of a step: start from a snapshot, or from the cursor of a commit event")
	case v.last == nil:
	case first.Op == change.OpTruncate:
		v.held, v.last = new(digest), nil
		return nil
	case !v.last.To().Same(step.From()):
		return mismatch(step, "it does not start at snapshot %s, where the step before it ends", v.last.To())
	case v.last.Schema == step.Schema:
		return nil
	}
	v.held = new(digest)
	return v.scanHeld(ctx, v.held)
}

// scanHeld finds the rows that a consumer has before the current step, in that step's schema.
func (v *verifier) scanHeld(ctx context.Context, into bag) error {
	schema := v.step.Schema
	if v.last != nil {
		schema = &change.Schema{Fields: hideNewFields(schema.Fields, v.last.Schema)}
	}
	_, err := v.scan(ctx, v.step.From(), schema, into, 1)
	return err
}

// hideNewFields renumbers the fields that a consumer never got, so that no file has them and they take their defaults.
func hideNewFields(fields []change.Field, held *change.Schema) []change.Field {
	const unusedIDs = 1 << 30
	fields = slices.Clone(fields)
	for i := range fields {
		if _, known := held.Column(fields[i].ID); known {
			fields[i].Type.Fields = hideNewFields(fields[i].Type.Fields, held)
		} else {
			fields[i].ID += unusedIDs
		}
	}
	return fields
}

func (v *verifier) scan(ctx context.Context, ref change.SnapshotRef, schema *change.Schema, into bag, sign int64) (sum, error) {
	if !ref.Valid {
		return sum{}, nil
	}
	snapshot, err := v.History.Snapshot(ctx, ref)
	if err != nil {
		return sum{}, err
	}
	if snapshot == nil {
		return sum{}, change.Errorf(change.LostHistory, "snapshot %s has expired, so it cannot be scanned: verify from a later one", ref)
	}
	return v.scanner.scan(ctx, snapshot, schema, into, sign)
}

func (v *verifier) apply(ctx context.Context, event change.Event) error {
	if event.IsRows() {
		return applyBatch(event, v.held, &v.counts)
	}
	if event.Op != change.OpCommit {
		return nil
	}
	scanned, err := v.scan(ctx, v.step.To(), v.step.Schema, nil, 1)
	if err != nil {
		return err
	}
	if scanned != v.held.sum() {
		return v.explain(ctx, scanned.rows)
	}
	if v.counts.DuplicateKeys = event.Counts.DuplicateKeys; v.counts != event.Counts {
		return mismatch(v.step, "its commit event counts %+v, but its rows are %+v", event.Counts, v.counts)
	}
	if v.Verified != nil {
		v.Verified(Result{Step: v.step, Counts: v.counts, Rows: scanned.rows})
	}
	v.last, v.step = v.step, nil
	return nil
}

func applyBatch(event change.Event, into bag, counts *change.Counts) error {
	speller := newSpeller(event.Step.Schema.Fields)
	add := func(image arrow.RecordBatch, row int, count int64) error {
		text, err := speller.row(image.Columns(), row)
		into.add(text, count)
		return err
	}
	for row, op := range event.Batch.Ops {
		var err error
		switch op {
		case change.OpInsert:
			counts.Inserts, err = counts.Inserts+1, add(event.Batch.After, row, 1)
		case change.OpUpdate:
			counts.Updates, err = counts.Updates+1, cmp.Or(add(event.Batch.Before, row, -1), add(event.Batch.After, row, 1))
		default:
			counts.Deletes, err = counts.Deletes+1, add(event.Batch.Before, row, -1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
