package datafile

import (
	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// positions follows a scan through its selection, batch by batch.
type positions struct {
	selection stored.Selection
	// before counts the rows of earlier batches, and rows those of this one.
	before int64
	rows   int
	sparse roaring.IntPeekable
	picked []uint32
}

func newPositions(selection stored.Selection) positions { return positions{selection: selection} }

func (p *positions) advance(rows int) {
	p.before += int64(p.rows)
	p.rows, p.picked = rows, p.picked[:0]
}

// fill writes base plus the position of each row of the batch. If it is called for one batch, it must be for all.
func (p *positions) fill(out []int64, base int64) {
	if p.selection.Rows == nil {
		for i := range out {
			out[i] = base + p.selection.From + p.before + int64(i)
		}
		return
	}
	if p.sparse == nil {
		p.sparse = p.selection.Rows.Iterator()
		p.sparse.AdvanceIfNeeded(uint32(p.selection.From))
	}
	for len(p.picked) < p.rows {
		p.picked = append(p.picked, p.sparse.Next())
	}
	for i, position := range p.picked {
		out[i] = base + int64(position)
	}
}

// rowIDs returns base plus each row's position, except where given has a value.
func (s *shaper) rowIDs(base int64, given arrow.ArrayData) arrow.ArrayData {
	values := buffer.New(s.allocator, 8*s.positions.rows)
	out := buffer.As[int64](values.Bytes)
	s.positions.fill(out, base)
	valid := validity(given)
	for i, id := range valuesOf[int64](given) {
		if valid == nil || bitutil.BitIsSet(valid, i) {
			out[i] = id
		}
	}
	return buffer.Array(arrow.PrimitiveTypes.Int64, len(out), 0, []*memory.Buffer{nil, values.Finish()})
}
