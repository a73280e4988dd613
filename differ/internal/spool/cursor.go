package spool

import (
	"context"
	"slices"
	"sort"
	"sync"
)

// Cursor walks a sorter's records in order.
type Cursor[R Record] struct {
	chunk []R
	at    int
	err   error

	// merger is nil once there is no chunk to come.
	merger     *merger[R]
	background *sync.WaitGroup
}

// Valid reports whether the cursor is on a record. If it is not, see [Cursor.Err].
func (c *Cursor[R]) Valid() bool { return c.at < len(c.chunk) }

// Record returns the record that the cursor is on.
func (c *Cursor[R]) Record() R { return c.chunk[c.at] }

// Err returns what ended the walk early.
func (c *Cursor[R]) Err() error { return c.err }

// Next moves to the next record.
func (c *Cursor[R]) Next() {
	if c.at++; c.at == len(c.chunk) {
		c.nextChunk()
	}
}

// Chunks yields the rest of the records, some at a time, each chunk valid until the loop body returns.
func (c *Cursor[R]) Chunks(yield func([]R) bool) {
	for c.Valid() && yield(c.chunk[c.at:]) {
		c.nextChunk()
	}
}

func (c *Cursor[R]) mergeAhead() { c.background.Go(c.merger.merge) }

func (c *Cursor[R]) nextChunk() {
	m := c.merger
	if c.at = len(c.chunk); m == nil {
		return
	}
	c.background.Wait()
	c.chunk, m.chunk, c.at, c.err = m.chunk, c.chunk, 0, m.err
	if c.err != nil || len(c.chunk) == 0 {
		c.chunk, c.merger = nil, nil
		return
	}
	c.mergeAhead()
}

// chunkRecords is about how many records are merged at a time. With their scratch they fit the CPU's cache.
const chunkRecords = 1 << 13

// merger takes the records up to a bound from every run, and sorts them again.
// Unlike with a heap of the runs, the cost of a record does not grow with their number.
type merger[R Record] struct {
	ctx  context.Context
	blob *Blob
	runs []*run[R]
	// stride is how far into a run the bound may lie.
	stride         int
	chunk, scratch []R
	err            error
}

type run[R Record] struct {
	records, buffer []R
	offset          int64
	unread          int
}

// merge makes the next chunk, which is empty at the end.
func (m *merger[R]) merge() {
	m.chunk = m.chunk[:0]
	for m.err = m.ctx.Err(); m.err == nil && len(m.chunk) < chunkRecords/2; {
		if m.err = m.topUp(); m.err != nil || len(m.runs) == 0 {
			return
		}
		switch taken := m.takeToBound(); {
		case taken < chunkRecords/2:
			m.stride = min(m.stride+m.stride/2+1, chunkRecords)
		case taken > chunkRecords:
			m.stride = m.stride*3/4 + 1
		}
	}
}

// topUp drops the runs that have ended, and reads on in those that hold less than a stride.
func (m *merger[R]) topUp() error {
	m.runs = slices.DeleteFunc(m.runs, func(r *run[R]) bool { return len(r.records)+r.unread == 0 })
	for _, r := range m.runs {
		if r.unread == 0 || len(r.records) >= min(m.stride, len(r.buffer)/2) {
			continue
		}
		kept := copy(r.buffer, r.records)
		r.records = r.buffer[:min(len(r.buffer), kept+r.unread)]
		data := Bytes(r.records[kept:])
		if err := m.blob.ReadAt(data, r.offset); err != nil {
			return err
		}
		r.offset, r.unread = r.offset+int64(len(data)), r.unread-(len(r.records)-kept)
	}
	return nil
}

func (m *merger[R]) takeToBound() (taken int) {
	var bound *R
	for _, r := range m.runs {
		if last := &r.records[min(m.stride, len(r.records))-1]; bound == nil || less(last, bound) {
			bound = last
		}
	}
	start, sources := len(m.chunk), 0
	for _, r := range m.runs {
		if less(bound, &r.records[0]) {
			continue
		}
		count := sort.Search(min(m.stride, len(r.records)), func(i int) bool { return less(bound, &r.records[i]) })
		m.chunk, r.records, sources = append(m.chunk, r.records[:count]...), r.records[count:], sources+1
	}
	if sources > 1 {
		sortRecords(m.chunk[start:], &m.scratch)
	}
	return len(m.chunk) - start
}
