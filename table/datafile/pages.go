package datafile

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// SameColumns reports which top-level fields have the same values in a range of rows as in an equally long range of another
// file, as far as that shows without decoding: by pages with the same bytes, dictionary, encoding and type.
func (r *Reader) SameColumns(ctx context.Context, schema *change.Schema, rows Range, other *Reader, otherRows Range) ([]bool, error) {
	mine, err := r.pages(ctx, schema, rows)
	if err != nil {
		return nil, err
	}
	theirs, err := other.pages(ctx, schema, otherRows)
	if err != nil {
		return nil, err
	}
	c := pageComparison{readers: [2]*Reader{r, other}, same: make([]bool, len(mine))}
	for field := range mine {
		c.same[field] = mine[field].Layout != "" && mine[field].Layout == theirs[field].Layout
		for i := 0; c.same[field] && i < len(mine[field].Extents) && err == nil; i++ {
			err = c.add(ctx, field, mine[field].Extents[i], theirs[field].Extents[i].Offset)
		}
	}
	return c.same, cmp.Or(err, c.flush(ctx))
}

// pages returns those of each top-level field. A field has none if anything but the file's bytes decides its values.
func (r *Reader) pages(ctx context.Context, schema *change.Schema, rows Range) ([]stored.Pages, error) {
	all := make([]stored.Pages, len(schema.Fields))
	paged, ok := r.file.(stored.Paged)
	if !ok {
		return all, nil
	}
	return all, r.guard(func() error {
		targets, columns, err := r.plan(schema)
		if err != nil {
			return err
		}
		found, err := paged.Pages(ctx, columns, rows)
		for i, t := range targets {
			if err == nil && t.field.ID != RowID.ID && !hasAbsent(t) {
				all[i] = found[t.column]
			}
		}
		return err
	})
}

func hasAbsent(t target) bool {
	return t.column == absent || slices.ContainsFunc(t.children, hasAbsent)
}

// pageComparison compares extents of two files, enough at a time to share a round trip.
type pageComparison struct {
	readers [2]*Reader
	same    []bool
	// The pieces that wait are in ranges, each for the field at the same place in fields.
	ranges [2][]storage.Range
	fields []int
	bytes  int64
}

func (c *pageComparison) add(ctx context.Context, field int, extent stored.Extent, otherOffset int64) (err error) {
	const pieceBytes, remoteBytes = 256 << 10, 4 << 20
	limit := int64(pieceBytes)
	if c.readers[0].storage.Remote() || c.readers[1].storage.Remote() {
		limit = remoteBytes
	}
	for done := int64(0); done < extent.Size && c.same[field] && err == nil; done += pieceBytes {
		size := min(pieceBytes, extent.Size-done)
		for side, offset := range [2]int64{extent.Offset, otherOffset} {
			c.ranges[side] = append(c.ranges[side], storage.Range{Offset: offset + done, Into: buffer.Get(int(size))})
		}
		if c.fields, c.bytes = append(c.fields, field), c.bytes+size; c.bytes >= limit {
			err = c.flush(ctx)
		}
	}
	return err
}

func (c *pageComparison) flush(ctx context.Context) error {
	for side, r := range c.readers {
		if err := r.storage.ReadRanges(ctx, c.ranges[side]); err != nil {
			return r.named(err)
		}
	}
	for i, field := range c.fields {
		a, b := c.ranges[0][i].Into, c.ranges[1][i].Into
		c.same[field] = c.same[field] && bytes.Equal(a, b)
		buffer.Put(a)
		buffer.Put(b)
	}
	c.ranges, c.fields, c.bytes = [2][]storage.Range{}, nil, 0
	return nil
}
