package spool

import (
	"math/bits"
	"slices"
	"unsafe"
)

// Record is a few words that sort by the first, then the second, and so on.
type Record interface {
	~[2]uint64 | ~[3]uint64 | ~[5]uint64
}

// Bytes returns the memory of values, which must hold no pointers. It is
// in this machine's byte order, which suits files that die with the process.
func Bytes[T any](values []T) []byte {
	if len(values) == 0 {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), len(values)*int(unsafe.Sizeof(values[0])))
}

// View returns count records of a blob of records, from the first on. They are
// the blob's own memory if they lie in one page of it, and else a copy in buffer.
func View[R Record](b *Blob, first int64, count int, buffer *[]R) ([]R, error) {
	size := int64(unsafe.Sizeof(*new(R)))
	if data := b.window(first*size, int64(count)*size); len(data) > 0 {
		return unsafe.Slice((*R)(unsafe.Pointer(&data[0])), count), nil
	}
	*buffer = slices.Grow((*buffer)[:0], count)[:count]
	return *buffer, b.ReadAt(Bytes(*buffer), first*size)
}

func less[R Record](a, b *R) bool {
	if (*a)[0] != (*b)[0] {
		return (*a)[0] < (*b)[0]
	}
	for i := 1; i < len(*a); i++ {
		if (*a)[i] != (*b)[i] {
			return (*a)[i] < (*b)[i]
		}
	}
	return false
}

const (
	maxRadixBits   = 11
	insertionLimit = 24
)

func sortRecords[R Record](records []R, scratch *[]R) {
	if isAscending(records) {
		return
	}
	*scratch = slices.Grow((*scratch)[:0], len(records))
	radixSort(records, (*scratch)[:len(records)], 0)
}

// radixSort sorts records whose words before word are all equal. Scratch is as long as records.
func radixSort[R Record](records, scratch []R, word int) {
	if len(records) <= insertionLimit {
		insertInto(records, records)
		return
	}
	for ; word < len(records[0]); word++ {
		least, most := records[0][word], records[0][word]
		for i := range records {
			least, most = min(least, records[i][word]), max(most, records[i][word])
		}
		if least != most {
			distribute(records, scratch, word, least, bits.Len64(most-least))
			return
		}
	}
}

// distribute splits records by the highest bits of their distance from the least, and sorts each bucket.
func distribute[R Record](records, scratch []R, word int, least uint64, rangeBits int) {
	width := bits.Len(uint(len(records)))
	if width > maxRadixBits+2 {
		width = min(width-8, maxRadixBits) // a second pass is needed anyway, and few buckets are kinder to the cache
	}
	width = min(width, maxRadixBits, rangeBits)
	shift := uint(rangeBits-width) & 63
	var buckets [1 << maxRadixBits]int32
	const mask = 1<<maxRadixBits - 1
	for i := range records {
		buckets[(records[i][word]-least)>>shift&mask]++
	}
	var start, largest int32
	for bucket, count := range buckets[:1<<width] {
		buckets[bucket], start, largest = start, start+count, max(largest, count)
	}
	for i := range records {
		bucket := (records[i][word] - least) >> shift & mask
		scratch[buckets[bucket]] = records[i]
		buckets[bucket]++
	}
	if largest <= insertionLimit {
		insertInto(records, scratch)
		return
	}
	start = 0
	for _, end := range buckets[:1<<width] {
		copy(records[start:end], scratch[start:end])
		radixSort(records[start:end], scratch[start:end], word)
		start = end
	}
}

func isAscending[R Record](records []R) bool {
	for i := 1; i < len(records); i++ {
		if records[i][0] <= records[i-1][0] {
			return false
		}
	}
	return true
}

// insertInto sorts by insertion, from a slice that may be the same.
func insertInto[R Record](sorted, from []R) {
	for i := range from {
		record, at := from[i], i
		for ; at > 0 && record[0] <= sorted[at-1][0] && less(&record, &sorted[at-1]); at-- {
			sorted[at] = sorted[at-1]
		}
		sorted[at] = record
	}
}
