package match

import (
	"math/bits"

	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/spool"
)

// BucketBytes is the memory of one bucket of a [Balance].
const BucketBytes = 16

// Balance finds the rows that cancel, in any order and without sorting them.
//
// Each row falls into a bucket by its sum, which is added there for one side and subtracted for the other.
// All rows of a bucket that ends at zero cancel. Equal rows share a bucket, so [Rows] makes of the rows
// of the other buckets what it would have made of all.
type Balance struct {
	totals []fingerprint.Sum
	// buckets lists the bucket of each row.
	buckets *spool.Blob
	buffer  []uint32
	// uneven replaces totals once all rows are added, and read counts the rows that [Balance.Next] has had.
	uneven Bits
	read   int64
}

// NewBalance returns a balance with so many buckets, at least one. The caller closes it.
func NewBalance(space spool.Space, buckets uint32) *Balance {
	return &Balance{totals: make([]fingerprint.Sum, buckets), buckets: space.NewBlob()}
}

// Close frees the list of rows.
func (b *Balance) Close() { b.buckets.Close() }

// Add adds rows of one side, by their [fingerprint.Hasher.Addends].
func (b *Balance) Add(rows []fingerprint.Sum, removed bool) error {
	b.buffer = b.buffer[:0]
	for _, row := range rows {
		bucket, _ := bits.Mul64(row.Spread().Hi, uint64(len(b.totals)))
		b.buffer = append(b.buffer, uint32(bucket))
	}
	// Each bucket misses the CPU's cache. In a loop that does little else, many wait together.
	totals, buckets := b.totals, b.buffer[:len(rows)]
	if removed {
		for i, bucket := range buckets {
			totals[bucket] = totals[bucket].Minus(rows[i])
		}
	} else {
		for i, bucket := range buckets {
			totals[bucket] = totals[bucket].Plus(rows[i])
		}
	}
	return b.buckets.Append(spool.Bytes(buckets))
}

// Next ends adding. It takes the next count rows, in the order in which they were added, and returns those that may not cancel.
func (b *Balance) Next(count uint32) (Bits, error) {
	const window = 1 << 14
	if b.uneven == nil {
		b.uneven = NewBits(uint32(len(b.totals)))
		for bucket, total := range b.totals {
			if total != (fingerprint.Sum{}) {
				b.uneven.Add(uint32(bucket))
			}
		}
		b.totals, b.buffer = nil, make([]uint32, window)
	}
	left := NewBits(count)
	for first := int64(0); first < int64(count); first += window {
		buckets := b.buffer[:min(window, int64(count)-first)]
		if err := b.buckets.ReadAt(spool.Bytes(buckets), 4*(b.read+first)); err != nil {
			return nil, err
		}
		for i, bucket := range buckets {
			if b.uneven.Has(bucket) {
				left.Add(uint32(first) + uint32(i))
			}
		}
	}
	b.read += int64(count)
	return left, nil
}
