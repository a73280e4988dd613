package spool

import (
	"context"
	"slices"
	"sync"
)

const (
	minRunRecords = 1 << 4
	// minReadRecords is the least that a merge buffers of each run.
	minReadRecords = 1 << 7
)

// Sorter sorts any number of records, as sorted runs in a [Blob] that it merges on reading.
// It stores one run while the next fills, and merges one chunk while the last is read.
type Sorter[R Record] struct {
	// own is the memory that the caller has reserved, and borrowed what the sorter has from its space.
	own, borrowed int64
	runLength     int
	// runs has the length of each run, and stored their total.
	runs    []int
	stored  int64
	pending []R
	err     error

	// The rest is the background's while that runs.
	background       sync.WaitGroup
	blob             *Blob
	storing, scratch []R
	storeErr         error
}

// NewSorter returns an empty sorter whose buffers take up to so many bytes, which the caller accounts for.
// The caller or the space's group closes it.
func NewSorter[R Record](space Space, bytes int64) *Sorter[R] {
	s := &Sorter[R]{blob: &Blob{space: space}, own: bytes}
	s.resize(0)
	space.Group.add(s)
	return s
}

// BufferBytes returns the memory in which a sorter holds so many records as one run.
func BufferBytes[R Record](records int64) int64 {
	const buffers = 3 // pending, storing and scratch
	return buffers * records * 8 * int64(len(*new(R)))
}

func (s *Sorter[R]) resize(borrowed int64) {
	s.blob.space.Memory.Release(s.borrowed)
	s.borrowed, s.runLength = borrowed, int(max((s.own+borrowed)/BufferBytes[R](1), minRunRecords))
}

// Borrow enlarges the buffers until [Sorter.Spill] or [Sorter.Close], if the space has the memory.
func (s *Sorter[R]) Borrow(bytes int64) {
	if s.blob.space.Memory.TryReserve(bytes) {
		s.resize(bytes)
	}
}

// Len returns the number of records.
func (s *Sorter[R]) Len() int64 { return s.stored + int64(len(s.pending)) }

// Expect makes room for about n records in all, at once. Any n is safe.
func (s *Sorter[R]) Expect(n int64) {
	s.pending = slices.Grow(s.pending, int(max(min(n, int64(s.runLength))-int64(len(s.pending)), 0)))
}

// Add adds a record. A failure to store it is kept for [Sorter.Err] and for reading.
func (s *Sorter[R]) Add(record R) {
	if len(s.pending) >= s.runLength {
		s.endRun()
		s.pending = slices.Grow(s.pending, s.runLength)
	}
	s.pending = append(s.pending, record)
}

// Err returns the first failure to store records that is known yet.
func (s *Sorter[R]) Err() error { return s.err }

// wait waits for the run that is being stored.
func (s *Sorter[R]) wait() error {
	s.background.Wait()
	s.err = s.storeErr
	return s.err
}

func (s *Sorter[R]) endRun() {
	if s.wait() != nil || len(s.pending) == 0 {
		s.pending = s.pending[:0]
		return
	}
	s.runs, s.stored = append(s.runs, len(s.pending)), s.Len()
	s.pending, s.storing = s.storing[:0], s.pending
	s.background.Go(func() {
		sortRecords(s.storing, &s.scratch)
		s.storeErr = s.blob.Append(Bytes(s.storing))
	})
}

// Spill moves the records to disk and frees the buffers. It is not for a sorter that has a cursor.
func (s *Sorter[R]) Spill() {
	s.endRun()
	s.free()
	s.blob.Spill()
}

// Close frees the records, and ends any cursor. It may be called again.
func (s *Sorter[R]) Close() {
	s.free()
	s.blob.Close()
	s.runs, s.stored = nil, 0
}

func (s *Sorter[R]) free() {
	s.background.Wait()
	s.pending, s.storing, s.scratch = nil, nil, nil
	s.resize(0)
}

// Sorted ends adding, and returns a cursor on the least record.
func (s *Sorter[R]) Sorted(ctx context.Context) *Cursor[R] {
	if err := s.wait(); err != nil {
		return &Cursor[R]{err: err}
	}
	sortRecords(s.pending, &s.scratch)
	if len(s.runs) == 0 {
		return &Cursor[R]{chunk: s.pending}
	}
	m := &merger[R]{ctx: ctx, blob: s.blob, scratch: s.scratch, stride: minReadRecords, runs: []*run[R]{{records: s.pending}}}
	size := max(s.runLength/len(s.runs), minReadRecords)
	buffers, offset := slices.Grow(s.storing[:0], size*len(s.runs)), int64(0)
	for i, length := range s.runs {
		m.runs = append(m.runs, &run[R]{buffer: buffers[i*size : (i+1)*size], offset: offset, unread: length})
		offset += int64(length * len(Bytes(buffers[:1])))
	}
	s.storing, s.scratch = nil, nil
	c := &Cursor[R]{merger: m, background: &s.background}
	c.mergeAhead()
	c.nextChunk()
	return c
}
