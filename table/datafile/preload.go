package datafile

import (
	"context"
	"sync"

	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table/datafile/buffer"
)

// pieceBytes is small enough for the pieces of one file to be used again for the next.
const pieceBytes = 1 << 20

// Preload fetches a remote file whole, if it has at most limit bytes, and serves reads from memory until [Reader.Unload].
// Segments that are read one by one take a request for each column, or fetch what lies between them many times over.
func (r *Reader) Preload(ctx context.Context, limit int64) error {
	size := r.storage.Size()
	if size > limit || !r.storage.Remote() {
		return nil
	}
	var pieces []storage.Range
	for offset := int64(0); offset < size; offset += pieceBytes {
		pieces = append(pieces, storage.Range{Offset: offset, Into: buffer.Get(int(min(pieceBytes, size-offset)))})
	}
	if err := r.storage.File.ReadRanges(ctx, pieces); err != nil {
		return r.named(err)
	}
	r.storage.replace(pieces)
	return nil
}

// Unload frees what [Reader.Preload] fetched. Reads that are under way go on from the store.
func (r *Reader) Unload() { r.storage.replace(nil) }

// preloadable is a file that may have all its bytes in memory.
type preloadable struct {
	storage.File
	mu     sync.RWMutex
	pieces []storage.Range
}

func (p *preloadable) replace(pieces []storage.Range) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, piece := range p.pieces {
		buffer.Put(piece.Into)
	}
	p.pieces = pieces
}

func (p *preloadable) Remote() bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.pieces == nil && p.File.Remote()
}

func (p *preloadable) ReadAt(ctx context.Context, into []byte, offset int64) error {
	if p.readPreloaded(into, offset) {
		return ctx.Err()
	}
	return p.File.ReadAt(ctx, into, offset)
}

func (p *preloadable) ReadRanges(ctx context.Context, ranges []storage.Range) error {
	for i, r := range ranges {
		if !p.readPreloaded(r.Into, r.Offset) {
			return p.File.ReadRanges(ctx, ranges[i:])
		}
	}
	return ctx.Err()
}

// readPreloaded reports whether it could do without the store, which is left to refuse a range that the file lacks.
func (p *preloadable) readPreloaded(into []byte, offset int64) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.pieces == nil || offset < 0 || offset > p.Size()-int64(len(into)) {
		return false
	}
	for len(into) > 0 {
		n := copy(into, p.pieces[offset/pieceBytes].Into[offset%pieceBytes:])
		into, offset = into[n:], offset+int64(n)
	}
	return true
}
