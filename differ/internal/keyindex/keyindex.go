// Package keyindex finds the rows of one file whose keys another file has too.
//
// An [Index] is the fingerprints of a file's keys with their positions, sorted and
// in a blob. Only a Bloom filter and one word for each block stay in memory, so a
// key that is absent costs a memory access, and one that is present a short read.
package keyindex

import (
	"context"
	"math"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/spool"
)

// Record is the two words of a key's fingerprint, and its row's position.
// In a delete file, where positions mean nothing, the last is the key itself if it is one integer, or else [Anywhere].
type Record = [3]uint64

// NewRecord returns the record of one row.
func NewRecord(key fingerprint.Sum, position uint64) Record {
	spread := key.Spread()
	return Record{spread.Hi, spread.Lo, position}
}

// Anywhere stands for a deleted key that no [Range] rules out.
const Anywhere = 1 << 63

// Range holds all of a data file's keys that are integers.
type Range struct{ Least, Most int64 }

// Unbounded is the range that rules out nothing.
func Unbounded() Range { return Range{math.MinInt64, math.MaxInt64} }

// Empty is the range of no keys.
func Empty() Range { return Range{math.MaxInt64, math.MinInt64} }

// Add widens the range to hold the last word of a delete file's [Record].
func (r *Range) Add(key uint64) {
	if key != Anywhere {
		r.Least, r.Most = min(r.Least, int64(key)), max(r.Most, int64(key))
	}
}

func (r Range) mayHold(key uint64) bool {
	return r.Least <= int64(key) && int64(key) <= r.Most || key == Anywhere
}

// RecordBytes is the size of a [Record].
const RecordBytes = 24

const (
	blockRecords = 32
	scanRecords  = 2048
)

// Index is safe for concurrent use.
type Index struct {
	*spool.Blob
	// Keys is unbounded, unless whoever built the index has narrowed it to the keys that it read.
	Keys    Range
	records int64
	// firsts has the first word of each block.
	firsts []uint64
	bloom  fingerprint.Bloom
}

// Build writes a sorter's records to the space. Without a filter, the index takes less memory and more reads.
func Build(ctx context.Context, sorter *spool.Sorter[Record], space spool.Space, filter bool) (*Index, error) {
	x := &Index{Blob: space.NewBlob(), Keys: Unbounded(), records: sorter.Len(), firsts: make([]uint64, 0, sorter.Len()/blockRecords+1)}
	if filter {
		x.bloom = fingerprint.NewBloom(int(x.records))
	}
	if err := x.fill(sorter.Sorted(ctx)); err != nil {
		x.Close()
		return nil, err
	}
	return x, nil
}

func (x *Index) fill(cursor *spool.Cursor[Record]) error {
	block := make([]Record, 0, blockRecords)
	for cursor.Valid() {
		for block = block[:0]; cursor.Valid() && len(block) < blockRecords; cursor.Next() {
			record := cursor.Record()
			if block = append(block, record); x.bloom != nil {
				x.bloom.Add(sumOf(&record))
			}
		}
		x.firsts = append(x.firsts, block[0][0])
		if err := x.Append(spool.Bytes(block)); err != nil {
			return err
		}
	}
	if err := cursor.Err(); err != nil {
		return err
	}
	return x.Seal()
}

func sumOf(record *Record) fingerprint.Spread {
	return fingerprint.Spread{Hi: record[0], Lo: record[1]}
}

// Memory returns about how much heap the index takes.
func (x *Index) Memory() int64 { return x.Blob.Memory() + 8*int64(cap(x.firsts)+len(x.bloom)) }

// Match adds to found the positions of the rows whose keys are also in a delete file's index.
// It walks the smaller of the two, and spares the lookups of deleted keys that are outside the range of its own.
func (x *Index) Match(ctx context.Context, other *Index, found *roaring.Bitmap) error {
	walked, probed := other, x
	if x.records < other.records {
		walked, probed = x, other
	}
	p := prober{index: probed, loaded: -1}
	var buffer []Record
	for first := int64(0); first < walked.records; first += scanRecords {
		records, err := spool.View(walked.Blob, first, int(min(scanRecords, walked.records-first)), &buffer)
		if err != nil {
			return err
		}
		for i := range records {
			record := &records[i]
			if walked != x && !x.Keys.mayHold(record[2]) || probed.bloom != nil && !probed.bloom.MayHold(sumOf(record)) {
				continue
			}
			if walked == x {
				err = p.find(record, func(uint64) bool { found.Add(uint32(record[2])); return false })
			} else if i == 0 || sumOf(record) != sumOf(&records[i-1]) {
				err = p.find(record, func(position uint64) bool { found.Add(uint32(position)); return true })
			}
			if err != nil {
				return err
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// prober keeps the last block that it read, as keys are looked up in order.
type prober struct {
	index         *Index
	loaded        int
	block, buffer []Record
}

// find visits the positions of a key while visit returns true.
func (p *prober) find(key *Record, visit func(position uint64) bool) (err error) {
	firsts := p.index.firsts
	at := max(sort.Search(len(firsts), func(i int) bool { return firsts[i] >= key[0] })-1, 0)
	for ; at < len(firsts) && firsts[at] <= key[0]; at++ {
		if first := int64(at) * blockRecords; at != p.loaded {
			if p.block, err = spool.View(p.index.Blob, first, int(min(blockRecords, p.index.records-first)), &p.buffer); err != nil {
				return err
			}
			p.loaded = at
		}
		for i := range p.block {
			if record := &p.block[i]; record[0] == key[0] && record[1] == key[1] && !visit(record[2]) {
				return nil
			}
		}
	}
	return nil
}
