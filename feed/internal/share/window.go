package share

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
)

const (
	// windowBytes is how far a reader may fall behind the fastest before it needs a diff of its own.
	windowBytes = 32 << 20
	// A window that has had no new batch for stallTime moves to the spill file.
	stallTime = 5 * time.Second
)

// piece is one batch of a window: in memory that the engine has lent, or else in the spill file.
type piece struct {
	rows, bytes int64
	batch       change.Batch
	spilled     *differ.Spilled
	// uncounted says that there was room in neither. No such piece is made ahead of the fastest reader, or kept behind it.
	uncounted bool
}

// keep takes over a batch.
func keep(engine *differ.Engine, batch change.Batch) *piece {
	p := &piece{rows: int64(batch.Len()), bytes: differ.SizeOf(batch), batch: batch}
	if engine.OneReader() {
		return p
	}
	if repay, ok := engine.Hold(p.bytes); ok {
		p.batch = onRelease(batch, repay)
	} else if spilled, err := engine.Spill(batch); err == nil {
		p.moveTo(spilled)
	} else {
		p.uncounted = true
	}
	return p
}

func (p *piece) moveTo(spilled *differ.Spilled) {
	p.batch.Release()
	p.batch, p.spilled, p.uncounted = change.Batch{}, spilled, false
}

// from returns the rows of a piece in memory from one on. The caller releases them.
func (p *piece) from(row int) change.Batch {
	if p.batch.Retain(); row == 0 {
		return p.batch
	}
	return onRelease(p.batch.Slice(row, p.batch.Len()), p.batch.Release)
}

func (p *piece) close() {
	if p.batch.Release(); p.spilled != nil {
		p.spilled.Close()
	}
	p.batch = change.Batch{}
}

// onRelease takes over a batch, and calls done once the last holder has released it. Its memory so counts for as long as any reader has it.
func onRelease(batch change.Batch, done func()) change.Batch {
	image := &batch.After
	if *image == nil {
		image = &batch.Before
	}
	*image = &watched{RecordBatch: *image, done: done}
	return batch
}

type watched struct {
	arrow.RecordBatch
	retained atomic.Int64
	done     func()
}

func (w *watched) Retain() { w.retained.Add(1) }

func (w *watched) Release() {
	if w.retained.Add(-1) < 0 {
		w.RecordBatch.Release()
		w.done()
	}
}

// add puts a piece at the window's end.
func (r *execution) add(p *piece) {
	r.window, r.bytes, r.end = append(r.window, p), r.bytes+p.bytes, r.end+p.rows
	switch {
	case r.diffs.engine.OneReader():
	case r.stall == nil:
		r.stall = time.AfterFunc(stallTime, r.spillWindow)
	default:
		r.stall.Reset(stallTime)
	}
}

// spillWindow gives back the memory of the batches that stalled readers have yet to take.
func (r *execution) spillWindow() {
	r.diffs.mu.Lock()
	defer r.diffs.mu.Unlock()
	for _, p := range slices.Clone(r.window) {
		if p.batch.Len() == 0 || len(r.taps) == 0 {
			continue
		}
		batch := p.from(0)
		r.diffs.mu.Unlock()
		spilled, err := r.diffs.engine.Spill(batch)
		batch.Release()
		r.diffs.mu.Lock()
		switch {
		case err != nil:
			return // they are as good in memory
		case p.batch.Len() == 0:
			spilled.Close()
		default:
			p.moveTo(spilled)
		}
	}
}

// hasRoom reports whether the execution may go ahead of its readers, while the window has less than so many bytes.
func (r *execution) hasRoom(bytes int64) bool {
	return r.bytes < bytes && (len(r.window) == 0 || r.window[len(r.window)-1].spilled == nil && !r.window[len(r.window)-1].uncounted)
}

// trim drops what the fastest tap has had and the window cannot keep, and lets go of the taps that needed it.
func (r *execution) trim() {
	// What no tap needs is kept for readers that are about to join: a little of it even if memory is short, or each would need a diff of its own.
	slowest, spare := r.front, int64(windowBytes)
	if r.diffs.engine.Crowded() {
		spare = eagerBytes
		for _, t := range r.taps {
			slowest = min(slowest, t.row)
		}
	}
	count, row, bytes := 0, r.start, r.bytes
	for i, p := range r.window {
		if row += p.rows; row > r.front {
			break
		}
		if !r.isShared() || p.uncounted || bytes > windowBytes || bytes > spare && row <= slowest {
			count = i + 1
		}
		bytes -= p.bytes
	}
	r.drop(count)
	r.taps = slices.DeleteFunc(r.taps, func(t *Tap) bool { return t.row < r.start })
}

func (r *execution) drop(count int) {
	for _, p := range r.window[:count] {
		r.start, r.bytes = r.start+p.rows, r.bytes-p.bytes
		p.close()
	}
	r.window = slices.Delete(r.window, 0, count)
}

// read returns some rows from one in the window on, which the caller releases. It lets go of the lock while it reads the spill file.
func (r *execution) read(row int64) (change.Batch, error) {
	at, offset := 0, row-r.start
	for ; offset >= r.window[at].rows; at++ {
		offset -= r.window[at].rows
	}
	spilled := r.window[at].spilled
	if spilled == nil {
		return r.window[at].from(int(offset)), nil
	}
	r.diffs.mu.Unlock()
	defer r.diffs.mu.Lock()
	return spilled.Read(int(offset))
}
