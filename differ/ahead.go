package differ

import (
	"cmp"
	"context"
	"iter"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/differ/internal/plan"
	"github.com/feedd/feedd/table/datafile"
)

const (
	// remoteFiles and remoteParts are how many files to open and parts to read at once where each costs a round trip.
	remoteFiles, remoteParts = 32, 16
	// openBytes is the memory to set aside for an open file, and indexBytes for indexing a large one's keys.
	openBytes, indexBytes = 64 << 10, 16 << 20
	// A part is given expansion times its bytes in the file, up to maxPartBytes.
	expansion, maxPartBytes = 5, 24 << 20
	// The default budget has room for two parts of twins that take maxTwinBytes.
	maxTwinBytes = 40 << 20
)

func (d *Diff) fileLimits() pipeline.Limits {
	if d.to.Remote() {
		return pipeline.Limits{Tasks: max(d.engine.threads, remoteFiles), Memory: d.engine.ahead}
	}
	return pipeline.Limits{Tasks: d.engine.threads, Memory: d.engine.ahead}
}

func (d *Diff) partLimits() pipeline.Limits {
	if d.to.Remote() {
		return pipeline.Limits{Tasks: max(d.engine.threads, remoteParts), Memory: d.engine.ahead}
	}
	return pipeline.Limits{Tasks: 2*d.engine.threads - 1, Memory: d.engine.ahead}
}

func (d *Diff) resolveBytes(entry plan.Entry) int64 {
	p, data := d.plan, entry.File()
	if p.Filter == nil && len(p.Common.Equalities(data))+len(p.Gone.Equalities(data))+len(p.New.Equalities(data)) == 0 {
		return openBytes
	}
	return openBytes + min(max(data.Size, 0), indexBytes)
}

// bytesToRead guesses the memory that reading some rows of a part takes, with what waits for its turn:
// their sums, and the rows themselves if they are kept.
func (c *candidates) bytesToRead(part datafile.Part, rows *roaring.Bitmap, kept bool) int64 {
	count := float64(rows.GetCardinality())
	rowBytes := float64(max(c.file.Entry.Size, 0)) / float64(c.layout.Rows)
	waiting := 32.0
	if kept {
		waiting += (expansion - 1) * rowBytes
	}
	return openBytes + int64(min(rowBytes*float64(part.Rows)+count*waiting, maxPartBytes))
}

// scanBytes is the least that a scan of a part takes, for a batch of each column. Nulls and
// repeated values take next to nothing in a file, so its size says little of that.
func scanBytes(columns files.Columns, part datafile.Part) int64 {
	const valueBytes = 8
	return columns.Leaves * valueBytes * min(part.Rows, datafile.BatchRows)
}

// openFiles keeps a few files open from one pass to the next, which spares reading their footers again.
type openFiles struct {
	mu    sync.Mutex
	files []*files.File
}

func (o *openFiles) keep(file *files.File) {
	const most = 16
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.files) < most {
		file.Use()
		o.files = append(o.files, file)
	}
}

func (o *openFiles) leave() {
	for _, file := range o.files {
		file.Leave()
	}
}

// opened is candidates whose file has a user.
type opened struct{ *candidates }

func (opened) Size() int64 { return 0 }

func (o opened) Release() { o.file.Leave() }

// resolveAhead yields the candidates of a step with one side, while it resolves the next files.
func (d *Diff) resolveAhead(ctx context.Context) iter.Seq2[opened, error] {
	return pipeline.Ordered(ctx, d.fileLimits(), func(yield func(pipeline.Task[opened], error) bool) {
		for _, entry := range d.plan.Entries {
			run := func(ctx context.Context, emit func(opened) error) error {
				file := d.fileOf(entry)
				file.Use()
				defer file.Leave()
				removed, added, err := d.resolve(ctx, entry, file)
				if c := cmp.Or(removed, added); c != nil && err == nil {
					return open(ctx, c, emit)
				}
				return err
			}
			if !yield(pipeline.Task[opened]{Bytes: d.resolveBytes(entry), Run: run}, nil) {
				return
			}
		}
	})
}

// openAhead yields the candidates, while it reads the next files' footers.
func (d *Diff) openAhead(ctx context.Context, list []*candidates) iter.Seq2[opened, error] {
	if !d.to.Remote() {
		return func(yield func(opened, error) bool) {
			for _, c := range list {
				c.file.Use()
				more := yield(opened{c}, nil)
				if c.file.Leave(); !more {
					return
				}
			}
		}
	}
	return pipeline.Ordered(ctx, d.fileLimits(), func(yield func(pipeline.Task[opened], error) bool) {
		for _, c := range list {
			run := func(ctx context.Context, emit func(opened) error) error { return open(ctx, c, emit) }
			if !yield(pipeline.Task[opened]{Bytes: openBytes, Run: run}, nil) {
				return
			}
		}
	})
}

func open(ctx context.Context, c *candidates, emit func(opened) error) error {
	c.file.Use()
	if !c.scattered && c.held == nil { // or its rows are likely to be at hand
		if err := c.file.Open(ctx); err != nil {
			c.file.Leave()
			return err
		}
	}
	return emit(opened{c})
}

// partWork reads the rows of one part.
type partWork[T pipeline.Item] struct {
	// run is nil if there is nothing to do.
	run func(ctx context.Context, emit func(T) error) error
	// sumsOnly says that the items do not keep the rows.
	sumsOnly bool
}

// readParts runs the work for every part of the files in parallel, and yields its items in order.
// Prepare is called in that order too, on the caller's goroutine.
func readParts[T pipeline.Item](ctx context.Context, d *Diff, sources iter.Seq2[opened, error],
	prepare func(c *candidates, part datafile.Part, rows *roaring.Bitmap) partWork[T],
) iter.Seq2[T, error] {
	startParts := func(c *candidates, yield func(pipeline.Task[T], error) bool) bool {
		from := d.sourceOf(c)
		defer from.leave()
		for part, rows := range c.parts(d.view.compared) {
			work := prepare(c, part, rows)
			if work.run == nil {
				continue
			}
			from.use(work.sumsOnly)
			run := func(ctx context.Context, emit func(T) error) error {
				defer from.leave()
				if err := await(ctx, from); err != nil {
					return err
				}
				return work.run(ctx, emit)
			}
			bytes := max(c.bytesToRead(part, rows, !work.sumsOnly), scanBytes(d.view.compared, part))
			if !yield(pipeline.Task[T]{Bytes: bytes, Run: run}, nil) {
				return false
			}
		}
		return true
	}
	return pipeline.Ordered(ctx, d.partLimits(), func(yield func(pipeline.Task[T], error) bool) {
		for c, err := range sources {
			if err != nil {
				yield(pipeline.Task[T]{}, err)
				return
			}
			if !startParts(c.candidates, yield) {
				return
			}
		}
	})
}
