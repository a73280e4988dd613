package differ

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/differ/internal/plan"
	"github.com/feedd/feedd/differ/internal/project"
	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/filter"
)

// Request names two snapshots of one table, and the view of it whose changes are wanted.
type Request struct {
	// From and To are any two snapshots. Nil is a table without rows.
	From, To *table.Snapshot
	// Schema is the one in which the rows of both are read.
	Schema *change.Schema
	// Columns is the subset of Schema that is compared and delivered. Nil is all of it.
	Columns *change.Schema
	// Key holds the IDs of the delivered fields that pair rows into updates. Without any, the table's own key does.
	Key []int
	// Filter, if set, keeps the rows for which it is true, before they are compared.
	Filter *filter.Filter
	// Ops are the changes to deliver and count. None means all.
	Ops []change.Op
	// TrustRewrite believes that a replace commit changes no row, unless its row counts disprove that.
	// Otherwise the commit is checked by the totals of its rows' hashes, and diffed if those differ.
	TrustRewrite bool
	// Upsert gives the rows that equality deletes remove as their keys alone, with every other column null,
	// whether or not the table had them. It is refused where that could corrupt a copy indexed by the key.
	Upsert bool
	// Skip is how many of the changes to leave out at the start. They are still counted.
	Skip int64
	// Beside, if set, has the [Request.Fields] of other diffs of the same snapshots. Those that come to the same fields in all decode each
	// file once. That changes where batches are cut, and the diff also fails for the others' columns, or if the spill file is full.
	Beside []int
	// Part, if set, narrows the diff to a share of the changes. Skip and the counts are then the part's own, and Beside is ignored.
	Part Part
}

// Fields returns the IDs of the top-level fields that are delivered or filtered by.
func (r Request) Fields() (ids []int) {
	fields := cmp.Or(r.Columns, r.Schema).Fields
	if r.Filter != nil {
		fields = slices.Concat(fields, project.Only(r.Schema, r.Filter.FieldIDs()).Fields)
	}
	for _, field := range fields {
		ids = append(ids, field.ID)
	}
	return asSet(ids)
}

// Estimate is the size of a diff by its manifests, which writers may misstate.
type Estimate struct {
	// Rows counts those of the data files that came or went, and of the delete files that did and apply to other data.
	Rows int64 `json:"rows"`
	// Exposed counts the rows of the files that stay, if equality deletes came or went: one such delete may hit them all.
	Exposed int64 `json:"-"`
	// Bytes and Files count the files that may have to be read.
	Bytes int64 `json:"bytes"`
	Files int   `json:"files"`
}

// Diff is the planned difference of two snapshots. It is for one goroutine.
type Diff struct {
	engine  *Engine
	request Request
	// plan is nil if there is no snapshot at all.
	plan     *plan.Plan
	from, to *files.Table
	view     view
	// keyFiles are the equality deletes whose rows stand for the removed rows, in upsert mode.
	keyFiles []*table.File
	counts   change.Counts
	// portion is that of the request's part, while the diff runs.
	portion portion

	// runner and space hold all that the diff takes of the budget while it runs.
	runner *pipeline.Runner
	space  spool.Space
}

// Diff plans a diff from manifests alone. It holds no memory of the budget until [Diff.Batches].
func (e *Engine) Diff(ctx context.Context, request Request) (*Diff, error) {
	if request.Schema == nil || request.Skip < 0 {
		return nil, change.Errorf(change.InvalidArgument, "a diff needs a schema, and cannot skip fewer than no rows")
	}
	if !request.Part.IsZero() {
		if err := request.Part.Check(); err != nil {
			return nil, err
		}
		request.Beside = nil
	}
	d := &Diff{engine: e, request: request}
	var err error
	if request.From != nil || request.To != nil {
		d.plan, err = plan.Begin(ctx, e.manifests, plan.Input{
			From: request.From, To: request.To, Schema: request.Schema, Filter: request.Filter, TrustRewrite: request.TrustRewrite,
		})
		if err != nil {
			return nil, err
		}
	}
	if d.view, err = newView(request, d.plan); err != nil {
		return nil, err
	}
	if request.Beside != nil {
		d.view.ofAllViews = d.view.widened(request)
	}
	if d.plan == nil {
		return d, nil
	}
	d.to = d.filesOf(cmp.Or(request.To, request.From).Table)
	if d.from = d.to; request.From != nil && request.To != nil && request.From.Table != request.To.Table {
		d.from, d.to.Undone = d.filesOf(request.From.Table), request.From.Table.Schemas()
	}
	if request.Upsert {
		d.keyFiles, err = planUpsert(ctx, d.plan, d.view.key)
	}
	if err == nil && d.keyFiles == nil {
		err = d.plan.Complete(ctx)
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Diff) filesOf(t *table.Table) *files.Table {
	opened := d.engine.shared.Table(t, d.request.Schema)
	if d.request.Filter != nil {
		opened.Selection = d.request.Filter.String()
	}
	opened.Selection += d.request.Part.String()
	return opened
}

// Key returns what pairs the diff's rows into updates.
func (d *Diff) Key() change.Key { return d.view.key }

// Estimate returns the diff's size without reading a data or delete file.
func (d *Diff) Estimate() (estimate Estimate) {
	if d.isEmpty() {
		return estimate
	}
	hitsKept, kept := d.keyFiles != nil, int64(0)
	for _, entry := range d.plan.Entries {
		if d.plan.SaysNoMatch(entry.File()) {
			continue
		}
		estimate.Files, estimate.Bytes = estimate.Files+1, estimate.Bytes+max(entry.File().Size, 0)
		if hitsKept = hitsKept || entry.Kept(); !entry.Kept() {
			estimate.Rows += max(entry.File().Rows, 0)
		} else {
			kept += max(entry.File().Rows, 0)
		}
	}
	for _, file := range slices.Concat(d.plan.Gone.All, d.plan.New.All) {
		if !d.plan.MayMatch(file) {
			continue
		}
		estimate.Files, estimate.Bytes = estimate.Files+1, estimate.Bytes+max(cmp.Or(file.Length, file.Size), 0)
		if hitsKept {
			estimate.Rows += max(file.Rows, 0)
		}
		if file.Content == table.EqualityDeletes {
			estimate.Exposed = kept
		}
	}
	return estimate
}

func (d *Diff) isEmpty() bool { return d.plan == nil || len(d.plan.Entries)+len(d.keyFiles) == 0 }

// errStopped unwinds a diff whose consumer has left the loop.
var errStopped = errors.New("the consumer stopped")

// Batches yields the changes, in batches that are not empty and are released when the loop body returns.
// An error ends the sequence, and the changes before it are then not a whole step.
//
// The loop body may block for any time. The diff then gives back its memory, but for the batch, and goes on where it was.
func (d *Diff) Batches(ctx context.Context) iter.Seq2[change.Batch, error] {
	return func(yield func(change.Batch, error) bool) {
		err := d.Each(ctx, func(batch change.Batch) error {
			defer batch.Release()
			if !yield(batch, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(change.Batch{}, err)
		}
	}
}

// Each is [Diff.Batches] for a consumer that takes over each batch, and so can release it before it blocks.
// It returns the first error, which may be the consumer's.
func (d *Diff) Each(ctx context.Context, consumer func(change.Batch) error) error {
	d.counts = change.Counts{}
	defer d.retire()
	if d.isEmpty() {
		return nil
	}
	defer d.begin()()
	return d.run(ctx, func(batch change.Batch) error {
		return cmp.Or(d.runner.Yield(func() error { return consumer(batch) }), ctx.Err())
	})
}

// begin prepares to read files, and returns the function that frees all that the diff then holds.
func (d *Diff) begin() (end func()) {
	d.runner = &pipeline.Runner{Memory: d.engine.shared.Work, Tasks: d.segmentsAtOnce(), Idle: d.idle}
	d.space = d.engine.shared.Spill
	d.space.Group = &spool.Group{}
	return func() {
		d.space.Group.Close()
		d.from.Close()
		d.to.Close()
	}
}

// idle moves what the diff keeps to the spill file, and closes its files.
func (d *Diff) idle() {
	d.space.Group.Spill()
	d.from.CloseIdleFiles()
	d.to.CloseIdleFiles()
}

func (d *Diff) run(ctx context.Context, deliver func(change.Batch) error) (err error) {
	defer func() { d.portion = portion{} }()
	if d.portion, err = d.divide(ctx); err != nil {
		return err
	}
	// Rows on one side alone are the step's changes as they are, unless some stand for keys or belong to another part.
	entries, mayStream := d.portion.entries, d.keyFiles == nil && d.portion.delivered == nil
	only := func(has func(plan.Entry) bool) bool {
		return mayStream && !slices.ContainsFunc(entries, func(entry plan.Entry) bool { return !has(entry) })
	}
	switch {
	case only(func(entry plan.Entry) bool { return entry.From == nil }):
		return d.stream(ctx, change.OpInsert, d.resolveAhead(ctx, entries), deliver)
	case only(func(entry plan.Entry) bool { return entry.To == nil }):
		return d.stream(ctx, change.OpDelete, d.resolveAhead(ctx, entries), deliver)
	}
	removed, added, err := d.resolveAll(ctx, entries, d.keyFiles)
	switch {
	case err != nil:
		return err
	case mayStream && d.request.Part.Unpaired:
		return d.streamUnpaired(ctx, removed, added, deliver)
	case !mayStream || slices.ContainsFunc(removed, (*candidates).isScattered) || slices.ContainsFunc(added, (*candidates).isScattered):
	case len(removed) == 0:
		return d.stream(ctx, change.OpInsert, oneWindow(added), deliver)
	case len(added) == 0:
		return d.stream(ctx, change.OpDelete, oneWindow(removed), deliver)
	}
	if same, err := d.changesNothing(ctx, removed, added); same || err != nil {
		return err
	}
	return d.compare(ctx, removed, added, deliver)
}

// retire lets the cache know of the files that the step removes.
func (d *Diff) retire() {
	if d.plan == nil {
		return
	}
	for _, entry := range slices.Concat(d.plan.Entries, d.plan.Rewritten) {
		if entry.To == nil {
			d.from.File(entry.From).Retire()
		}
	}
	for _, file := range d.plan.Gone.All {
		d.from.File(file).Retire()
	}
}

// Counts sums up the whole diff, skipped changes included, once [Diff.Batches] has ended without an error.
func (d *Diff) Counts() change.Counts { return d.counts }

// Close frees the plan. Only [Diff.Key] and [Diff.Counts] may be used afterwards.
func (d *Diff) Close() { d.plan, d.keyFiles = nil, nil }

func (d *Diff) wants(op change.Op) bool {
	return len(d.request.Ops) == 0 || slices.Contains(d.request.Ops, op)
}
