package spool

import (
	"hash/crc32"
	"slices"
)

// Blob is a sequence of bytes that only grows. Reads are safe concurrently once writing has ended.
type Blob struct {
	space    Space
	pages    []page
	tail     []byte // the page being filled
	size     int64
	inMemory int64
	// checksum covers the pages, if their disk outlasts the process.
	checksum uint32
}

// page is in memory if data is set, and else on disk.
type page struct {
	data   []byte
	offset int64
}

// NewBlob returns an empty blob. The caller or the space's group closes it.
func (s Space) NewBlob() *Blob {
	b := &Blob{space: s}
	s.Group.add(b)
	return b
}

// Size returns the number of bytes written.
func (b *Blob) Size() int64 { return b.size }

// Memory returns about how much heap the blob takes.
func (b *Blob) Memory() int64 { return b.inMemory + int64(cap(b.tail)+32*len(b.pages)) }

// OnDisk reports whether any page is on disk.
func (b *Blob) OnDisk() bool { return b.inMemory+int64(len(b.tail)) < b.size }

// Append adds data at the end.
func (b *Blob) Append(data []byte) error {
	for len(data) > 0 {
		if b.tail == nil && len(b.pages) > 0 {
			b.tail = make([]byte, 0, pageSize)
		}
		n := min(len(data), pageSize-len(b.tail))
		b.tail, data = append(b.tail, data[:n]...), data[n:]
		b.size += int64(n)
		if len(b.tail) == pageSize {
			if err := b.endPage(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Seal ends writing and frees the write buffer, for a blob that will live long.
func (b *Blob) Seal() (err error) {
	if len(b.tail) > 0 {
		err = b.endPage()
	}
	b.tail = nil
	return err
}

func (b *Blob) endPage() error {
	if size := int64(len(b.tail)); b.space.Memory.TryReserve(size) {
		if cap(b.tail) > len(b.tail) {
			b.tail = slices.Clone(b.tail)
		}
		b.pages, b.tail = append(b.pages, page{data: b.tail}), nil
		b.inMemory += size
		return nil
	}
	offset, err := b.space.Disk.write(b.tail)
	if err != nil {
		return err
	}
	if b.space.Disk.isDurable() {
		b.checksum = crc32.Update(b.checksum, castagnoli, b.tail)
	}
	b.pages, b.tail = append(b.pages, page{offset: offset}), b.tail[:0]
	return nil
}

// Spill moves the full pages from memory to disk, as far as that has room. Nothing may use the blob meanwhile.
func (b *Blob) Spill() {
	for i := 0; i < len(b.pages) && b.inMemory > 0; i++ {
		data := b.pages[i].data
		if data == nil {
			continue
		}
		offset, err := b.space.Disk.write(data)
		if err != nil {
			return
		}
		b.pages[i], b.inMemory = page{offset: offset}, b.inMemory-int64(len(data))
		b.space.Memory.Release(int64(len(data)))
	}
}

// ReadAt fills into from offset on. The range must have been written.
func (b *Blob) ReadAt(into []byte, offset int64) error {
	for len(into) > 0 {
		index, within := int(offset/pageSize), int(offset%pageSize)
		n := min(len(into), pageSize-within)
		switch {
		case index == len(b.pages):
			copy(into[:n], b.tail[within:])
		case b.pages[index].data != nil:
			copy(into[:n], b.pages[index].data[within:])
		default:
			if err := b.space.Disk.read(into[:n], b.pages[index].offset+int64(within)); err != nil {
				return err
			}
		}
		into, offset = into[n:], offset+int64(n)
	}
	return nil
}

// window returns a range without copying, or nil if it is not within one page in memory.
func (b *Blob) window(offset, size int64) []byte {
	data, within := b.tail, offset%pageSize
	if index := int(offset / pageSize); index < len(b.pages) {
		data = b.pages[index].data
	}
	if within+size > int64(len(data)) {
		return nil
	}
	return data[within : within+size]
}

// Close frees the pages. It may be called again.
func (b *Blob) Close() {
	for _, page := range slices.Backward(b.pages) {
		if page.data == nil {
			b.space.Disk.release(page.offset)
		}
	}
	b.space.Memory.Release(b.inMemory)
	*b = Blob{space: b.space}
}
