package differ

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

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

const (
	// MaxParts is the most parts that a step can have.
	MaxParts = 1 << 16
	// suggestedPartBytes of files take one core some seconds, so starting a part costs little beside them.
	suggestedPartBytes = 256 << 20
)

// Part is one of Count shares of a step, which together hold exactly its changes. The zero value is the whole step.
//
// Cursors count the rows of a part, so the way that rows are assigned must not change between versions.
type Part struct {
	// Index starts at 0.
	Index int `json:"index"`
	Count int `json:"count"`
	// Unpaired neither cancels nor pairs: the part has its share of each side's files, as deletes and then inserts.
	Unpaired bool `json:"unpaired,omitempty"`
}

// ParsePart reads "I/N".
func ParsePart(text string) (Part, error) {
	first, second, _ := strings.Cut(strings.TrimSpace(text), "/")
	index, indexErr := strconv.Atoi(first)
	count, countErr := strconv.Atoi(second)
	if indexErr != nil || countErr != nil {
		return Part{}, change.Errorf(change.InvalidArgument, "%.40q is not a part: write I/N, such as 0/8 for the first of eight", text)
	}
	part := Part{Index: index, Count: count}
	return part, part.Check()
}

// IsZero reports whether no part is chosen.
func (p Part) IsZero() bool { return p == Part{} }

// Check refuses a part that does not exist, as the zero value does not.
func (p Part) Check() error {
	if p.Index < 0 || p.Index >= p.Count || p.Count > MaxParts {
		return change.Errorf(change.InvalidArgument, "there is no part %d/%d: give I/N with N from 1 to %d, and I from 0 to N-1", p.Index, p.Count, MaxParts)
	}
	return nil
}

// String is empty for the zero value.
func (p Part) String() string {
	switch {
	case p.IsZero():
		return ""
	case p.Unpaired:
		return fmt.Sprintf("%d/%d unpaired", p.Index, p.Count)
	}
	return fmt.Sprintf("%d/%d", p.Index, p.Count)
}

// Split is how a step's rows are divided among its parts.
type Split string

// The ways to divide a step, from the cheapest to the dearest.
const (
	SplitFiles  Split = "files"
	SplitRanges Split = "ranges"
	SplitHash   Split = "hash"
)

// SuggestedParts returns how many parts to divide a step of this size into.
func (e Estimate) SuggestedParts() int {
	return int(min(max(e.Bytes-1, 0)/suggestedPartBytes+1, MaxParts))
}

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

// narrowing returns those of some candidates that belong to the diff's part.
type narrowing func(context.Context, *candidates) (*candidates, error)

// divide returns the entries that may have rows of the part, and what finds those rows. Nil keeps all.
func (d *Diff) divide(ctx context.Context) ([]plan.Entry, narrowing, error) {
	part, entries := d.request.Part, d.plan.Entries
	if part.Count <= 1 {
		return entries, nil, nil
	}
	byFiles := d.isSplitByFiles()
	if !byFiles && d.mayBeOneSided() {
		removed, added, err := d.resolveAll(ctx, entries, nil)
		if err != nil {
			return nil, nil, err
		}
		byFiles = len(removed) == 0 || len(added) == 0
	}
	switch {
	case byFiles:
		own, narrow := splitByFiles(part, entries)
		return own, narrow, nil
	case d.view.key.Source == change.KeyFromRowLineage:
		// Rows cancel by their values and pair by their IDs, and no function of a row keeps both kinds of partner together.
		if uint64(d.request.To.Ref.ID)%uint64(part.Count) != uint64(part.Index) {
			entries = nil
		}
		return entries, nil, nil
	}
	if own, narrow, err := d.splitByRanges(ctx); narrow != nil || err != nil {
		return own, narrow, err
	}
	return entries, d.splitByHash(), nil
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

// splitByFiles lays the files end to end and cuts their bytes evenly. Each stretch of rows that is read at once goes where its middle is.
func splitByFiles(part Part, entries []plan.Entry) ([]plan.Entry, narrowing) {
	type extent struct{ start, size uint64 }
	extents, total := map[string]extent{}, uint64(0)
	for _, entry := range entries {
		if file := entry.File(); extents[file.Path].size == 0 {
			extents[file.Path] = extent{total, weightOf(file)}
			total += weightOf(file)
		}
	}
	ownerOf := func(offset uint64) int { return int(keyrange.Scale(uint64(part.Count), offset, total)) }
	own := slices.DeleteFunc(slices.Clone(entries), func(entry plan.Entry) bool {
		file := extents[entry.File().Path]
		return part.Index < ownerOf(file.start) || part.Index > ownerOf(file.start+file.size-1)
	})
	return own, func(_ context.Context, c *candidates) (*candidates, error) {
		file, rows := extents[c.file.Entry.Path], roaring.New()
		for _, stretch := range c.layout.Parts {
			if stretch.Rows > 0 && ownerOf(file.start+keyrange.Scale(file.size, uint64(stretch.First+stretch.Rows/2), uint64(c.layout.Rows))) == part.Index {
				rows.AddRange(uint64(stretch.First), uint64(stretch.End()))
			}
		}
		rows.And(c.rows)
		return c.with(rows), nil
	}
}

// weightOf returns a file's size, within bounds that keep the sum of any step's files from overflowing.
func weightOf(file *table.File) uint64 { return uint64(min(max(file.Size, 1), 1<<36)) }

// splitByHash goes by the key, or without one by the whole row. Its hash has no secret, since every process must come to the same.
func (d *Diff) splitByHash() narrowing {
	hasher, part, columns, ids := fingerprint.NewHasher([32]byte{}), d.request.Part, d.view.valued, d.view.key.FieldIDs
	if len(ids) > 0 {
		columns = files.ColumnsOf(project.Only(d.view.delivered, ids))
	}
	paths, _ := project.Paths(columns.Schema, ids)
	return func(ctx context.Context, c *candidates) (*candidates, error) {
		return d.keep(ctx, c, columns, func(batch arrow.RecordBatch) ([]bool, error) {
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

// streamUnpaired delivers the candidates of both sides as they are.
func (d *Diff) streamUnpaired(ctx context.Context, removed, added []*candidates, deliver func(change.Batch) error) error {
	for _, c := range slices.Concat(removed, added) {
		c.scattered = false // or the cache would decide where batches are cut
	}
	if err := d.stream(ctx, change.OpDelete, oneWindow(removed), deliver); err != nil {
		return err
	}
	return d.stream(ctx, change.OpInsert, oneWindow(added), deliver)
}
