package parquet

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sort"

	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

const (
	blockBytes = 1 << 20
	roundBytes = 8 << 20
)

// block is a piece of a chunk that will be needed, at about a row.
type block struct {
	span
	row   int64
	round *round
	data  []byte
}

// round is blocks that are fetched together.
type round struct {
	number int
	blocks []*block
	// done is nil until the fetch starts, and err is set when done is closed.
	done chan struct{}
	err  error
}

// readAhead reads a remote file in few round trips. It fetches the next round of blocks while one is being
// decoded, and keeps the one before. Whatever else is asked for is read directly.
type readAhead struct {
	file   *file
	rounds []*round
	// blocks is in the order of offsets.
	blocks []*block
	// The rounds before kept have been dropped.
	kept int
	// fetching ends with the reader.
	fetching context.Context
	cancel   context.CancelFunc
}

// reader returns what to read blocks through, and the function to call afterwards. A round has at least atOnce blocks.
func (f *file) reader(ctx context.Context, blocks func() []*block, atOnce int) (source readerAt, release func()) {
	if !f.source.Remote() {
		return f, func() {}
	}
	r := &readAhead{file: f, blocks: blocks()}
	r.fetching, r.cancel = context.WithCancel(ctx)
	slices.SortStableFunc(r.blocks, func(a, b *block) int { return cmp.Compare(a.row, b.row) })
	var current *round
	var size int64
	for _, b := range r.blocks {
		if current == nil || size >= roundBytes && len(current.blocks) >= atOnce {
			current, size = &round{number: len(r.rounds)}, 0
			r.rounds = append(r.rounds, current)
		}
		b.round, current.blocks, size = current, append(current.blocks, b), size+b.size
	}
	slices.SortFunc(r.blocks, func(a, b *block) int { return cmp.Compare(a.offset, b.offset) })
	return r, func() {
		r.cancel()
		r.dropBefore(len(r.rounds))
	}
}

func (r *readAhead) start(number int) {
	if number >= len(r.rounds) || r.rounds[number].done != nil {
		return
	}
	next := r.rounds[number]
	ranges := make([]storage.Range, len(next.blocks))
	for i, b := range next.blocks {
		b.data = buffer.Get(int(b.size))
		ranges[i] = storage.Range{Offset: b.offset, Into: b.data}
	}
	next.done = make(chan struct{})
	go func() {
		defer close(next.done)
		next.err = r.file.source.ReadRanges(r.fetching, ranges)
	}()
}

func (r *readAhead) dropBefore(number int) {
	for ; r.kept < number; r.kept++ {
		if old := r.rounds[r.kept]; old.done != nil {
			<-old.done
			for _, b := range old.blocks {
				buffer.Put(b.data)
				b.data = nil
			}
		}
	}
}

func (r *readAhead) ReadAt(ctx context.Context, p []byte, offset int64) error {
	for len(p) > 0 {
		i := sort.Search(len(r.blocks), func(i int) bool { return r.blocks[i].offset > offset }) - 1
		if i < 0 || offset >= r.blocks[i].end() || r.blocks[i].round.number < r.kept {
			return r.file.ReadAt(ctx, p, offset)
		}
		b := r.blocks[i]
		r.dropBefore(b.round.number - 1)
		r.start(b.round.number)
		r.start(b.round.number + 1)
		if <-b.round.done; b.round.err != nil {
			return b.round.err
		}
		n := copy(p, b.data[offset-b.offset:])
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

// appendBlocks cuts up bytes that hold rows evenly.
func appendBlocks(blocks []*block, bytes span, rows stored.Range) []*block {
	for done := int64(0); done < bytes.size; done += blockBytes {
		row := rows.First + int64(float64(done)/float64(bytes.size)*float64(rows.Rows))
		blocks = append(blocks, &block{span: span{bytes.offset + done, min(blockBytes, bytes.size-done)}, row: row})
	}
	return blocks
}

// wholeChunks returns the blocks of some columns, to be read one chunk after another.
func wholeChunks(groups []*rowGroup, columns []*node) (blocks []*block) {
	for _, c := range chunksOf(groups, columns) {
		blocks = appendBlocks(blocks, c.span, stored.Range{})
	}
	return blocks
}

// selectedBlocks returns what the pagers of some columns will read for a selection.
func selectedBlocks(groups []*rowGroup, columns []*node, rows stored.Selection) (blocks []*block) {
	for group, c := range chunksOf(groups, columns) {
		index := c.pages()
		if index == nil {
			blocks = appendBlocks(blocks, c.span, group.Range)
			continue
		}
		run := pageLocation{span{c.span.offset, index[0].offset - c.span.offset}, stored.Range{First: group.First}}
		for _, page := range index {
			if page.rows.First += group.First; rows.Within(page.rows).Count() == 0 {
				continue
			}
			if page.offset > run.end() {
				blocks, run = appendBlocks(blocks, run.span, run.rows), page
			}
			// A run of pages is followed by the bytes that a pager reads on the chance of a header.
			run.size, run.rows.Rows = min(page.end()+minReadBytes, c.span.end())-run.offset, page.rows.End()-run.rows.First
		}
		blocks = appendBlocks(blocks, run.span, run.rows)
	}
	return blocks
}

func chunksOf(groups []*rowGroup, columns []*node) iter.Seq2[*rowGroup, *chunk] {
	return func(yield func(*rowGroup, *chunk) bool) {
		for _, group := range groups {
			for _, column := range columns {
				if !yield(group, group.chunks[column.column]) {
					return
				}
			}
		}
	}
}
