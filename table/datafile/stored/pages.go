package stored

import "bytes"

// SharedPages lets scans that take turns on one goroutine spare decompressing a page that another of them
// has open, as a rewritten file's pages often are its original's. The zero value is empty, and a nil one stays so.
type SharedPages struct{ open map[any]openPage }

type openPage struct {
	codec         int
	packed, plain []byte
}

// Show offers an owner's page in place of its last. Neither slice may change until the next Show or Hide.
func (s *SharedPages) Show(owner any, codec int, packed, plain []byte) {
	if s == nil {
		return
	}
	if s.open == nil {
		s.open = map[any]openPage{}
	}
	s.open[owner] = openPage{codec, packed, plain}
}

// Hide withdraws an owner's page.
func (s *SharedPages) Hide(owner any) {
	if s != nil {
		delete(s.open, owner)
	}
}

// Find returns what the same bytes decompressed to, if that was size bytes, and else nil.
func (s *SharedPages) Find(codec int, packed []byte, size int) []byte {
	// A small page is decompressed sooner than it is found among many.
	const leastBytes = 1 << 10
	if s == nil || size < leastBytes {
		return nil
	}
	for _, page := range s.open {
		if page.codec == codec && len(page.plain) == size && bytes.Equal(page.packed, packed) {
			return page.plain
		}
	}
	return nil
}
