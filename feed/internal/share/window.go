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
	if giveBack, ok := engine.Hold(p.bytes); ok {
		p.batch = onRelease(batch, giveBack)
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
	*image = &releaseHook{RecordBatch: *image, done: done}
	return batch
}

type releaseHook struct {
	arrow.RecordBatch
	retained atomic.Int64
	done     func()
}

func (w *releaseHook) Retain() { w.retained.Add(1) }

func (w *releaseHook) Release() {
	if w.retained.Add(-1) < 0 {
		w.RecordBatch.Release()
		w.done()
	}
}

// add puts a piece at the window's end.
func (e *execution) add(p *piece) {
	e.window, e.bytes, e.end = append(e.window, p), e.bytes+p.bytes, e.end+p.rows
	switch {
	case e.diffs.engine.OneReader():
	case e.stall == nil:
		e.stall = time.AfterFunc(stallTime, e.spillWindow)
	default:
		e.stall.Reset(stallTime)
	}
}

// spillWindow gives back the memory of the batches that stalled readers have yet to take.
func (e *execution) spillWindow() {
	e.diffs.mu.Lock()
	defer e.diffs.mu.Unlock()
	for _, p := range slices.Clone(e.window) {
		if p.batch.Len() == 0 || len(e.iterators) == 0 {
			continue
		}
		batch := p.from(0)
		e.diffs.mu.Unlock()
		spilled, err := e.diffs.engine.Spill(batch)
		batch.Release()
		e.diffs.mu.Lock()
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
func (e *execution) hasRoom(bytes int64) bool {
	return e.bytes < bytes && (len(e.window) == 0 || e.window[len(e.window)-1].spilled == nil && !e.window[len(e.window)-1].uncounted)
}

// trim drops what the fastest iterator has had and the window cannot keep, and lets go of the iterators that needed it.
func (e *execution) trim() {
	// What no iterator needs is kept for readers that are about to join: a little of it even if memory is short, or each would need a diff of its own.
	slowest, spare := e.front, int64(windowBytes)
	if e.diffs.engine.Crowded() {
		spare = eagerBytes
		for _, it := range e.iterators {
			slowest = min(slowest, it.row)
		}
	}
	count, row, bytes := 0, e.start, e.bytes
	for i, p := range e.window {
		if row += p.rows; row > e.front {
			break
		}
		if !e.isShared() || p.uncounted || bytes > windowBytes || bytes > spare && row <= slowest {
			count = i + 1
		}
		bytes -= p.bytes
	}
	e.drop(count)
	e.iterators = slices.DeleteFunc(e.iterators, func(it *Iterator) bool { return it.row < e.start })
}

func (e *execution) drop(count int) {
	for _, p := range e.window[:count] {
		e.start, e.bytes = e.start+p.rows, e.bytes-p.bytes
		p.close()
	}
	e.window = slices.Delete(e.window, 0, count)
}

// read returns some rows from one in the window on, which the caller releases. It lets go of the lock while it reads the spill file.
func (e *execution) read(row int64) (change.Batch, error) {
	at, offset := 0, row-e.start
	for ; offset >= e.window[at].rows; at++ {
		offset -= e.window[at].rows
	}
	spilled := e.window[at].spilled
	if spilled == nil {
		return e.window[at].from(int(offset)), nil
	}
	e.diffs.mu.Unlock()
	defer e.diffs.mu.Lock()
	return spilled.Read(int(offset))
}
