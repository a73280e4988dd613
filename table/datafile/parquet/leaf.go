package parquet

import (
	"context"

	"github.com/feedd/feedd/table/datafile/stored"
)

// leaf reads chosen rows of one primitive column in one row group.
type leaf struct {
	pager pager
	page  page
	// row is the next row, counted from the start of the row group, of which there are groupRows.
	row, groupRows int64
	// out holds the rows that have been read and not yet taken. Reading stops at the end of a row once it is past budget.
	out    entries
	budget int
	// lastBytes is the size of the last batch's values, which the next is likely to have too.
	lastBytes int
}

func (l *leaf) release() {
	l.pager.release()
	l.page.release()
	l.out.release()
}

// fill reads the rows of runs, of which out holds the first ones already, until it has so many or is past its budget.
func (l *leaf) fill(ctx context.Context, runs []stored.Range, rows int) error {
	if l.out.rows == 0 {
		l.reserve(rows)
	}
	have := int64(l.out.rows)
	for _, run := range runs {
		if have >= run.Rows {
			have -= run.Rows
			continue
		}
		if l.out.rows >= rows || l.isFull() {
			break
		}
		if err := l.seek(ctx, run.First+have); err != nil {
			return err
		}
		if err := l.advance(ctx, min(run.End(), l.row+int64(rows-l.out.rows)), &l.out); err != nil {
			return err
		}
		have = 0
	}
	return nil
}

func (l *leaf) reserve(rows int) {
	if width := l.out.column.width(); width > 0 {
		l.out.data.Reserve(min(rows*width, l.budget))
		return
	}
	l.out.ends.Reserve(4 * (rows + 1))
	l.out.data.Reserve(min(l.lastBytes, l.budget))
}

func (l *leaf) isFull() bool { return l.out.rows > 0 && l.out.size() >= l.budget }

// take hands over the first rows that have been read.
func (l *leaf) take(rows int) entries {
	l.lastBytes = len(l.out.data.Bytes)
	return l.out.cut(rows)
}

// seek moves forward to a row. It decodes no page before that row's, if it knows which page that is.
func (l *leaf) seek(ctx context.Context, row int64) error {
	if row == l.row {
		return nil
	}
	if l.pager.knowsRows() && row >= l.pager.rows.End() {
		if err := l.loadPage(ctx, row); err != nil {
			return err
		}
		l.row = l.pager.rows.First
	}
	return l.advance(ctx, row, nil)
}

func (l *leaf) loadPage(ctx context.Context, row int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	h, err := l.pager.next(ctx, row)
	if err != nil {
		return err
	}
	return l.page.load(ctx, &l.pager, &h)
}

// advance moves on to the row end, and adds what it passes to out unless that is nil. It stops early if out fills up.
func (l *leaf) advance(ctx context.Context, end int64, out *entries) error {
	if l.page.column.rep > 0 {
		return l.advanceRepeated(ctx, end, out)
	}
	for l.row < end && (out == nil || !l.isFull()) {
		n, err := l.ready(ctx, out)
		if err != nil {
			return err
		}
		n = min(n, int(end-l.row))
		if err := l.consume(n, n, out); err != nil {
			return err
		}
	}
	return nil
}

// ready returns how many entries, at least one, can be consumed now without going far past the budget.
func (l *leaf) ready(ctx context.Context, out *entries) (int, error) {
	if l.page.left == 0 {
		if err := l.loadPage(ctx, l.row); err != nil {
			return 0, err
		}
	}
	n, err := l.page.ready()
	if each := l.page.longest + slotBytes(l.page.column); out != nil && n*each > l.budget {
		n = max(1, l.budget/each)
	}
	return n, err
}

func (l *leaf) consume(n, rows int, out *entries) error {
	if err := l.page.consume(n, out); err != nil {
		return err
	}
	if l.row += int64(rows); out == nil {
		return nil
	}
	if out.rows += rows; out.size() > stored.MaxRowBytes+2*stored.BatchBytes {
		return stored.RowTooLarge()
	}
	return nil
}

// advanceRepeated is advance for a column in which a row has many entries, and may go on into the next page.
func (l *leaf) advanceRepeated(ctx context.Context, end int64, out *entries) error {
	for inRow := false; l.row < end || inRow; {
		if out != nil && l.isFull() {
			end = l.row
		}
		if inRow && l.page.left == 0 {
			ended, err := l.pageEndsRow()
			if err != nil {
				return err
			}
			if inRow = !ended; ended {
				continue
			}
		}
		if !inRow && l.row == end {
			break
		}
		ready, err := l.ready(ctx, out)
		if err != nil {
			return err
		}
		if !inRow && l.page.reps[0] != 0 {
			return stored.Damaged("a page starts in the middle of a row")
		}
		n, rows := entriesOf(l.page.reps[:ready], end-l.row)
		if err := l.consume(n, rows, out); err != nil {
			return err
		}
		// An entry that is left over starts another row.
		if inRow = n == ready; !inRow && (l.row == l.groupRows || l.pager.knowsRows() && l.row >= l.pager.rows.End()) {
			return errRowCount()
		}
	}
	return nil
}

// pageEndsRow reports whether the row that was read last is known to end with the page, which is used up.
func (l *leaf) pageEndsRow() (bool, error) {
	end := l.groupRows
	if l.pager.knowsRows() {
		end = l.pager.rows.End()
	} else if l.pager.entriesLeft > 0 {
		return false, nil
	}
	if l.row != end {
		return false, errRowCount()
	}
	return true, nil
}

// entriesOf returns how many entries there are before more than limit rows have started, and how many start among them.
func entriesOf(reps []byte, limit int64) (n, rows int) {
	const stride = 64
	for ; n+stride <= len(reps); n += stride {
		more := count(reps[n:n+stride], 0)
		if int64(rows+more) > limit {
			break
		}
		rows += more
	}
	for i, rep := range reps[n:] {
		if rep == 0 {
			if int64(rows) == limit {
				return n + i, rows
			}
			rows++
		}
	}
	return len(reps), rows
}
