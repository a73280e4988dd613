package datafile

import (
	"context"
	"fmt"
	"iter"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// BatchRows is the most rows in a batch, unless a scan says otherwise.
const BatchRows = 8192

// Scan says what to read.
type Scan struct {
	// Schema is any projection of any version of the table's schema, and may hold reserved fields or no field at all.
	Schema *change.Schema
	// From and To are the first position and the one after the last. A To of 0 is the end of the file.
	From, To int64
	// Rows, if set, keeps only these positions. It is not changed.
	Rows *roaring.Bitmap
	// BatchRows is the most rows in a batch; 0 means [BatchRows]. Wide rows and the end of a row group make shorter ones.
	BatchRows int
	// Allocator, if nil, is one that recycles memory as soon as a batch is released.
	Allocator memory.Allocator
}

// Read yields the scan's rows in batches of Schema.Arrow(). Each is released
// when the loop body returns, unless it was retained. An error ends the sequence.
func (r *Reader) Read(ctx context.Context, scan Scan) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		var inBody bool
		defer func() {
			if inBody { // a panic of the caller's is not the file's fault
				return
			}
			if cause := recover(); cause != nil {
				yield(nil, r.named(decoderPanic(cause)))
			}
		}()
		err := r.read(ctx, scan, func(batch arrow.RecordBatch) bool {
			defer batch.Release()
			inBody = true
			more := yield(batch, nil)
			inBody = !more
			return more
		})
		if err != nil && !inBody {
			inBody = true
			yield(nil, r.named(err))
		}
	}
}

func (r *Reader) read(ctx context.Context, scan Scan, emit func(arrow.RecordBatch) bool) error {
	request := r.request(scan)
	if request.Rows.Count() == 0 {
		return nil
	}
	targets, columns, err := r.plan(scan.Schema)
	if err != nil {
		return err
	}
	request.Columns = columns
	request.BatchRows = max(1, min(request.BatchRows, stored.BatchBytes/(1+constantBytes(targets))))
	batches := blankBatches(request)
	if len(columns) > 0 {
		batches = r.file.Read(ctx, request)
	}
	s := shaper{allocator: request.Allocator, entry: r.entry, positions: newPositions(request.Rows)}
	left := request.Rows.Count()
	for batch, err := range batches {
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
		if left -= int64(batch.Rows); left < 0 {
			break
		}
		record, err := s.record(scan.Schema, targets, batch)
		if err != nil || !emit(record) {
			return err
		}
	}
	if left != 0 {
		return stored.Damaged("it does not hold the %d rows that it states", r.Rows())
	}
	return nil
}

func (r *Reader) request(scan Scan) stored.Request {
	request := stored.Request{
		Rows:      stored.Selection{From: scan.From, To: scan.To, Rows: scan.Rows},
		BatchRows: scan.BatchRows, Allocator: scan.Allocator,
	}
	if scan.To == 0 {
		request.Rows.To = r.Rows()
	}
	request.Rows = request.Rows.Within(Range{Rows: r.Rows()})
	if request.BatchRows <= 0 {
		request.BatchRows = BatchRows
	}
	if request.Allocator == nil {
		request.Allocator = buffer.Recycler{}
	}
	return request
}

// blankBatches counts out the rows of a scan that needs no column of the file.
func blankBatches(request stored.Request) iter.Seq2[stored.Batch, error] {
	return func(yield func(stored.Batch, error) bool) {
		for left := request.Rows.Count(); left > 0; left -= int64(request.BatchRows) {
			if !yield(stored.Batch{Rows: int(min(left, int64(request.BatchRows)))}, nil) {
				return
			}
		}
	}
}

// constantBytes is roughly what the absent fields add to each row.
func constantBytes(targets []target) (size int) {
	for i := range targets {
		size += targets[i].constantBytes() + constantBytes(targets[i].children)
	}
	return size
}

func (s *shaper) record(schema *change.Schema, targets []target, batch stored.Batch) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, 0, len(targets))
	defer func() {
		for _, column := range columns {
			column.Release()
		}
	}()
	s.positions.advance(batch.Rows)
	for i := range targets {
		data, err := s.topLevel(&targets[i], batch)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", targets[i].field.Name, err)
		}
		columns = append(columns, array.MakeFromData(data))
		data.Release()
	}
	return array.NewRecordBatch(schema.Arrow(), columns, int64(batch.Rows)), nil
}
