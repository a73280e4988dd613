package differ

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/differ/internal/project"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/table"
)

// lookBack is how many commits are searched for equality deletes, as a compaction may have left none.
const lookBack = 4

// warmer owns the goroutine that fills the cache. It works on one table at a time, and on the
// latest request for each. It uses as many threads as a diff, since the next commit's would otherwise do the rest.
type warmer struct {
	ctx    context.Context
	cancel context.CancelFunc
	done   sync.WaitGroup

	mu      sync.Mutex
	waiting []Request
	running bool
}

// Warm prepares for the commits that will follow a snapshot of a table with equality deletes:
// it indexes the keys of its data files, and decodes them as far as the cache has room.
// It returns at once. The work ends with the engine, and a failure only leaves the cache colder.
func (e *Engine) Warm(ctx context.Context, snapshot *table.Snapshot, like Request) {
	w := &e.warmer
	w.mu.Lock()
	defer w.mu.Unlock()
	if snapshot == nil || like.Schema == nil || like.Upsert || ctx.Err() != nil || w.ctx.Err() != nil {
		return
	}
	like.From, like.To = nil, snapshot
	w.waiting = append(slices.DeleteFunc(w.waiting, func(other Request) bool {
		return other.To.Table.UUID() == snapshot.Table.UUID()
	}), like)
	if !w.running {
		w.running = true
		w.done.Go(func() {
			for request, ok := w.next(); ok; request, ok = w.next() {
				_ = e.warm(w.ctx, request) // the diff that needs the file will report it
			}
		})
	}
}

func (w *warmer) next() (request Request, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running = len(w.waiting) > 0 && w.ctx.Err() == nil; w.running {
		request = w.waiting[0]
		w.waiting = slices.Delete(w.waiting, 0, 1)
	}
	return request, w.running
}

func (w *warmer) stop() {
	w.mu.Lock()
	w.cancel()
	w.mu.Unlock()
	w.done.Wait()
}

func (e *Engine) warm(ctx context.Context, request Request) (err error) {
	defer panics.Recover(&err)
	like, err := e.latestEqualityDelete(ctx, request.To)
	if like == nil || err != nil {
		return err
	}
	if _, ok := project.Paths(cmp.Or(request.Columns, request.Schema), like.EqualityIDs); ok && len(request.Key) == 0 {
		request.Key = like.EqualityIDs // then the next commits will not read row IDs
	}
	d, err := e.Diff(ctx, request)
	if err != nil {
		return err
	}
	defer d.begin()()
	if err := d.warmKeys(ctx, like); err != nil {
		return err
	}
	return d.warmRows(ctx)
}

func (e *Engine) latestEqualityDelete(ctx context.Context, snapshot *table.Snapshot) (*table.File, error) {
	history := snapshot.Table.History()
	for step := 0; snapshot != nil && step < lookBack; step++ {
		manifests, err := e.manifests.List(ctx, snapshot)
		if err != nil {
			return nil, err
		}
		for _, manifest := range manifests {
			if !manifest.Deletes {
				continue
			}
			deletes, err := e.manifests.Files(ctx, snapshot, manifest)
			if err != nil {
				return nil, err
			}
			if at := slices.IndexFunc(deletes, func(f table.File) bool { return f.Content == table.EqualityDeletes }); at >= 0 {
				return &deletes[at], nil
			}
		}
		if snapshot, err = history.Parent(ctx, snapshot); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// errNoRoom ends the warming of a table that the cache cannot hold.
var errNoRoom = errors.New("the cache is full")

func (d *Diff) warmKeys(ctx context.Context, like *table.File) error {
	entries := d.plan.Entries
	return pipeline.Each(ctx, d.filesAtOnce(), len(entries), func(ctx context.Context, i int) error {
		file := d.to.File(entries[i].To)
		if room, err := file.WarmIndex(ctx, like); !room || err != nil {
			return cmp.Or(err, errNoRoom)
		}
		_, err := file.DeletedByEquality(ctx, slices.Concat(d.plan.Common.Equalities(file.Entry), d.plan.New.Equalities(file.Entry)))
		return err
	})
}

func (d *Diff) warmRows(ctx context.Context) error {
	for entries := range slices.Chunk(d.plan.Entries, windowFiles) {
		var tasks []pipeline.Task[decoded]
		for _, entry := range entries {
			all, err := newCandidates(ctx, d.to.File(entry.To), d.view.compared)
			if err != nil {
				return err
			}
			for _, c := range segments(d.view.compared, all) {
				tasks = append(tasks, newTask(c, 0, func(ctx context.Context, _ func(decoded) error) error {
					if !c.file.WarmRows(ctx, d.view.compared, c.extent) || d.request.Filter != nil && !c.file.WarmRows(ctx, d.view.filtered, c.extent) {
						return errNoRoom
					}
					return nil
				}))
			}
		}
		if err := runTasks(ctx, d, tasks, nil); err != nil {
			return err
		}
	}
	return nil
}
