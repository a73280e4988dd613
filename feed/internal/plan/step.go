package plan

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed/internal/view"
	"github.com/feedd/feedd/table"
)

// Step is a hop with its schema: all that decides its events.
type Step struct {
	Hop
	Start change.Cursor
	Shape *view.Shape
	// Continues says that To lies within a transaction. The metadata forgets that, so a journal keeps it for a step that must not change.
	Continues bool
	// Repeats says that the reader may have some of the step. Pending is what its journal has once the step has begun.
	Repeats bool
	Pending []change.Cursor
}

// IsCompaction reports whether the hop is a commit that says that it changes no row.
func (h Hop) IsCompaction() bool { return h.Kind == change.StepCommit && h.To.Operation == "replace" }

func (h Hop) snapshot() change.SnapshotRef { return RefOf(cmp.Or(h.To, h.From)) }

// End returns the cursor of a reader that has the whole step, but for its count of events.
func (s *Step) End() change.Cursor {
	end := s.Start
	end.Done = true
	return end
}

// Preamble returns the events that come before the rows.
func (s *Step) Preamble() []change.Op {
	var ops []change.Op
	if s.Kind == change.StepReset && s.Shape.Truncates() {
		ops = append(ops, change.OpTruncate)
	}
	if s.Start.Announces {
		ops = append(ops, change.OpSchema)
	}
	return ops
}

// Request asks the differ for the step's rows after the first skip.
func (s *Step) Request(skip int64) differ.Request {
	request := s.Shape.Request(s.Start, s.From, s.To)
	request.Skip = skip
	return request
}

// Describe returns the step as its events carry it.
func (s *Step) Describe(name string, key change.Key) *change.Step {
	described := &change.Step{Table: name, Start: s.Start, Schema: s.Shape.Delivered, Key: key, Continues: s.Continues, CommittedAt: time.Unix(0, 0).UTC()}
	switch {
	case s.To != nil:
		described.CommittedAt, described.Operation = s.To.Time, s.To.Operation
	case s.From != nil:
		described.CommittedAt = s.From.Time
	}
	return described
}

// stepAfter gives a hop its schema, for a reader at the end of the previous step with rows in the held shape.
func (p Planner) stepAfter(ctx context.Context, previous change.Cursor, held *view.Shape, next Hop) (*Step, error) {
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
		next = Hop{change.StepReset, nil, next.To}
	}
	// Where IDs fork, a schema is known by its snapshot alone.
	differs := held == nil || !held.LooksLike(fitted) || p.forksIDs() && !previous.SchemaFrom.Valid
	return &Step{Hop: next, Shape: fitted, Start: change.Cursor{
		Table: p.Version.UUID(), View: fitted.Digest(next.IsCompaction(), p.readerOf(next.To)), Kind: next.Kind, From: RefOf(next.From), To: RefOf(next.To),
		CommitMillis: max(millisOf(next.From), millisOf(next.To)),
		SchemaID:     schema.ID, SchemaFrom: schemaFrom, Withheld: fitted.Withheld,
		Announces: differs || previous.Kind == 0 || next.Kind == change.StepReset,
	}}, nil
}

// keepsRows reports whether the rows that the reader holds can take on the hop's shape. Its error says that the view cannot.
func (p Planner) keepsRows(ctx context.Context, held, fitted *view.Shape, next Hop) (_ bool, err error) {
	var reused []int
	if p.forksIDs() {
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
	return p.Imports.TakesOn(ctx, held, fitted, next.From)
}

// remapped reports whether a hop is read by another name mapping than the rows that the reader holds at a cursor.
func (p Planner) remapped(at change.Cursor, held *view.Shape, next Hop) bool {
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
// and the hop leaves the reader's line of history at a snapshot that did not have them, or crosses a forced merge.
func (p Planner) reusedIDs(ctx context.Context, held, fitted *view.Shape, next Hop) ([]int, error) {
	if held == nil || next.From == nil || next.To == nil {
		return nil, nil
	}
	renamed := view.Renamed(held, fitted)
	if len(renamed) == 0 {
		return nil, nil
	}
	onward, fork, err := climb(ctx, p.Version.History(), next.From, next.To)
	if err != nil || fork == nil {
		return renamed, err
	}
	back, _, err := climb(ctx, p.Version.History(), fork, next.From)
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

// schemaOf returns the schema of the hop's end, unless the reader has one from a later snapshot that can read the end's files.
func (p Planner) schemaOf(ctx context.Context, previous change.Cursor, held *view.Shape, next Hop) (*change.Schema, change.SnapshotRef, error) {
	switch end := cmp.Or(next.To, next.From); {
	case end != nil && p.forksIDs():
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
	if err != nil && !IsLost(err) {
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
	origin, err := p.Snapshot(ctx, cursor.SchemaFrom)
	if err != nil && !IsLost(err) {
		return nil, err
	}
	schema, known := p.Version.SchemaByID(cursor.SchemaID)
	if origin != nil && origin.Schema.ID == cursor.SchemaID {
		schema, known = origin.Schema, true
	} else if cursor.SchemaFrom.Valid && p.forksIDs() {
		known = false
	}
	if !known {
		return nil, nil
	}
	return p.Binding.FitWithout(p.Version, schema, nil, cursor.Withheld.IDs())
}

func millisOf(snapshot *table.Snapshot) int64 {
	if snapshot == nil {
		return 0
	}
	return snapshot.Time.UnixMilli()
}
