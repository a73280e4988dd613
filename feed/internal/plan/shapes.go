package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/view"
	"github.com/feedd/feedd/table"
)

// stepAfter gives a transition its schema, for a reader at the end of the previous step with rows in the held shape.
func (p Planner) stepAfter(ctx context.Context, previous change.Cursor, held *view.Shape, next Transition) (*Step, error) {
	schema, schemaFrom, err := p.schemaOf(ctx, previous, held, next)
	if err != nil {
		return nil, err
	}
	fitted, err := p.ShapeAfter(previous, held, schema)
	if err != nil {
		return nil, err
	}
	keepsRows, err := p.keepsRows(ctx, held, fitted, next)
	if err != nil {
		return nil, err
	}
	if !keepsRows || p.remapped(previous, held, next) {
		next = Transition{change.StepReset, nil, next.To}
	}
	// A catalog's history gives schema IDs out again, so there a schema is known by its snapshot alone.
	differs := held == nil || !held.LooksLike(fitted) || p.Version.HasCatalogHistory() && !previous.SchemaFrom.Valid
	return &Step{Transition: next, Shape: fitted, Start: change.Cursor{
		Table: p.Version.UUID(), View: fitted.Digest(next.IsCompaction(), p.readerOf(next.To)), Kind: next.Kind, From: RefOf(next.From), To: RefOf(next.To),
		CommitMillis: max(millisOf(next.From), millisOf(next.To)),
		SchemaID:     schema.ID, SchemaFrom: schemaFrom, Withheld: fitted.Withheld,
		Announces: differs || previous.Kind == 0 || next.Kind == change.StepReset,
	}}, nil
}

// keepsRows reports whether the rows that the reader holds can take on the transition's shape. Its error says that the view cannot.
func (p Planner) keepsRows(ctx context.Context, held, fitted *view.Shape, next Transition) (_ bool, err error) {
	var reused []int
	if p.Version.HasCatalogHistory() {
		if reused, err = p.reusedIDs(ctx, held, fitted, next); err == nil {
			err = p.Binding.CheckBound(p.Version, held, fitted, reused)
		}
	}
	if err = cmp.Or(err, fitted.CheckFilter(next.snapshot())); err != nil || len(reused) > 0 {
		return false, err
	}
	if next.From == nil {
		return true, nil
	}
	return p.Imports.CanCarryOver(ctx, held, fitted, next.From)
}

// remapped reports whether a transition is read by another name mapping than the rows that the reader holds at a cursor.
func (p Planner) remapped(at change.Cursor, held *view.Shape, next Transition) bool {
	return held != nil && next.From != nil && held.Remapped(at, p.readerOf(next.To), p.Unmapped)
}

// readerOf returns the version that reads the files of a snapshot, which may be nil.
func (p Planner) readerOf(snapshot *table.Snapshot) *table.Table {
	if snapshot == nil {
		return p.Version
	}
	return snapshot.Table
}

// reusedIDs returns the fields of both shapes that may be two columns with one ID: they differ in name,
// and the transition leaves the reader's line of history at a snapshot that did not have them, or crosses a forced merge.
func (p Planner) reusedIDs(ctx context.Context, held, fitted *view.Shape, next Transition) ([]int, error) {
	if held == nil || next.From == nil || next.To == nil {
		return nil, nil
	}
	renamed := view.Renamed(held, fitted)
	if len(renamed) == 0 {
		return nil, nil
	}
	onward, fork, err := walkToFork(ctx, p.Version.History(), next.From, next.To)
	if err != nil || fork == nil {
		return renamed, err
	}
	back, _, err := walkToFork(ctx, p.Version.History(), fork, next.From)
	if err != nil || slices.ContainsFunc(slices.Concat(onward, back), func(s *table.Snapshot) bool { return s.Forked && !s.Ref.Same(fork.Ref) }) {
		return renamed, err
	}
	if fork.Ref.Same(next.From.Ref) {
		return nil, nil
	}
	return slices.DeleteFunc(renamed, func(id int) bool {
		_, had := fork.Schema.Column(id)
		return had
	}), nil
}

// ShapeAfter fits a schema for a reader at a cursor with rows in the held shape, which it returns if nothing has changed.
func (p Planner) ShapeAfter(at change.Cursor, held *view.Shape, schema *change.Schema) (*view.Shape, error) {
	var kept change.FieldSet
	if at.Table == p.Version.UUID() {
		kept = at.Withheld
	}
	if held == nil {
		return p.Binding.Fit(p.Version, schema, nil, kept)
	}
	if held.Source == schema && !p.Binding.Withholds() {
		return held, nil
	}
	fitted, err := p.Binding.Fit(p.Version, schema, held.Source, kept)
	if err == nil && held.Source == schema && held.Withheld == fitted.Withheld {
		return held, nil
	}
	return fitted, err
}

// schemaOf returns the schema of the transition's end, unless the reader has one from a later snapshot that can read the end's files.
func (p Planner) schemaOf(ctx context.Context, previous change.Cursor, held *view.Shape, next Transition) (*change.Schema, change.SnapshotRef, error) {
	switch end := cmp.Or(next.To, next.From); {
	case end != nil && p.Version.HasCatalogHistory():
		// No later commit comes in the schema of a line that was abandoned.
		return end.Schema, end.Ref, nil
	case next.To == nil && held == nil:
		return p.Version.Schema(), change.SnapshotRef{}, nil
	case next.To == nil:
		return held.Source, previous.SchemaFrom, nil
	case held == nil || next.From == nil || next.To.Schema.ID == held.Source.ID || next.To.Parent.Same(previous.SchemaFrom):
		return next.To.Schema, next.To.Ref, nil
	}
	origin, err := p.Snapshot(ctx, previous.SchemaFrom)
	if err != nil && !change.IsLost(err) {
		return nil, change.SnapshotRef{}, err
	}
	origin = cmp.Or(origin, next.From)
	later, err := table.Later(ctx, p.Version.History(), origin, next.To)
	if later == origin && view.ReadsAlike(next.To.Schema, held.Source) {
		return held.Source, origin.Ref, err
	}
	return next.To.Schema, next.To.Ref, err
}

// ShapeAt returns the shape of the rows of a reader at the cursor, or nil if expiry has removed its schema.
// It may have fields that are withheld by now.
func (p Planner) ShapeAt(ctx context.Context, cursor change.Cursor) (*view.Shape, error) {
	schema, err := p.SchemaAt(ctx, cursor)
	if schema == nil {
		return nil, err
	}
	return p.Binding.FitWithout(p.Version, schema, nil, cursor.Withheld.IDs())
}

// SchemaAt returns the schema of a cursor's step, or nil if expiry has removed it.
func (b Branch) SchemaAt(ctx context.Context, cursor change.Cursor) (*change.Schema, error) {
	switch origin, err := b.Snapshot(ctx, cursor.SchemaFrom); {
	case err != nil && !change.IsLost(err):
		return nil, err
	case origin != nil && origin.Schema.ID == cursor.SchemaID:
		return origin.Schema, nil
	case cursor.SchemaFrom.Valid && b.Version.HasCatalogHistory():
		return nil, nil
	}
	schema, _ := b.Version.SchemaByID(cursor.SchemaID)
	return schema, nil
}
