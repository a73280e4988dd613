package buffer

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Buffer is a growing run of bytes that ends up in an Arrow array.
type Buffer struct {
	// Bytes is the content. It may be cut shorter.
	Bytes     []byte
	allocator memory.Allocator
	whole     []byte // as the allocator returned it
}

// New returns a buffer of size bytes with unspecified content.
func New(allocator memory.Allocator, size int) Buffer {
	b := Buffer{allocator: allocator}
	b.Extend(size)
	return b
}

// Reserve makes room for n more bytes.
func (b *Buffer) Reserve(n int) {
	if len(b.Bytes)+n > len(b.whole) {
		b.grow(n)
	}
}

func (b *Buffer) grow(n int) {
	size := max(len(b.Bytes)+n, len(b.whole)+len(b.whole)/2)
	var grown []byte
	if _, recycled := b.allocator.(Recycler); recycled {
		grown = Get(size)
		grown = grown[:cap(grown)]
	} else {
		grown = b.allocator.Allocate(size)
	}
	kept := copy(grown, b.Bytes)
	b.Release()
	b.Bytes, b.whole = grown[:kept], grown
}

// Extend adds n bytes with unspecified content, and returns them.
func (b *Buffer) Extend(n int) []byte {
	b.Reserve(n)
	from := len(b.Bytes)
	b.Bytes = b.whole[:from+n]
	return b.Bytes[from:]
}

// Room returns the content and the reserved bytes after it. Bytes may be set to any prefix of it.
func (b *Buffer) Room() []byte { return b.whole }

// Append adds a copy of content.
func (b *Buffer) Append(content []byte) { copy(b.Extend(len(content)), content) }

// Cut returns the first n bytes as a buffer of their own, and keeps the rest.
func (b *Buffer) Cut(n int) Buffer {
	head, rest := *b, b.Bytes[n:]
	head.Bytes = head.Bytes[:n]
	b.Bytes, b.whole = nil, nil
	b.Append(rest)
	return head
}

// Finish hands the content over to Arrow, and leaves the buffer empty.
func (b *Buffer) Finish() *memory.Buffer {
	if b.whole == nil {
		return memory.NewBufferBytes([]byte{})
	}
	var owner memory.Allocator = wholeFreer{b.allocator, b.whole}
	if _, recycled := b.allocator.(Recycler); recycled {
		owner = b.allocator
	}
	finished := memory.NewBufferWithAllocator(b.Bytes, owner)
	b.Bytes, b.whole = nil, nil
	return finished
}

// Release frees the content, and leaves the buffer empty.
func (b *Buffer) Release() {
	if b.whole != nil {
		b.allocator.Free(b.whole)
	}
	b.Bytes, b.whole = nil, nil
}

// wholeFreer gives an allocator back the whole of what it allocated, of which Arrow knows only the used part.
type wholeFreer struct {
	memory.Allocator
	whole []byte
}

func (w wholeFreer) Free([]byte) { w.Allocator.Free(w.whole) }

// As views bytes as values of a type without pointers.
func As[T any](b []byte) []T {
	var value T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(value)))
}

// Array makes an Arrow array that takes over the caller's references to its buffers and children.
func Array(dataType arrow.DataType, length, nulls int, buffers []*memory.Buffer, children ...arrow.ArrayData) arrow.ArrayData {
	data := array.NewData(dataType, length, buffers, children, nulls, 0)
	for _, buffer := range buffers {
		if buffer != nil {
			buffer.Release()
		}
	}
	for _, child := range children {
		child.Release()
	}
	return data
}
