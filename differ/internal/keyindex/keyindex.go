// Package keyindex finds the rows of a data file whose keys some delete files have.
//
// An [Index] is the fingerprints of keys, each with a number, sorted and in a
// blob. Only a Bloom filter and one word for each block stay in memory, so a key
// that is absent costs a memory access, and one that is present a short read.
package keyindex

import (
	"cmp"
	"context"
	"slices"

	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/spool"
)

// Record is 96 bits of a key's fingerprint, and then a number: a row's position, or a delete file's place in its list.
type Record = [2]uint64

// RecordBytes is the size of a [Record].
const RecordBytes = 16

// NewRecord returns the record of one row.
func NewRecord(key fingerprint.Sum, number uint32) Record {
	return Record{key.Spread().Hi, (key.Lo^key.Lo>>32)<<32 | uint64(number)}
}

func sameKey(a, b *Record) bool { return a[0] == b[0] && a[1]>>32 == b[1]>>32 }

func spread(record *Record) fingerprint.Spread {
	return fingerprint.Spread{Hi: record[0], Lo: record[1] >> 32 * 0x9e3779b97f4a7c15}
}

const (
	blockRecords = 32
	scanRecords  = 4096
)

// Index is safe for concurrent use.
type Index struct {
	*spool.Blob
	// firsts has the first word of each block.
	firsts []uint64
	bloom  fingerprint.Bloom
	// loaded, if set, is a copy of all records.
	loaded []Record
}

// Write stores a sorter's records for [Open]. With distinct, it keeps only the highest number of each key.
func Write(ctx context.Context, sorter *spool.Sorter[Record], blob *spool.Blob, distinct bool) (err error) {
	cursor := sorter.Sorted(ctx)
	var kept []Record
	for chunk := range cursor.Chunks {
		if distinct {
			// The last record waits, as the next chunk may go on with its key.
			kept = appendDistinct(kept[max(len(kept)-1, 0):], chunk)
			chunk = kept[:len(kept)-1]
		}
		if err := blob.Append(spool.Bytes(chunk)); err != nil {
			return err
		}
	}
	return cmp.Or(cursor.Err(), blob.Append(spool.Bytes(kept[max(len(kept)-1, 0):])), blob.Seal())
}

func appendDistinct(kept, sorted []Record) []Record {
	for i := range sorted {
		if last := len(kept) - 1; last >= 0 && sameKey(&kept[last], &sorted[i]) {
			kept = kept[:last]
		}
		kept = append(kept, sorted[i])
	}
	return kept
}

// Open returns the index that a blob holds. Without a filter, it takes less memory and more reads.
func Open(ctx context.Context, blob *spool.Blob, filter bool) (*Index, error) {
	x := &Index{Blob: blob}
	x.firsts = make([]uint64, 0, x.Len()/blockRecords+1)
	if filter {
		x.bloom = fingerprint.NewBloom(int(x.Len()))
	}
	return x, x.scan(ctx, func(records []Record) error {
		for i := 0; i < len(records); i += blockRecords {
			x.firsts = append(x.firsts, records[i][0])
		}
		for i := 0; filter && i < len(records); i++ {
			x.bloom.Add(spread(&records[i]))
		}
		return nil
	})
}

// Len returns the number of records.
func (x *Index) Len() int64 { return x.Size() / RecordBytes }

// Memory returns about how much heap the index takes.
func (x *Index) Memory() int64 {
	return x.Blob.Memory() + 8*int64(cap(x.firsts)+len(x.bloom))
}

// Records returns a copy of all records.
func (x *Index) Records() ([]Record, error) {
	records := make([]Record, x.Len())
	return records, x.ReadAt(spool.Bytes(records), 0)
}

// With returns a view of the index that reads the result of [Index.Records] and not the blob.
func (x *Index) With(records []Record) *Index {
	view := *x
	view.loaded = records
	return &view
}

// view returns up to count records, from the first on.
func (x *Index) view(first, count int64, buffer *[]Record) ([]Record, error) {
	if count = min(count, x.Len()-first); x.loaded != nil {
		return x.loaded[first : first+count], nil
	}
	return spool.View(x.Blob, first, int(count), buffer)
}

func (x *Index) scan(ctx context.Context, visit func([]Record) error) (err error) {
	var records, buffer []Record
	for first := int64(0); first < x.Len() && err == nil; first += scanRecords {
		if records, err = x.view(first, scanRecords, &buffer); err == nil {
			err = cmp.Or(visit(records), ctx.Err())
		}
	}
	return err
}

// Join visits the numbers of each pair of records with the same key, one from either index. It walks the smaller of the two.
func (x *Index) Join(ctx context.Context, other *Index, visit func(own, others uint32)) error {
	if x.Len() > other.Len() {
		return other.Join(ctx, x, func(others, own uint32) { visit(own, others) })
	}
	p := other.Prober()
	return x.scan(ctx, func(records []Record) error { return p.Join(records, visit) })
}

// Prober looks keys up in an index, and keeps the last block that it read. It is for one goroutine.
type Prober struct {
	index         *Index
	loaded        int
	block, buffer []Record
}

// Prober returns a prober.
func (x *Index) Prober() *Prober { return &Prober{index: x, loaded: -1} }

// Join is [Index.Join] for some records, in any order, and the index.
func (p *Prober) Join(records []Record, visit func(own, others uint32)) error {
	bloom := p.index.bloom
	for i := range records {
		if key := &records[i]; bloom == nil || bloom.MayHold(spread(key)) {
			if err := p.find(key, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Prober) find(key *Record, visit func(own, others uint32)) (err error) {
	firsts := p.index.firsts
	at, _ := slices.BinarySearch(firsts, key[0])
	for at = max(at-1, 0); at < len(firsts) && firsts[at] <= key[0]; at++ {
		if at != p.loaded {
			if p.block, err = p.index.view(int64(at)*blockRecords, blockRecords, &p.buffer); err != nil {
				return err
			}
			p.loaded = at
		}
		for i := 0; i < len(p.block) && p.block[i][0] <= key[0]; i++ {
			if sameKey(&p.block[i], key) {
				visit(uint32(key[1]), uint32(p.block[i][1]))
			}
		}
	}
	return nil
}
