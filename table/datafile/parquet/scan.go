package parquet

import (
	"context"
	"errors"
	"iter"

	"github.com/feedd/feedd/table/datafile/stored"
)

// errStopped says that the caller wants no more batches.
var errStopped = errors.New("stopped")

// However full a batch is, a column may add this much.
const minLeafBudget = 32 << 10

func (f *file) Read(ctx context.Context, request stored.Request) iter.Seq2[stored.Batch, error] {
	return func(yield func(stored.Batch, error) bool) {
		if err := f.read(ctx, request, yield); err != nil && !errors.Is(err, errStopped) {
			yield(stored.Batch{}, err)
		}
	}
}

func (f *file) read(ctx context.Context, request stored.Request, yield func(stored.Batch, error) bool) error {
	columns := leavesOf(nil, request.Columns)
	var groups, partly []*rowGroup
	for _, group := range f.groups {
		switch request.Rows.Within(group.Range).Count() {
		case 0:
			continue
		case group.Rows:
		default:
			partly = append(partly, group)
		}
		groups = append(groups, group)
	}
	if err := f.prepareToSkip(ctx, partly, columns); err != nil {
		return err
	}
	source, release := f.reader(ctx, func() []*block { return selectedBlocks(groups, columns, request.Rows) }, len(columns))
	defer release()
	for _, group := range groups {
		s := scan{request: request, group: group, yield: yield, fitting: request.BatchRows}
		s.request.Rows = request.Rows.Within(group.Range)
		if err := s.run(ctx, source, columns); err != nil {
			return err
		}
	}
	return nil
}

// leavesOf appends the primitive columns that must be read, in the order in which assemble uses them.
// A struct of which no field is chosen still needs one for its nulls.
func leavesOf(leaves []*node, columns []stored.Column) []*node {
	for _, column := range columns {
		if len(column.Children) == 0 {
			leaves = append(leaves, column.Field.Handle.(shape).leaf)
		}
		leaves = leavesOf(leaves, column.Children)
	}
	return leaves
}

// scan reads the selected rows of one row group.
type scan struct {
	request stored.Request
	group   *rowGroup
	yield   func(stored.Batch, error) bool
	leaves  []leaf
	// pending holds the next pendingRows selected rows, counted from the start of the row group.
	pending     []stored.Range
	pendingRows int
	// fitting is how many rows should fit in a batch, going by the last one.
	fitting int
}

func (s *scan) run(ctx context.Context, source readerAt, columns []*node) error {
	s.leaves = make([]leaf, len(columns))
	defer func() {
		for i := range s.leaves {
			s.leaves[i].release()
		}
	}()
	for i, column := range columns {
		pager, err := newPager(source, s.group, column)
		if err != nil {
			return err
		}
		s.leaves[i] = leaf{pager: pager, page: page{column: column}, groupRows: s.group.Rows, out: newEntries(column, s.request.Allocator)}
	}
	return s.readRuns(ctx)
}

func (s *scan) readRuns(ctx context.Context) error {
	for run := range s.request.Rows.Runs() {
		for run.First -= s.group.First; run.Rows > 0; {
			rows := min(run.Rows, int64(s.request.BatchRows-s.pendingRows))
			if last := len(s.pending) - 1; last >= 0 && s.pending[last].End() == run.First {
				s.pending[last].Rows += rows
			} else {
				s.pending = append(s.pending, stored.Range{First: run.First, Rows: rows})
			}
			run = stored.Range{First: run.First + rows, Rows: run.Rows - rows}
			if s.pendingRows += int(rows); s.pendingRows < s.request.BatchRows {
				continue
			}
			if err := s.emit(ctx); err != nil {
				return err
			}
		}
	}
	for s.pendingRows > 0 {
		if err := s.emit(ctx); err != nil {
			return err
		}
	}
	return nil
}

// fill returns how many of the pending rows every column has read. When one runs
// out of room, the columns before it keep their further rows for the next batch.
func (s *scan) fill(ctx context.Context) (rows int, err error) {
	rows, rowBytes := min(s.pendingRows, s.fitting), 0
	for i := range s.leaves {
		l := &s.leaves[i]
		l.budget = max(minLeafBudget, stored.BatchBytes-rows*rowBytes)
		if err := l.fill(ctx, s.pending, rows); err != nil {
			return 0, err
		}
		rows, rowBytes = min(rows, l.out.rows), rowBytes+l.out.size()/l.out.rows
	}
	s.fitting = max(1, stored.BatchBytes*3/4/rowBytes)
	return rows, nil
}

func (s *scan) emit(ctx context.Context) error {
	rows, err := s.fill(ctx)
	if err != nil {
		return err
	}
	s.dropPending(rows)
	a := assembler{allocator: s.request.Allocator, leaves: make([]entries, len(s.leaves))}
	for i := range s.leaves {
		a.leaves[i] = s.leaves[i].take(rows)
	}
	batch, err := a.batch(s.request.Columns, rows)
	defer batch.Release()
	if err == nil && !s.yield(batch, nil) {
		err = errStopped
	}
	return err
}

func (s *scan) dropPending(rows int) {
	s.pendingRows -= rows
	done, left := 0, int64(rows)
	for ; done < len(s.pending) && s.pending[done].Rows <= left; done++ {
		left -= s.pending[done].Rows
	}
	if s.pending = append(s.pending[:0], s.pending[done:]...); left > 0 {
		s.pending[0].First += left
		s.pending[0].Rows -= left
	}
}
