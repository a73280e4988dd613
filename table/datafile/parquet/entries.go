package parquet

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/table/datafile/buffer"
)

// entries holds whole rows of one primitive column, as levels and values.
type entries struct {
	column *node
	// count includes nulls and empty lists, and present does not.
	rows, count, present int
	// defs stays empty while a column that does not repeat has had no null.
	defs, reps buffer.Buffer
	values
}

func newEntries(column *node, allocator memory.Allocator) entries {
	levels := buffer.New(buffer.Recycler{}, 0)
	return entries{column: column, defs: levels, reps: levels, values: newValues(allocator)}
}

func (e *entries) release() {
	e.defs.Release()
	e.reps.Release()
	e.values.release()
}

// slotBytes is about what an entry takes in Arrow, besides the content of a byte array.
func slotBytes(column *node) int {
	if column.logical == logicalDecimal {
		return max(16, column.width())
	}
	return max(4, column.width())
}

// size is about what the entries take in Arrow.
func (e *entries) size() int {
	if e.column.physical == typeByteArray {
		return e.count*slotBytes(e.column) + len(e.data.Bytes)
	}
	return e.count * slotBytes(e.column)
}

// addLevels counts n more entries. If all are present, defs may be nil.
func (e *entries) addLevels(n, present int, defs, reps []byte) {
	if present < n || len(e.defs.Bytes) > 0 || reps != nil {
		if len(e.defs.Bytes) == 0 {
			fill(e.defs.Extend(e.count), e.column.def)
		}
		if defs == nil {
			fill(e.defs.Extend(n), e.column.def)
		}
		e.defs.Append(defs)
		e.reps.Append(reps)
	}
	e.count, e.present = e.count+n, e.present+present
}

// cut returns the first rows, and keeps the rest.
func (e *entries) cut(rows int) entries {
	head := entries{column: e.column, rows: rows, count: e.countOf(rows)}
	head.present = head.count
	if len(e.defs.Bytes) > 0 {
		head.present = count(e.defs.Bytes[:head.count], e.column.def)
	}
	head.defs = e.defs.Cut(min(head.count, len(e.defs.Bytes)))
	head.reps = e.reps.Cut(min(head.count, len(e.reps.Bytes)))
	size := head.present * e.column.width()
	if e.column.physical == typeByteArray {
		e.addEnds(0)
		head.ends = e.ends.Cut(4 * head.present)
		rest := buffer.As[int32](e.ends.Bytes)
		size = int(rest[0])
		head.ends.Append(e.ends.Bytes[:4])
		for i := range rest {
			rest[i] -= int32(size)
		}
	}
	head.data = e.data.Cut(size)
	e.rows, e.count, e.present = e.rows-rows, e.count-head.count, e.present-head.present
	return head
}

// countOf returns how many entries the first rows have.
func (e *entries) countOf(rows int) int {
	switch {
	case rows == e.rows:
		return e.count
	case e.column.rep == 0:
		return rows
	}
	at := 0
	for range rows {
		at += 1 + slices.Index(e.reps.Bytes[at+1:], 0)
	}
	return at
}
