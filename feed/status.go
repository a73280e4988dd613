package feed

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
)

// Status is what a feed has done since it was made, and where its open readers are.
type Status struct {
	Readers []ReaderStatus
	// Rows counts the row changes delivered, once for each reader that got them.
	Rows change.Counts
	// Diffs counts the diffs worked out, however many readers shared each, and DiffTime the time that readers waited for them.
	Diffs    int64
	DiffTime time.Duration
	// Requests and BytesRead count the diffs' reads from storage.
	Requests, BytesRead int64
	// Faults counts the errors that readers met, retried or not.
	Faults int64
	// Failures are the steps that a reader has lately stopped at, for a fault in the table's files, and that none has got through since.
	Failures []Failure
}

// Failure is the last error at one step. It outlasts its reader, which may be a subscriber that has gone.
type Failure struct {
	Reader string
	Err    error
	Time   time.Time
}

// failureShownFor gives an alert the time to fire.
const failureShownFor = 15 * time.Minute

// ReaderStatus is where one reader is.
type ReaderStatus struct {
	Label, Branch string
	Opened        time.Time
	Cursor        change.Cursor
	Rows          change.Counts
	// Step is the step in progress. Its Start is zero between steps.
	Step StepProgress
	// Retrying is the error that the reader is waiting out, if any.
	Retrying error
}

// StepProgress says how far a step has come.
type StepProgress struct {
	Start    change.Cursor
	Estimate differ.Estimate
	// The reader had Resumed of the step's rows when it Began on it here, and has had Rows since.
	Began         time.Time
	Resumed, Rows int64
}

// Remaining guesses the time that the step still needs. It returns false while there is nothing to go by.
func (p StepProgress) Remaining(now time.Time) (time.Duration, bool) {
	left := p.Estimate.Rows - p.Resumed - p.Rows
	if p.Rows == 0 || left < 0 {
		return 0, false
	}
	return time.Duration(float64(now.Sub(p.Began)) * float64(left) / float64(p.Rows)), true
}

type totals struct {
	inserts, updates, deletes, faults atomic.Int64
}

// Status returns the feed's figures, with its readers from the oldest on.
func (f *Feed) Status() Status {
	t := &f.totals
	diffs, diffTime, read := f.diffs.Totals()
	status := Status{
		Rows:  change.Counts{Inserts: t.inserts.Load(), Updates: t.updates.Load(), Deletes: t.deletes.Load()},
		Diffs: diffs, DiffTime: diffTime, Faults: t.faults.Load(),
		Requests: read.Requests.Load(), BytesRead: read.Bytes.Load(),
	}
	f.mu.Lock()
	readers := slices.Collect(maps.Keys(f.readers))
	maps.DeleteFunc(f.failures, func(_ [2]change.SnapshotRef, failure Failure) bool { return time.Since(failure.Time) > failureShownFor })
	status.Failures = slices.SortedFunc(maps.Values(f.failures), func(a, b Failure) int { return a.Time.Compare(b.Time) })
	f.mu.Unlock()
	for _, r := range readers {
		if !r.options.Unlisted {
			status.Readers = append(status.Readers, r.Status())
		}
	}
	slices.SortFunc(status.Readers, func(a, b ReaderStatus) int { return cmp.Or(a.Opened.Compare(b.Opened), cmp.Compare(a.Label, b.Label)) })
	return status
}

// Status returns where the reader is. Any goroutine may call it.
func (r *Reader) Status() ReaderStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

func (f *Feed) register(r *Reader) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.readers[r] = struct{}{}
}

func (f *Feed) unregister(r *Reader) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.readers, r)
}

// noteOutcome records how a reader's try at a step ended: in a failure, or else in the zero value.
func (f *Feed) noteOutcome(step change.Cursor, failure Failure) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if ends := [2]change.SnapshotRef{step.From, step.To}; failure.Err == nil {
		delete(f.failures, ends)
	} else {
		f.failures[ends] = failure
	}
}

func (r *Reader) update(edit func(*ReaderStatus)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(&r.status)
}

// noteEvent adds an event that the reader has moved past to its status, and to the feed's.
func (r *Reader) noteEvent(event change.Event) {
	var byOp [change.OpDelete + 1]int64
	for _, op := range event.Batch.Ops {
		byOp[op]++
	}
	if totals := &r.feed.totals; !r.options.Unlisted {
		totals.inserts.Add(byOp[change.OpInsert])
		totals.updates.Add(byOp[change.OpUpdate])
		totals.deletes.Add(byOp[change.OpDelete])
	}
	if event.Op == change.OpCommit {
		r.feed.noteOutcome(event.Step.Start, Failure{})
	}
	r.update(func(status *ReaderStatus) {
		status.Cursor, status.Retrying = r.journal.At, nil
		status.Rows.Inserts += byOp[change.OpInsert]
		status.Rows.Updates += byOp[change.OpUpdate]
		status.Rows.Deletes += byOp[change.OpDelete]
		if status.Step.Rows += int64(event.Batch.Len()); status.Cursor.Done {
			status.Step = StepProgress{}
			r.resolver.steps++
		}
	})
}
