package view

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile"
)

// parallelFooters hides the round trips of an object store.
const parallelFooters = 32

// Imports finds out whether a new field already has values: in an imported file, which can have a column that
// no schema ever had, or in one whose snapshot states an older schema than it was written in. It is safe for concurrent use.
type Imports struct {
	manifests *table.Manifests
	// One reader searches at a time, and the others take its answer.
	lock    *semaphore.Weighted
	answers map[[sha256.Size]byte]bool
}

// NewImports returns a finder that has no answers yet.
func NewImports(manifests *table.Manifests) *Imports {
	return &Imports{manifests: manifests, lock: semaphore.NewWeighted(1), answers: map[[sha256.Size]byte]bool{}}
}

// haveValues reports whether a data file of the snapshot has a column for one of the schema's fields with the given IDs.
func (im *Imports) haveValues(ctx context.Context, snapshot *table.Snapshot, schema *change.Schema, ids []int) (bool, error) {
	t := snapshot.Table
	if len(ids) == 0 {
		return false, nil
	}
	question, err := json.Marshal([]any{t.UUID(), snapshot.Ref.ID, snapshot.Time, snapshot.ManifestList(), schema, ids, t.NameMapping()})
	if err != nil {
		return false, err
	}
	if err := im.lock.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer im.lock.Release(1)
	key := sha256.Sum256(question)
	found, known := im.answers[key]
	if !known {
		if found, err = im.search(ctx, snapshot, columnsAbove(schema, ids), ids); err == nil {
			im.answers[key] = found
		}
	}
	return found, err
}

// columnsAbove returns the whole top-level columns that the fields are in, since a map cannot be read in part.
func columnsAbove(schema *change.Schema, ids []int) *change.Schema {
	var tops []int
	for column := range schema.Columns() {
		if slices.Contains(ids, column.ID) {
			tops = append(tops, schema.Fields[column.Indexes[0]].ID)
		}
	}
	return only(schema, tops)
}

// errFound ends a search.
var errFound = errors.New("a file has the column")

// search reads footers, since statistics may leave out any column that a file has. A file that is older than the fields has none
// of their IDs, so only its names could give them values. Without a name mapping, [datafile] refuses such a column if the statistics leave it out.
func (im *Imports) search(ctx context.Context, snapshot *table.Snapshot, schema *change.Schema, ids []int) (_ bool, err error) {
	var older bool
	if len(snapshot.Table.NameMapping()) == 0 {
		if older, err = snapshot.PredatesField(ctx, slices.Min(ids)); err != nil {
			return false, err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFooters)
	group.Go(panics.Task(func() error {
		return im.eachDataFile(ctx, snapshot, func(file *table.File) {
			if older && !slices.ContainsFunc(ids, func(id int) bool { return !file.StatsLeaveOut(id) }) {
				return
			}
			group.Go(panics.Task(func() error {
				stores, err := datafile.Stores(ctx, snapshot.Table, file, schema, ids)
				if stores {
					return errFound
				}
				return err
			}))
		})
	}))
	err = group.Wait()
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

func (im *Imports) eachDataFile(ctx context.Context, snapshot *table.Snapshot, visit func(*table.File)) error {
	manifests, err := im.manifests.List(ctx, snapshot)
	if err != nil {
		return err
	}
	for _, manifest := range manifests {
		if manifest.Deletes {
			continue
		}
		files, err := im.manifests.Files(ctx, snapshot, manifest)
		if err != nil {
			return err
		}
		for i := range files {
			if err := ctx.Err(); err != nil {
				return err
			}
			visit(&files[i])
		}
	}
	return nil
}
