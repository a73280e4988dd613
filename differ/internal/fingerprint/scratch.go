package fingerprint

import (
	"slices"
	"sync"
)

var idleSums = sync.Pool{New: func() any { return new([]Sum) }}

// Scratch returns n sums with unspecified content, which may be given to [Recycle].
func Scratch(n int) *[]Sum {
	sums := idleSums.Get().(*[]Sum)
	*sums = slices.Grow((*sums)[:0], n)[:n]
	return sums
}

// Recycle takes back sums that nothing uses any more, or nil.
func Recycle(sums *[]Sum) {
	if sums != nil {
		idleSums.Put(sums)
	}
}
