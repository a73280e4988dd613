package parquet

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// assembler builds the arrays of one batch from the entries of its primitive columns.
type assembler struct {
	allocator memory.Allocator
	leaves    []entries
	// next is the first leaf of the column that is built next.
	next int
}

// batch releases the leaves. The caller releases the batch, even after an error.
func (a *assembler) batch(columns []stored.Column, rows int) (stored.Batch, error) {
	defer func() {
		for i := range a.leaves {
			a.leaves[i].release()
		}
	}()
	return a.siblings(columns, rows)
}

// siblings builds columns that must each have the same number of slots.
func (a *assembler) siblings(columns []stored.Column, slots int) (built stored.Batch, err error) {
	built = stored.Batch{Rows: slots, Columns: make([]arrow.ArrayData, len(columns))}
	for i := range columns {
		if built.Columns[i], err = a.column(&columns[i]); err != nil {
			return built, err
		}
		if built.Columns[i].Len() != slots {
			return built, stored.Damaged("the levels of its nested columns disagree")
		}
	}
	return built, nil
}

func (a *assembler) column(column *stored.Column) (arrow.ArrayData, error) {
	leaf, kind := &a.leaves[a.next], column.Field.Type.Kind
	if len(column.Children) == 0 {
		a.next++
	}
	s := column.Field.Handle.(shape)
	nulls := a.nullsOf(leaf, s)
	defer nulls.bitmap.Release()
	if !column.Field.Type.IsNested() {
		return a.primitive(column, leaf, &nulls)
	}
	offsets, childSlots := buffer.New(a.allocator, 0), nulls.slots
	defer offsets.Release()
	if kind != change.Struct {
		ends := buffer.As[int32](offsets.Extend(4 * (nulls.slots + 1)))
		if !fillOffsets(ends, leaf, s, column.Children[0].Field.Handle.(shape)) {
			return nil, stored.Damaged("a list goes on that has not started")
		}
		childSlots = int(ends[nulls.slots])
	}
	children, err := a.siblings(column.Children, childSlots)
	if err != nil {
		children.Release()
		return nil, err
	}
	if kind == change.Struct {
		return stored.StructArray(nulls.slots, nulls.count, nulls.validity(), children.Columns), nil
	}
	return stored.CollectionArray(nulls.slots, nulls.count, nulls.validity(), offsets.Finish(), children.Columns), nil
}

// fillOffsets reports false if an element follows a list that is null or empty.
func fillOffsets(offsets []int32, leaf *entries, list, element shape) bool {
	slot, elements, open := 0, int32(0), false
	for i, def := range leaf.defs.Bytes {
		switch rep := leaf.reps.Bytes[i]; {
		case rep <= list.slotRep:
			if open = def >= element.slotDef; def >= list.slotDef {
				offsets[slot] = elements
				slot++
			}
			if open {
				elements++
			}
		case !open || def < element.slotDef:
			return false
		case rep == element.slotRep:
			elements++
		}
	}
	offsets[slot] = elements
	return true
}

// nulls is the length and the validity bitmap of an array. The bitmap is empty if no slot is null.
type nulls struct {
	slots, count int
	bitmap       buffer.Buffer
}

// validity hands the bitmap over to Arrow, or returns nil if no slot is null.
func (n *nulls) validity() *memory.Buffer {
	if n.count == 0 {
		return nil
	}
	return n.bitmap.Finish()
}

func (n *nulls) array(dataType arrow.DataType, buffers ...*memory.Buffer) arrow.ArrayData {
	return buffer.Array(dataType, n.slots, n.count, append(append(make([]*memory.Buffer, 0, 3), n.validity()), buffers...))
}

func (a *assembler) nullsOf(leaf *entries, s shape) nulls {
	defs, reps := leaf.defs.Bytes, leaf.reps.Bytes
	if len(defs) == 0 {
		return nulls{slots: leaf.count}
	}
	if countBelow(defs, int(s.def)) == 0 {
		if len(reps) == 0 {
			return nulls{slots: len(defs)}
		}
		return nulls{slots: countBelow(reps, int(s.slotRep)+1)}
	}
	n := nulls{bitmap: buffer.New(a.allocator, (len(defs)+7)/8)}
	bitmap := n.bitmap.Bytes
	clear(bitmap)
	if leaf.column.def == 1 && s.def == 1 && len(reps) == 0 {
		packBits(bitmap, defs)
		n.slots, n.count = leaf.count, leaf.count-leaf.present
		return n
	}
	for i, def := range defs {
		if def < s.slotDef || len(reps) > 0 && reps[i] > s.slotRep {
			continue
		}
		if def >= s.def {
			bitutil.SetBit(bitmap, n.slots)
		} else {
			n.count++
		}
		n.slots++
	}
	return n
}

// countBelow is quick for the few levels that a column has.
func countBelow(levels []byte, limit int) (n int) {
	for level := range limit {
		n += count(levels, byte(level))
	}
	return n
}

// packBits sets a bit of a cleared bitmap for each byte that is 1 and not 0.
func packBits(bitmap, flags []byte) {
	whole := len(flags) / 8
	for i := range bitmap[:whole] {
		bitmap[i] = byte(binary.LittleEndian.Uint64(flags[8*i:]) * 0x0102040810204080 >> 56)
	}
	for i, flag := range flags[8*whole:] {
		bitmap[whole] |= flag << i
	}
}
