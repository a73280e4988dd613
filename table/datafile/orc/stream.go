package orc

import (
	"context"

	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// How many compressed bytes all the streams of a read hold at once, beyond a chunk each.
const (
	localWindowBytes  = 1 << 20
	remoteWindowBytes = 16 << 20
)

func cutShort() error { return stored.Damaged("a stream ends before its values do") }

// input is the open streams of one stripe. It keeps the first error, after which
// every stream is empty and every decoder gives zeros, so decoders need not check each value.
type input struct {
	ctx     context.Context
	file    *file
	streams []*stream
	err     error
}

func (in *input) fail(err error) {
	if in.err == nil {
		in.err = err
	}
}

func (in *input) open(at extent) *stream {
	s := &stream{in: in, extent: at, next: at.offset, chunkAt: -1}
	in.streams = append(in.streams, s)
	return s
}

// plan sizes the windows for a read that spans the given share of the stripe's rows.
func (in *input) plan(share float64) {
	budget, total := float64(localWindowBytes), 1.0
	if in.file.source.Remote() {
		budget = remoteWindowBytes
	}
	for _, s := range in.streams {
		total += float64(s.length)
	}
	for _, s := range in.streams {
		s.readAhead = int64(float64(s.length) * min(share, budget/total))
		if in.file.source.Remote() {
			s.readAhead += int64(min(in.file.compression.chunkBytes, defaultChunkBytes))
		}
	}
}

// load gives a stream its next n raw bytes. On a remote store, the other streams that run low share the round trip.
func (in *input) load(starved *stream, n int64) {
	ranges := []storage.Range{starved.slide(n + starved.readAhead + chunkHeaderBytes)}
	if in.file.source.Remote() {
		for _, s := range in.streams {
			if held := int64(len(s.ahead())); s != starved && held < s.readAhead/2 && s.next+held < s.end() {
				ranges = append(ranges, s.slide(s.readAhead))
			}
		}
	}
	in.fail(in.file.source.ReadRanges(in.ctx, ranges))
}

func (in *input) release() {
	for _, s := range in.streams {
		buffer.Put(s.window)
		buffer.Put(s.chunk)
	}
}

// stream yields the decompressed bytes of one extent.
type stream struct {
	in *input
	extent
	// window holds raw bytes from the file offset windowAt on. The next chunk starts at next.
	window         []byte
	windowAt, next int64
	readAhead      int64
	// chunk is the content of the chunk at chunkAt, and rest its unread end.
	chunk, rest []byte
	chunkAt     int64
	// joined holds a value that spans chunks.
	joined []byte
}

// ahead returns the raw bytes from next on that the window holds.
func (s *stream) ahead() []byte {
	if from := s.next - s.windowAt; from >= 0 && from < int64(len(s.window)) {
		return s.window[from:]
	}
	return nil
}

// slide moves the window to next, and returns the part of it that is still to be read.
func (s *stream) slide(size int64) storage.Range {
	window := buffer.Get(int(min(size, s.end()-s.next)))
	kept := copy(window, s.ahead())
	buffer.Put(s.window)
	s.window, s.windowAt = window, s.next
	return storage.Range{Offset: s.next + int64(kept), Into: window[kept:]}
}

// raw consumes n bytes of the file. It returns nil after an error.
func (s *stream) raw(n int) []byte {
	if int64(n) > s.end()-s.next {
		s.in.fail(cutShort())
	}
	if s.in.err == nil && len(s.ahead()) < n {
		s.in.load(s, int64(n))
	}
	if s.in.err != nil {
		return nil
	}
	content := s.ahead()[:n]
	s.next += int64(n)
	return content
}

// fill makes rest not empty, or reports false.
func (s *stream) fill() bool {
	for c := s.in.file.compression; len(s.rest) == 0; {
		at, length, original := s.next, int(max(1, min(s.end()-s.next, int64(c.chunkBytes)))), true
		if c.chunked() {
			if header := s.raw(chunkHeaderBytes); header != nil {
				length, original = parseChunkHeader(header)
			}
		}
		content := s.raw(length)
		if s.in.err != nil {
			return false
		}
		s.chunk, s.in.err = c.expandChunk(s.chunk, content, original)
		s.rest, s.chunkAt = s.chunk, at
	}
	return true
}

func (s *stream) byte() byte {
	if len(s.rest) == 0 && !s.fill() {
		return 0
	}
	value := s.rest[0]
	s.rest = s.rest[1:]
	return value
}

// piece returns from 1 to n bytes, or none after an error. They last until the next call.
func (s *stream) piece(n int64) []byte {
	if !s.fill() {
		return nil
	}
	piece := s.rest[:min(n, int64(len(s.rest)))]
	s.rest = s.rest[len(piece):]
	return piece
}

func (s *stream) read(into []byte) {
	for len(into) > 0 && s.in.err == nil {
		into = into[copy(into, s.piece(int64(len(into)))):]
	}
}

// take returns n bytes, which last until the next call. At least 8 more, of any content, lie within their capacity.
func (s *stream) take(n int) []byte {
	if n <= len(s.rest) && n+8 <= cap(s.rest) {
		taken := s.rest[:n]
		s.rest = s.rest[n:]
		return taken
	}
	if n+8 > cap(s.joined) {
		s.joined = make([]byte, 2*n+8)
	}
	s.read(s.joined[:n])
	return s.joined[:n]
}

func (s *stream) discard(n int64) {
	for n > 0 && s.in.err == nil {
		n -= int64(len(s.piece(n)))
	}
}

func (s *stream) uvarint() (value uint64) {
	for shift := 0; shift < 64; shift += 7 {
		b := s.byte()
		if value |= uint64(b&0x7f) << shift; b < 0x80 {
			return value
		}
	}
	s.in.fail(stored.Damaged("an integer is longer than 64 bits"))
	return 0
}

// moveTo goes to the start of a chunk, without reading it.
func (s *stream) moveTo(offset int64) {
	switch {
	case offset > s.length:
		s.in.fail(stored.Damaged("its row index points outside a stream"))
	case s.offset+offset == s.chunkAt:
		s.rest = s.chunk
	default:
		s.next, s.rest, s.chunkAt = s.offset+offset, nil, -1
	}
}
