package plan

import (
	"context"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// Begin returns the start of a backfill or a reset. Before is where the reader was, if anywhere.
func (p Planner) Begin(ctx context.Context, before change.Cursor, kind change.StepKind, target *table.Snapshot) (change.Cursor, error) {
	if target == nil && kind == change.StepBackfill {
		return p.After(before, nil)
	}
	first, err := p.stepAfter(ctx, change.Cursor{Table: before.Table, Withheld: before.Withheld}, nil, Transition{kind, nil, target})
	if err != nil {
		return before, err
	}
	return first.Start, nil
}

// After returns the cursor at the end of a snapshot, for a reader that has not been told anything.
func (p Planner) After(before change.Cursor, snapshot *table.Snapshot) (change.Cursor, error) {
	schema := p.Version.Schema()
	if snapshot != nil {
		schema = snapshot.Schema
	}
	held, err := p.ShapeAfter(before, nil, schema)
	if err != nil {
		return before, err
	}
	return change.Cursor{
		Table: p.Version.UUID(), View: held.Digest(false, p.readerOf(snapshot)), To: RefOf(snapshot), SchemaID: schema.ID, SchemaFrom: RefOf(snapshot), Done: true,
		CommitMillis: millisOf(snapshot), Withheld: held.Withheld,
	}, nil
}
