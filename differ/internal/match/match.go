// Package match cancels equal rows and pairs the rest by key, on fingerprints alone.
//
// Rows come in groups, one for each segment of a file, and are numbered within their group.
// Both steps are merges of sorted records, so they spill like any [spool.Sorter],
// and their result depends only on the rows and their numbers.
package match

import (
	"cmp"
	"context"

	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/spool"
)

// Ref names a row of one side. Refs sort as a step's rows do.
type Ref uint64

// NewRef returns the ref of a group's row.
func NewRef(group int, row uint32) Ref { return Ref(group)<<32 | Ref(row) }

// Group returns the row's group.
func (r Ref) Group() int { return int(r >> 32) }

// Row returns the row's number in its group.
func (r Ref) Row() uint32 { return uint32(r) }

// NoKey is the key of a row that pairs with none.
var NoKey fingerprint.Sum

type (
	// rowRecord is the row's sum, its ref and its key's sum, or on a side that sorts by key, the key's sum, the row's and the ref.
	rowRecord = [5]uint64
	keyRecord = [3]uint64 // the key's sum, the ref
	// Pair is the refs of an update's added and removed row.
	Pair = [2]uint64
)

// Group is what became of one file's rows. Those in neither set were cancelled.
type Group struct {
	Rows          uint32
	Alone, Paired Bits
}

// Side is the removed or the added rows.
type Side struct {
	Groups []Group
	// Survive, if set, is called for each row that is not cancelled.
	Survive func(row, key fingerprint.Sum)

	byKey         bool
	rows          *spool.Sorter[rowRecord]
	keys          *spool.Sorter[keyRecord]
	alone, paired []Ref
	// touched keeps loads from being optimised away.
	touched uint64
}

// NewSide returns a side of empty groups, which sorts in so much memory. The caller closes it.
// ByKey promises that equal rows have equal keys, so that one sort serves both to cancel and to pair.
func NewSide(space spool.Space, memory int64, groups int, byKey bool) *Side {
	return &Side{
		Groups: make([]Group, groups), byKey: byKey,
		rows: spool.NewSorter[rowRecord](space, memory/4*3), keys: spool.NewSorter[keyRecord](space, memory/4),
	}
}

// Close frees the side's records, and leaves its groups.
func (s *Side) Close() {
	s.rows.Close()
	s.keys.Close()
}

// Add adds a row, in any order. Its number is below its group's Rows.
func (s *Side) Add(ref Ref, row, key fingerprint.Sum) {
	if s.byKey {
		s.rows.Add(rowRecord{key.Hi, key.Lo, row.Hi, row.Lo, uint64(ref)})
	} else {
		s.rows.Add(rowRecord{row.Hi, row.Lo, uint64(ref), key.Hi, key.Lo})
	}
}

func (s *Side) unpack(r *rowRecord) (ref Ref, row, key fingerprint.Sum) {
	if s.byKey {
		return Ref(r[4]), fingerprint.Sum{Hi: r[2], Lo: r[3]}, fingerprint.Sum{Hi: r[0], Lo: r[1]}
	}
	return Ref(r[2]), fingerprint.Sum{Hi: r[0], Lo: r[1]}, fingerprint.Sum{Hi: r[3], Lo: r[4]}
}

// Err returns the first failure to store rows.
func (s *Side) Err() error { return s.rows.Err() }

// Rows come in the order of their sums, so each mark misses the CPU's cache. Many in one loop wait together.
const markBatch = 1024

func (s *Side) markAlone(ref Ref) {
	if s.alone = append(s.alone, ref); len(s.alone) == markBatch {
		s.flush()
	}
}

func (s *Side) markPaired(ref Ref) {
	if s.paired = append(s.paired, ref); len(s.paired) == markBatch {
		s.flush()
	}
}

func (s *Side) flush() {
	s.mark(s.alone, func(g *Group) *Bits { return &g.Alone })
	s.mark(s.paired, func(g *Group) *Bits { return &g.Paired })
	s.alone, s.paired = s.alone[:0], s.paired[:0]
}

func (s *Side) mark(refs []Ref, set func(*Group) *Bits) {
	var words [markBatch]*uint64
	for i, ref := range refs {
		g := &s.Groups[ref.Group()]
		bits := set(g)
		if *bits == nil {
			*bits = NewBits(g.Rows)
		}
		words[i] = &(*bits)[ref.Row()/64]
	}
	// Loads alone overlap, which some CPUs forbid to those that follow a store.
	touched := s.touched
	for _, word := range words[:len(refs)] {
		touched |= *word
	}
	s.touched = touched
	for i, ref := range refs {
		*words[i] |= 1 << (ref.Row() % 64)
	}
}

// Rows drops equal rows from both sides, the earliest first. Of the rest, it adds to pairs those whose key
// exactly one row of each side has, and returns how many keys more than one row of a side has.
func Rows(ctx context.Context, removed, added *Side, pairs *spool.Sorter[Pair]) (duplicates int64, err error) {
	p := pairer{sides: [2]*Side{removed, added}, pairs: pairs}
	return p.finish(ctx, p.cancel(ctx))
}

// Keys is [Rows] where the removed rows are keys alone, which say nothing of the values that they
// stand for. It keeps every added row, and the first of equal keys. The sides must not sort by key.
func Keys(ctx context.Context, removed, added *Side, pairs *spool.Sorter[Pair]) (duplicates int64, err error) {
	p := pairer{sides: [2]*Side{removed, added}, pairs: pairs}
	for side, s := range p.sides {
		cursor := s.rows.Sorted(ctx)
		var last rowRecord
		for ; cursor.Valid(); cursor.Next() {
			if record := cursor.Record(); s == added || record[0] != last[0] || record[1] != last[1] {
				p.survive(side, &record)
				last = record
			}
		}
		err = cmp.Or(err, cursor.Err())
	}
	return p.finish(ctx, err)
}

// Duplicates returns how many sums a sorter has more than once.
func Duplicates(ctx context.Context, sums *spool.Sorter[[2]uint64]) (count int64, err error) {
	cursor := sums.Sorted(ctx)
	var last [2]uint64
	repeats := 0
	for chunk := range cursor.Chunks {
		for _, record := range chunk {
			if repeats == 0 || record != last {
				last, repeats = record, 1
			} else if repeats++; repeats == 2 {
				count++
			}
		}
	}
	return count, cursor.Err()
}
