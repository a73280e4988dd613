// Package buffer recycles the memory of pages and Arrow arrays.
//
// Decoding touches each byte once, so clearing and faulting in fresh memory would cost as much as the work itself.
package buffer

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Sizes are rounded up to a power of two. Larger buffers are rare, and are left to the garbage collector.
const (
	smallestClass = 6
	largestClass  = 24
	// Smaller buffers do not repay a system call.
	hugePageClass = 15
)

// free holds, for each class, pointers to the first byte of idle buffers.
var free [largestClass + 1]sync.Pool

var hugePages atomic.Bool

// PreferHugePages has the process ask for huge pages as its buffers grow. A short run otherwise spends up to a third
// of its time on page faults. A long one has no use for it, and would give idle memory back less readily.
func PreferHugePages() { hugePages.Store(true) }

// Get returns n bytes with unspecified content, aligned for any Arrow type.
func Get(n int) []byte {
	class := max(smallestClass, bits.Len(uint(max(n, 1)-1)))
	if class > largestClass {
		return make([]byte, n)
	}
	if first, ok := free[class].Get().(*byte); ok {
		return unsafe.Slice(first, 1<<class)[:n]
	}
	b := make([]byte, n, 1<<class)
	if class >= hugePageClass && hugePages.Load() {
		adviseHugePages(b[:cap(b)])
	}
	return b
}

// Put takes back a buffer from [Get], or nil. Nothing may use it afterwards.
func Put(b []byte) {
	if class := bits.Len(uint(cap(b))) - 1; class >= smallestClass && class <= largestClass && cap(b) == 1<<class {
		free[class].Put(unsafe.SliceData(b))
	}
}

// Resize returns n bytes with unspecified content, in b if it is large enough.
func Resize(b []byte, n int) []byte {
	if n <= cap(b) {
		return b[:n]
	}
	Put(b)
	return Get(n)
}

// Recycler is an Arrow allocator that uses [Get] and [Put].
type Recycler struct{}

// Allocate returns cleared memory, as Arrow's builders expect.
func (Recycler) Allocate(size int) []byte {
	b := Get(size)
	clear(b)
	return b
}

// Reallocate keeps b's content and clears the rest.
func (r Recycler) Reallocate(size int, b []byte) []byte {
	if size <= len(b) {
		return b[:size]
	}
	grown := Get(size)
	clear(grown[copy(grown, b):])
	Put(b)
	return grown
}

// Free takes the memory back.
func (Recycler) Free(b []byte) { Put(b) }
