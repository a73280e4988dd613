package match

import (
	"cmp"
	"context"

	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/spool"
)

// Carried lists a word for each row that was set aside before [Rows], as it has an equal on the other side.
//
// Setting such rows aside changes nothing unless one has the value of a row that survives, for then their order
// decides which survives. The word is taken from any sum that equal rows share, so it finds all of those.
type Carried struct {
	words  *spool.Blob
	space  spool.Space
	buffer []uint64

	survivors *spool.Sorter[[2]uint64]
	filter    fingerprint.Bloom
	memory    int64
}

// NewCarried returns an empty list. The caller closes it.
func NewCarried(space spool.Space) *Carried { return &Carried{words: space.NewBlob(), space: space} }

// Expect prepares for up to so many calls of [Carried.Survive], within so much memory.
func (c *Carried) Expect(survivors, memory int64) {
	c.memory = memory / 4
	c.survivors, c.filter = spool.NewSorter[[2]uint64](c.space, c.memory), fingerprint.NewBloom(int(min(4*survivors, c.memory)))
}

// Close frees the list. It may be called again.
func (c *Carried) Close() {
	if c.words.Close(); c.survivors != nil {
		c.survivors.Close()
	}
	c.filter = nil
}

// Len returns the number of rows.
func (c *Carried) Len() int64 { return c.words.Size() / 8 }

// Add adds rows.
func (c *Carried) Add(sums []fingerprint.Sum) error {
	c.buffer = c.buffer[:0]
	for _, sum := range sums {
		c.buffer = append(c.buffer, sum.Spread().Hi)
	}
	return c.words.Append(spool.Bytes(c.buffer))
}

// Survive notes a row that was not cancelled.
func (c *Carried) Survive(sum fingerprint.Sum) {
	word := sum.Spread().Hi
	c.survivors.Add([2]uint64{word})
	c.filter.Add(fingerprint.Spread{Hi: word, Lo: word})
}

// MayEqualSurvivors visits, in no order, the places in the list of the rows that may equal a survivor.
func (c *Carried) MayEqualSurvivors(ctx context.Context, visit func(at int64)) error {
	if c.survivors.Len() == 0 {
		return c.survivors.Err()
	}
	likely := spool.NewSorter[[2]uint64](c.space, c.memory)
	defer likely.Close()
	if err := c.screen(ctx, likely); err != nil {
		return err
	}
	rows, survivors := likely.Sorted(ctx), c.survivors.Sorted(ctx)
	for rows.Valid() && survivors.Valid() {
		row, survivor := rows.Record(), survivors.Record()
		if survivor[0] < row[0] {
			survivors.Next()
			continue
		}
		if survivor[0] == row[0] {
			visit(int64(row[1]))
		}
		rows.Next()
	}
	return cmp.Or(rows.Err(), survivors.Err())
}

// screen spares sorting the rows that a Bloom filter of the survivors rules out.
func (c *Carried) screen(ctx context.Context, likely *spool.Sorter[[2]uint64]) (err error) {
	const window = 8192
	words := make([]uint64, window)
	for first := int64(0); first < c.Len() && err == nil; first += window {
		words = words[:min(window, c.Len()-first)]
		err = cmp.Or(c.words.ReadAt(spool.Bytes(words), 8*first), ctx.Err())
		for i, word := range words {
			if c.filter.MayHold(fingerprint.Spread{Hi: word, Lo: word}) {
				likely.Add([2]uint64{word, uint64(first) + uint64(i)})
			}
		}
	}
	return err
}
