package jetstream

import (
	"context"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/wire/subject"
)

// precedent is what the stream's consumers have from its earlier steps. A field is empty if it binds no later step.
type precedent struct {
	format  encoding.Format
	routing string
}

// detour is a step that takes the place of the feed's next one. It ends the run, of which the stream then has every earlier step.
type detour struct {
	start change.Cursor
	why   string
}

func (d *detour) Error() string { return d.why }

// admit refuses a new step that cannot follow the precedent as it is, with a detour if one will do. Routing is the step's.
func (s *session) admit(ctx context.Context, r run, before precedent, step *change.Step, routing string) error {
	if r.table != [16]byte{} && r.table != step.Start.Table {
		return &detour{step.Start, "the table is a new one, so its routing columns are found again"}
	}
	if err := s.checkRouteFields(ctx, r.recipe, step); err != nil {
		return err
	}
	if step.Start.From.Valid && before.routing != "" && routing != "" && routing != before.routing {
		return &detour{subject.StartOver(step.Start, change.StepReset), "rows that were published now belong to other routes, so a reset routes them again"}
	}
	if before.format != "" && before.format != r.recipe.Format && !step.Start.Announces {
		announcing := step.Start
		announcing.Announces = true
		return &detour{announcing, "the format has changed, so the schema is published again"}
	}
	return nil
}

// checkRouteFields tells a routing column that was dropped from one that the step is too old to have.
func (s *session) checkRouteFields(ctx context.Context, r recipe, step *change.Step) error {
	if hasFields(step.Schema, r.RouteFields) {
		return nil
	}
	version, err := s.Feed.Table(ctx)
	if err == nil && !hasFields(version.Schema(), r.RouteFields) {
		return change.Errorf(change.ColumnDropped, "a column among the route_columns %q has been dropped from table %q: route by another", r.RouteColumns, s.Feed.Name())
	}
	return err
}

// take returns where to go on from. A reset has yet to pass the brake, and stays out of the checkpoint until
// it has, so that putting a setting back withdraws it. Any other step has passed the brake, and is published here.
func (s *session) take(ctx context.Context, d *detour, r run) (change.Cursor, error) {
	s.Logger.Info(d.why, "table", s.Feed.Name(), "snapshot", d.start.To)
	if d.start.Kind == change.StepReset {
		return d.start, nil
	}
	r.from, r.place = d.start, s.end()
	err := s.runStep(ctx, r)
	return s.ledger.cursor, err
}
