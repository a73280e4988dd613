package files

import (
	"context"
	"slices"
	"sync"

	"github.com/feedd/feedd/differ/internal/cache"
	"github.com/feedd/feedd/table/datafile"
)

const (
	// A diff keeps freeReaders files open that nothing reads, and up to paidReaders more if it can reserve readerBytes for each.
	freeReaders, paidReaders = 4, 64
	readerBytes              = 96 << 10
	// MaxPreloadBytes is the size of the largest file that is fetched whole.
	MaxPreloadBytes = 24 << 20
)

// readers keeps files open from one read to the next, which spares reading their footers again.
type readers struct {
	shared *Shared

	mu   sync.Mutex
	open map[cache.File]*reader
	// idle has those without a user, the least recently used first.
	idle []*reader
	paid int64
}

type reader struct {
	id    cache.File
	users int

	// A user holds mu to change the rest.
	mu sync.Mutex
	*datafile.Reader
	triedPreload bool
	preloaded    int64
}

// Preloading returns the same file, whose first read fetches it whole if there is room. That lasts until [Table.Unload].
func (f *File) Preloading() *File {
	preloading := *f
	preloading.preload = true
	return &preloading
}

// open returns the file's reader, which stays open until leave is called.
func (f *File) open(ctx context.Context) (_ *datafile.Reader, leave func(), err error) {
	all := &f.table.readers
	r := all.join(f.id)
	r.mu.Lock()
	if r.Reader == nil {
		r.Reader, err = datafile.Open(ctx, f.table.table, f.Entry)
	}
	if err == nil && f.preload && !r.triedPreload {
		if r.triedPreload = true; all.makeRoom(r, f.Entry.Size) {
			err = r.Preload(ctx, f.Entry.Size)
		}
	}
	opened := r.Reader
	if r.mu.Unlock(); err != nil {
		all.leave(r)
		return nil, nil, err
	}
	return opened, func() { all.leave(r) }, nil
}

func (p *readers) join(id cache.File) *reader {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.open[id]
	if r == nil {
		if p.open == nil {
			p.open = map[cache.File]*reader{}
		}
		r = &reader{id: id}
		p.open[id] = r
	} else if at := slices.Index(p.idle, r); at >= 0 {
		p.idle = slices.Delete(p.idle, at, at+1)
	}
	r.users++
	return r
}

func (p *readers) leave(r *reader) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.users--; r.users > 0 {
		return
	}
	switch p.idle = append(p.idle, r); {
	case int64(len(p.idle)) <= freeReaders+p.paid:
	case p.paid < paidReaders && p.shared.Spill.Memory.TryReserve(readerBytes):
		p.paid++
	default:
		p.closeOldest()
	}
}

func (p *readers) closeOldest() {
	r := p.idle[0]
	p.idle = slices.Delete(p.idle, 0, 1)
	delete(p.open, r.id)
	if p.unload(r); r.Reader != nil {
		_ = r.Close() // nothing was written
	}
}

func (p *readers) unload(r *reader) {
	if r.preloaded > 0 {
		r.Unload()
		p.shared.Cache.Repay(r.preloaded)
	}
	r.preloaded, r.triedPreload = 0, false
}

// makeRoom borrows the memory to preload a file, if need be from files that have been read.
func (p *readers) makeRoom(r *reader, size int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := 0; !p.shared.Cache.Borrow(size); i++ {
		if i == len(p.idle) {
			return false
		}
		p.unload(p.idle[i])
	}
	r.preloaded = size
	return true
}

// Unload frees the preloaded files that nothing reads.
func (t *Table) Unload() {
	p := &t.readers
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.idle {
		p.unload(r)
	}
}

// CloseIdleFiles closes the files that nothing reads.
func (t *Table) CloseIdleFiles() {
	p := &t.readers
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		p.closeOldest()
	}
	p.shared.Spill.Memory.Release(p.paid * readerBytes)
	p.paid = 0
}
