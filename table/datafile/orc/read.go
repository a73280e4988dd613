package orc

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/table/datafile/stored"
)

func (f *file) Read(ctx context.Context, request stored.Request) iter.Seq2[stored.Batch, error] {
	return func(yield func(stored.Batch, error) bool) {
		for _, s := range f.stripes {
			selected := request.Rows.Within(s.rows)
			if selected.Count() == 0 {
				continue
			}
			l, err := f.layoutOf(ctx, s)
			more := true
			if err == nil {
				c := &cursor{in: &input{ctx: ctx, file: f}, stripe: s, layout: l, allocator: request.Allocator}
				more = c.run(request, selected, yield)
				err = c.in.err
			}
			if err != nil {
				yield(stored.Batch{}, err)
			}
			if err != nil || !more {
				return
			}
		}
	}
}

// cursor reads some columns of one stripe, forwards.
type cursor struct {
	in        *input
	stripe    *stripe
	layout    *layout
	allocator memory.Allocator
	index     rowIndex
	columns   []*column
	// position is that of the next row, within the stripe.
	position int64
	// The batch so far has rows and bytes.
	rows  int
	bytes int64
}

// run reports whether it came to the end of the selection.
func (c *cursor) run(request stored.Request, selected stored.Selection, yield func(stored.Batch, error) bool) bool {
	defer c.release()
	c.index.in = c.in
	c.columns = c.openAll(request.Columns)
	// A row here and there takes its whole group.
	span := min(selected.To-selected.From, selected.Count()*max(c.in.file.stride, 1))
	c.in.plan(float64(span) / float64(c.stripe.rows.Rows))
	for run := range selected.Runs() {
		c.moveTo(run.First - c.stripe.rows.First)
		for left := run.Rows; left > 0; {
			n := c.read(int(min(left, int64(request.BatchRows-c.rows))))
			if left -= int64(n); c.in.err != nil {
				return false
			}
			if (n == 0 || c.rows == request.BatchRows) && !c.emit(yield) {
				return false
			}
		}
	}
	return c.rows == 0 || c.emit(yield)
}

func (c *cursor) moveTo(row int64) {
	if stride := c.in.file.stride; stride > 0 && row/stride > c.position/stride {
		if groups := (c.stripe.rows.Rows + stride - 1) / stride; c.index.seek(row/stride, groups) {
			c.position = row / stride * stride
		}
	}
	for _, column := range c.columns {
		column.skip(row - c.position)
	}
	c.position = row
}

// read adds up to n rows to the batch, and returns how many. It adds none if the batch is full.
func (c *cursor) read(n int) int {
	for ; n > 0 && c.in.err == nil; n /= 2 {
		size := measureAll(c.columns, int64(n), stored.BatchBytes-c.bytes)
		if c.bytes+size > stored.BatchBytes && (n > 1 || c.rows > 0 || !c.admitLargeRow()) || c.in.err != nil {
			continue
		}
		for _, column := range c.columns {
			column.read(n, nil)
		}
		c.position, c.rows, c.bytes = c.position+int64(n), c.rows+n, c.bytes+size
		return n
	}
	return 0
}

func (c *cursor) admitLargeRow() bool {
	total := int64(0)
	for _, column := range c.columns {
		size := column.measure(1, stored.MaxRowBytes)
		if total += size; size > stored.MaxRowBytes || total > maxWholeRowBytes {
			c.in.fail(stored.RowTooLarge())
			return false
		}
	}
	return true
}

// maxWholeRowBytes keeps many large columns from adding up.
const maxWholeRowBytes = 4 * stored.MaxRowBytes

func (c *cursor) emit(yield func(stored.Batch, error) bool) bool {
	batch := stored.Batch{Rows: c.rows, Columns: finishAll(c.columns)}
	defer batch.Release()
	c.rows, c.bytes = 0, 0
	return yield(batch, nil)
}

func (c *cursor) release() {
	for _, column := range c.columns {
		column.values.release()
	}
	c.in.release()
}
