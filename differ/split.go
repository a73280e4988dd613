package differ

import (
	"context"
	"math/bits"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/keyrange"
	"github.com/feedd/feedd/differ/internal/plan"
	"github.com/feedd/feedd/differ/internal/project"
	"github.com/feedd/feedd/table"
)

// Split is how a step's rows are divided among its parts.
type Split string

// The ways to divide a step, from the cheapest to the dearest.
const (
	SplitFiles  Split = "files"
	SplitRanges Split = "ranges"
	SplitHash   Split = "hash"
)

// Split foretells from manifests how the step is divided. The parts themselves go by the files.
func (d *Diff) Split() Split {
	switch {
	case d.isEmpty() || d.isSplitByFiles() || d.mayBeOneSided() && len(d.plan.New.All) > 0:
		return SplitFiles
	case d.hasSeparateBounds():
		return SplitRanges
	}
	return SplitHash
}

// narrowing returns some of the candidates that it is given.
type narrowing func(context.Context, *candidates) (*candidates, error)

// portion is what one part has of a step. A nil narrowing keeps every row.
type portion struct {
	// entries are those that may have a compared row.
	entries []plan.Entry
	// compared finds the part's own rows, and all that could decide what becomes of those. Delivered finds its own among them.
	compared, delivered narrowing
}

// divide returns the portion of the request's part.
func (d *Diff) divide(ctx context.Context) (portion, error) {
	part, entries := d.request.Part, d.plan.Entries
	if part.Count <= 1 {
		return portion{entries: entries}, nil
	}
	byFiles := d.isSplitByFiles()
	if !byFiles && d.mayBeOneSided() {
		removed, added, err := d.resolveAll(ctx, entries, nil)
		if err != nil {
			return portion{}, err
		}
		byFiles = len(removed) == 0 || len(added) == 0
	}
	if byFiles {
		return splitByFiles(part, entries), nil
	}
	byRanges, err := d.findRanges(ctx)
	switch byRowID := d.view.key.Source == change.KeyFromRowLineage; {
	case err != nil:
		return portion{}, err
	case byRanges != nil && byRowID:
		return byRanges.withSameRowIDs(ctx)
	case byRanges != nil:
		return byRanges.portion(byRanges.own), nil
	case byRowID:
		// A row's equals may have any ID, so all must be compared.
		return portion{entries: entries, delivered: d.splitByHash(rowIDs, [][]int{{0}})}, nil
	case len(d.view.key.FieldIDs) > 0:
		key := project.Only(d.view.delivered.Schema, d.view.key.FieldIDs)
		paths, _ := project.Paths(key, d.view.key.FieldIDs)
		return portion{entries: entries, compared: d.splitByHash(files.ColumnsOf(key), paths)}, nil
	}
	return portion{entries: entries, compared: d.splitByHash(d.view.delivered, nil)}, nil
}

// isSplitByFiles reports whether the manifests prove that no row can cancel or pair.
func (d *Diff) isSplitByFiles() bool {
	gone, fresh := d.plan.Gone.All, d.plan.New.All
	// A deletion vector overrides other position deletes, so its coming or going may work either way.
	vectors := slices.ContainsFunc(gone, (*table.File).IsVector) || slices.ContainsFunc(fresh, (*table.File).IsVector)
	var removes, adds bool
	for _, entry := range d.plan.Entries {
		removes = removes || entry.To == nil || entry.Kept() && (vectors || len(fresh) > 0)
		adds = adds || entry.From == nil || entry.Kept() && (vectors || len(gone) > 0)
	}
	return d.keyFiles == nil && (d.request.Part.Unpaired || !removes || !adds)
}

// mayBeOneSided reports whether no data file came, so that it pays to read the deletes and see whether any row came back.
func (d *Diff) mayBeOneSided() bool {
	return d.keyFiles == nil && !slices.ContainsFunc(d.plan.Entries, func(entry plan.Entry) bool { return entry.From == nil })
}

// splitByFiles lays the files end to end and cuts their bytes evenly. Each segment goes where its middle is.
func splitByFiles(part Part, entries []plan.Entry) portion {
	type extent struct{ start, size uint64 }
	extents, total := map[string]extent{}, uint64(0)
	for _, entry := range entries {
		if file := entry.File(); extents[file.Path].size == 0 {
			extents[file.Path] = extent{total, files.Weight(file.Size)}
			total += files.Weight(file.Size)
		}
	}
	ownerOf := func(offset uint64) int { return int(keyrange.Scale(uint64(part.Count), offset, total)) }
	own := slices.DeleteFunc(slices.Clone(entries), func(entry plan.Entry) bool {
		file := extents[entry.File().Path]
		return part.Index < ownerOf(file.start) || part.Index > ownerOf(file.start+file.size-1)
	})
	return portion{entries: own, compared: func(_ context.Context, c *candidates) (*candidates, error) {
		file, rows := extents[c.file.Entry.Path], roaring.New()
		for _, segment := range c.layout.Segments {
			if segment.Rows > 0 && ownerOf(file.start+keyrange.Scale(file.size, uint64(segment.First+segment.Rows/2), uint64(c.layout.Rows))) == part.Index {
				rows.AddRange(uint64(segment.First), uint64(segment.End()))
			}
		}
		rows.And(c.rows)
		return c.with(rows), nil
	}}
}

// splitByHash goes by the fields at some paths, or without any by all the columns. Its hash has no secret, since every process must come to the same.
func (d *Diff) splitByHash(columns files.Columns, paths [][]int) narrowing {
	hasher, part := fingerprint.NewHasher([32]byte{}), d.request.Part
	return func(ctx context.Context, c *candidates) (*candidates, error) {
		return d.keep(ctx, c, columns, func(_ []uint32, batch arrow.RecordBatch) ([]bool, error) {
			sums, own := fingerprint.Scratch(int(batch.NumRows())), make([]bool, batch.NumRows())
			defer fingerprint.Recycle(sums)
			if len(paths) > 0 {
				hasher.Keys(*sums, column.Of(batch), paths)
			} else {
				hasher.Rows(*sums, column.Of(batch))
			}
			for row, sum := range *sums {
				owner, _ := bits.Mul64(sum.Hi, uint64(part.Count))
				own[row] = int(owner) == part.Index
			}
			return own, nil
		})
	}
}
