package orc

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// offsets collects where each slot of a string or a list ends.
type offsets struct {
	buffer.Buffer
	end int32
}

func newOffsets(allocator memory.Allocator) offsets { return offsets{Buffer: buffer.New(allocator, 0)} }

// add takes a length for each slot that is valid.
func (o *offsets) add(valid []byte, lengths []int64) {
	if len(o.Bytes) == 0 {
		clear(o.Extend(4))
	}
	ends, end := buffer.As[int32](o.Extend(4*len(valid))), o.end
	for i, isValid := range valid {
		if isValid != 0 {
			end, lengths = end+int32(lengths[0]), lengths[1:]
		}
		ends[i] = end
	}
	o.end = end
}

func (o *offsets) finish() *memory.Buffer {
	o.add(nil, nil)
	o.end = 0
	return o.Finish()
}

// structs is the chosen fields of a struct, or what each item of a list or a map holds.
type structs struct {
	fields []*column
}

func (s *structs) skip(n int64) {
	for _, field := range s.fields {
		field.skip(n)
	}
}

func (s *structs) measure(n, limit int64) int64 { return measureAll(s.fields, n, limit) }

// nullBytes is what the fields of a null struct take, which the file has no entries for.
func (s *structs) nullBytes() (size int64) {
	for _, field := range s.fields {
		size += slotBytes
		if inner, ok := field.values.(*structs); ok {
			size += inner.nullBytes()
		}
	}
	return size
}

func (s *structs) read(valid []byte, n int) {
	parent := valid
	if n == len(valid) {
		parent = nil
	}
	for _, field := range s.fields {
		field.read(len(valid), parent)
	}
}

func (s *structs) finish(length, nulls int, bitmap *memory.Buffer) arrow.ArrayData {
	return stored.StructArray(length, nulls, bitmap, finishAll(s.fields))
}

func (s *structs) release() {
	for _, field := range s.fields {
		field.values.release()
	}
}

// lists is the values of a list, whose items have one field, or of a map, whose items have two.
type lists struct {
	lengths *runs[int64]
	items   structs
	offsets offsets
}

func newLists(c *column, fields []*column) *lists {
	return &lists{lengths: track(c, c.integers(lengthStream, false)), items: structs{fields}, offsets: newOffsets(c.allocator)}
}

func (l *lists) skip(n int64) {
	for in := l.lengths.in; n > 0 && in.err == nil; n -= skipStep {
		l.items.skip(sum(in, l.lengths.consume(int(min(n, skipStep)))))
	}
}

func (l *lists) measure(n, limit int64) int64 {
	return l.items.measure(sum(l.lengths.in, l.lengths.peek(int(n))), limit)
}

func (l *lists) read(valid []byte, n int) {
	lengths := l.lengths.consume(n)
	l.offsets.add(valid, lengths)
	items := int(sum(l.lengths.in, lengths))
	for _, field := range l.items.fields {
		field.read(items, nil)
	}
}

func (l *lists) finish(length, nulls int, bitmap *memory.Buffer) arrow.ArrayData {
	return stored.CollectionArray(length, nulls, bitmap, l.offsets.finish(), finishAll(l.items.fields))
}

func (l *lists) release() {
	l.offsets.Release()
	l.items.release()
}
