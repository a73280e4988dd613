package verify

import (
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"
)

const bucketBits = 12

// bag takes rows as text, from any goroutine. A count of -1 removes one.
type bag interface {
	add(row []byte, count int64)
}

// sum stands for a bag: it has the number of its rows, and the sum of their hashes.
type sum struct {
	rows      int64
	high, low uint64
}

func sumOf(row []byte) sum {
	hash := xxh3.Hash128(row)
	return sum{1, hash.Hi, hash.Lo}
}

func (s *sum) add(other sum) {
	s.rows, s.high, s.low = s.rows+other.rows, s.high+other.high, s.low+other.low
}

// digest is a bag in constant space. Each row falls into one bucket, so a difference can be narrowed down.
type digest [1 << bucketBits]struct {
	count     atomic.Int64
	high, low atomic.Uint64
}

func bucketOf(hash xxh3.Uint128) int { return int(hash.Hi >> (64 - bucketBits)) }

func (d *digest) add(row []byte, count int64) {
	hash := xxh3.Hash128(row)
	bucket := &d[bucketOf(hash)]
	bucket.count.Add(count)
	bucket.high.Add(hash.Hi * uint64(count))
	bucket.low.Add(hash.Lo * uint64(count))
}

func (d *digest) sum() (total sum) {
	for i := range d {
		total.add(sum{d[i].count.Load(), d[i].high.Load(), d[i].low.Load()})
	}
	return total
}

// differences returns the buckets in which the bags differ.
func (d *digest) differences(other *digest) (buckets []int) {
	for i := range d {
		a, b := &d[i], &other[i]
		if a.count.Load() != b.count.Load() || a.high.Load() != b.high.Load() || a.low.Load() != b.low.Load() {
			buckets = append(buckets, i)
		}
	}
	return buckets
}

// sample is a bag that keeps the rows of a few buckets, each with a count that is not zero.
type sample struct {
	buckets map[int]bool
	mu      sync.Mutex
	counts  map[string]int64
}

func (s *sample) add(row []byte, count int64) {
	if !s.buckets[bucketOf(xxh3.Hash128(row))] {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts[string(row)] += count; s.counts[string(row)] == 0 {
		delete(s.counts, string(row))
	}
}
