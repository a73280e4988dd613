package differ

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/table/datafile"
)

// source is candidates whose file stays open, and preloaded if that is worth it, while it has users. A nil one has none.
type source struct {
	*candidates
	whole *preload
}

// sourceOf returns a source with one user.
func (d *Diff) sourceOf(c *candidates) *source {
	c.file.Use()
	return &source{c, d.preloadOf(c)}
}

// use adds a user. Again says that a later pass will read the file too.
func (s *source) use(again bool) {
	s.file.Use()
	s.whole.use(again)
}

func (s *source) leave() {
	if s != nil {
		s.whole.leave()
		s.file.Leave()
	}
}

// await is for a user of the sources, which it fetches together.
func await(ctx context.Context, sources ...*source) error {
	var group errgroup.Group
	for _, s := range sources {
		if s.whole != nil && ctx.Err() == nil {
			group.Go(func() error { return s.whole.await(ctx) })
		}
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// preload shares one fetch of a whole remote file among the tasks that read its parts. A nil one does nothing.
type preload struct {
	file *files.File
	diff *Diff
	// again says that a later pass will read the file too.
	again atomic.Bool
	users atomic.Int64

	once   sync.Once
	reader *datafile.Reader
	err    error
}

// preloadOf returns a preload with one user, if nearly every page of the file is about to be read and there is room for it.
func (d *Diff) preloadOf(c *candidates) *preload {
	const pickedShare = 1000 // one row in so many leaves hardly a page unread
	size, parts := c.file.Entry.Size, c.layout.Parts
	if !d.to.Remote() || len(parts) < 2 || size <= 0 || size > maxPartBytes || c.scattered || c.blanked != nil || c.held != nil ||
		d.request.Skip > 0 || len(d.view.delivered.Fields) < len(d.request.Schema.Fields) {
		return nil
	}
	for _, part := range parts {
		if int64(files.Within(c.rows, part).GetCardinality()) <= part.Rows/pickedShare {
			return nil
		}
	}
	if !d.engine.preloads.TryReserve(size) {
		return nil
	}
	p := &preload{file: c.file, diff: d}
	p.use(false)
	return p
}

func (p *preload) use(again bool) {
	if p != nil {
		p.again.Store(again)
		p.users.Add(1)
	}
}

func (p *preload) await(ctx context.Context) error {
	p.once.Do(func() { p.reader, p.err = p.file.Preload(ctx) })
	return p.err
}

func (p *preload) leave() {
	if p == nil || p.users.Add(-1) > 0 {
		return
	}
	if p.reader != nil && (!p.again.Load() || !p.diff.copies.keep(p, p.diff.engine.shared.Spill.Disk)) {
		p.reader.Unload()
	}
	p.diff.engine.preloads.Release(p.file.Entry.Size)
}

// copies holds a rewrite's old files in the spill file, from which the old rows of its updates then come.
type copies struct {
	mu    sync.Mutex
	drops []func()
}

// keep takes little of the spill file, since the step cannot do without the rest.
func (c *copies) keep(p *preload, disk *spool.Disk) bool {
	const mostFiles, diskShare = 64, 8
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.drops) == mostFiles || disk.Used()+p.file.Entry.Size > disk.Limit()/diskShare {
		return false
	}
	blob := spool.Space{Disk: disk}.NewBlob()
	if !p.reader.MoveTo(blob) {
		blob.Close()
		return false
	}
	p.file.Use()
	c.drops = append(c.drops, func() {
		p.reader.Unload()
		blob.Close()
		p.file.Leave()
	})
	return true
}

// drop is for when no task runs.
func (c *copies) drop() {
	for _, drop := range c.drops {
		drop()
	}
	c.drops = nil
}
