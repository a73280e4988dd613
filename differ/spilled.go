package differ

import (
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/records"
	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/internal/encoding/rowcopy"
)

// A spilled batch comes back in pieces of about pieceBytes, and columnBytes more for each column, or a wide table's would be mostly overhead.
const pieceBytes, columnBytes = 64 << 10, 1 << 10

// ErrClosed is the error of reading a [Spilled] that has been closed.
var ErrClosed = errors.New("the spilled batch is closed")

// SizeOf returns the memory that a batch keeps alive.
func SizeOf(batch change.Batch) int64 { return int64(batch.Len()) + changes{batch}.Size() }

// Spilled is a batch in the spill file. It is read in pieces so small that a thousand readers can each hold some. It is safe for concurrent use.
type Spilled struct {
	ops           []change.Op
	pieceRows     int
	before, after spilledImage

	mu   sync.RWMutex
	blob *spool.Blob
}

// spilledImage has no schema if the batch lacks the image.
type spilledImage struct {
	schema *arrow.Schema
	pieces []records.Place
}

// Spill copies a batch that is not empty to the spill file. The caller closes the result.
func (e *Engine) Spill(batch change.Batch) (*Spilled, error) {
	size := int64(pieceBytes)
	for _, image := range []arrow.RecordBatch{batch.Before, batch.After} {
		if image != nil {
			size += image.NumCols() * columnBytes
		}
	}
	s := &Spilled{
		ops: batch.Ops, pieceRows: int(max(1, int64(batch.Len())*size/SizeOf(batch))),
		blob: spool.Space{Disk: e.shared.Spill.Disk}.NewBlob(),
	}
	if err := errors.Join(s.write(&s.before, batch.Before), s.write(&s.after, batch.After), s.blob.Seal()); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Spilled) write(to *spilledImage, image arrow.RecordBatch) error {
	if image == nil {
		return nil
	}
	to.schema = image.Schema()
	piece := rowcopy.NewBuilder(to.schema)
	for from := 0; from < len(s.ops); from += s.pieceRows {
		piece.Add(image, from, min(from+s.pieceRows, len(s.ops)))
		place, err := records.Write(s.blob, piece.Take())
		if err != nil {
			return err
		}
		to.pieces = append(to.pieces, place)
	}
	return nil
}

// Read returns the rows from one to the end of its piece. The caller releases them.
func (s *Spilled) Read(row int) (_ change.Batch, err error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.blob == nil {
		return change.Batch{}, ErrClosed
	}
	index := row / s.pieceRows
	read := func(image spilledImage) (rows arrow.RecordBatch) {
		if image.schema != nil && err == nil {
			rows, err = records.Read(s.blob, image.pieces[index], image.schema, nil)
		}
		return rows
	}
	first := index * s.pieceRows
	piece := change.Batch{Ops: s.ops[first:min(first+s.pieceRows, len(s.ops))], Before: read(s.before), After: read(s.after)}
	defer piece.Release()
	if err != nil {
		return change.Batch{}, err
	}
	return piece.Slice(row-first, piece.Len()), nil
}

// Close frees the batch's room.
func (s *Spilled) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blob != nil {
		s.blob.Close()
	}
	s.blob = nil
}
