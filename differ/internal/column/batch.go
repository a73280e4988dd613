package column

import (
	"errors"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// Batch is some rows, as a view of each column.
type Batch struct {
	Len     int
	Columns []View
}

// Scan yields batches that are not empty, each valid until the loop body returns. An error ends it.
type Scan = iter.Seq2[Batch, error]

// BatchOf views a record batch.
func BatchOf(record arrow.RecordBatch) Batch { return Batch{int(record.NumRows()), Of(record)} }

// ScanOf views each record batch of a sequence.
func ScanOf(records iter.Seq2[arrow.RecordBatch, error]) Scan {
	return func(yield func(Batch, error) bool) {
		for record, err := range records {
			if err != nil {
				yield(Batch{}, err)
				return
			}
			if !yield(BatchOf(record), nil) {
				return
			}
		}
	}
}

// Zip yields the rows of two scans of one length, with the columns of the left and then those of the right.
func Zip(left, right Scan) Scan {
	return func(yield func(Batch, error) bool) {
		nextRight, stop := iter.Pull2(right)
		defer stop()
		var b Batch
		var doneB int
		for a, err := range left {
			for doneA := 0; err == nil && doneA < a.Len; {
				if doneB == b.Len {
					var more bool
					if b, err, more = nextRight(); !more {
						err = errors.New("two scans of as many rows differ in length, which is a bug to report")
					}
					doneB = 0
					continue
				}
				count := min(a.Len-doneA, b.Len-doneB)
				if !yield(Batch{count, slices.Concat(slice(a.Columns, doneA, count), slice(b.Columns, doneB, count))}, nil) {
					return
				}
				doneA, doneB = doneA+count, doneB+count
			}
			if err != nil {
				yield(Batch{}, err)
				return
			}
		}
	}
}

func slice(views []View, from, count int) []View {
	views = slices.Clone(views)
	for i := range views {
		v := &views[i]
		switch v.Len, v.firstBit = count, v.firstBit+from; v.Shape {
		case Null, Bool:
		case Fixed:
			v.Values = v.Values[from*v.Width : (from+count)*v.Width]
		case Struct:
			v.Children = slice(v.Children, from, count)
		case Bytes, List, Map:
			v.Offsets = v.Offsets[from : from+count+1]
		}
	}
	return views
}

// Take returns the given rows, which are in order. The result is valid as long as the batch is.
func (b Batch) Take(rows []uint32) Batch {
	if len(rows) == b.Len {
		return b
	}
	return Batch{len(rows), take(b.Columns, rows)}
}

func take(views []View, rows []uint32) []View {
	taken := make([]View, len(views))
	for i := range views {
		taken[i] = views[i].take(rows)
	}
	return taken
}

func (v *View) take(rows []uint32) View {
	if len(rows) == 0 {
		return View{}
	}
	out := View{Shape: v.Shape, Float: v.Float, Width: v.Width, Len: len(rows)}
	if v.MayBeNull() {
		out.validity = takeBits(v.validity, v.firstBit, rows)
	}
	switch v.Shape {
	case Null:
	case Bool:
		out.Values = takeBits(v.Values, v.firstBit, rows)
	case Fixed:
		out.Values = make([]byte, 0, len(rows)*v.Width)
		for _, row := range rows {
			out.Values = append(out.Values, v.Values[int(row)*v.Width:][:v.Width]...)
		}
	case Struct:
		out.Children = take(v.Children, rows)
	case Bytes:
		out.Offsets = takeOffsets(v.Offsets, rows)
		out.Values = make([]byte, 0, out.Offsets[len(rows)])
		for _, row := range rows {
			out.Values = append(out.Values, v.Values[v.Offsets[row]:v.Offsets[row+1]]...)
		}
	case List, Map:
		out.Offsets = takeOffsets(v.Offsets, rows)
		elements := make([]uint32, 0, out.Offsets[len(rows)])
		for _, row := range rows {
			for element := v.Offsets[row]; element < v.Offsets[row+1]; element++ {
				elements = append(elements, uint32(element))
			}
		}
		out.Children = take(v.Children, elements)
	}
	return out
}

func takeBits(bitmap []byte, firstBit int, rows []uint32) []byte {
	out := make([]byte, (len(rows)+7)/8)
	for i, row := range rows {
		if bitutil.BitIsSet(bitmap, firstBit+int(row)) {
			bitutil.SetBit(out, i)
		}
	}
	return out
}

func takeOffsets(offsets []int32, rows []uint32) []int32 {
	out := make([]int32, len(rows)+1)
	for i, row := range rows {
		out[i+1] = out[i] + offsets[row+1] - offsets[row]
	}
	return out
}
