package jetstream

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/internal/wire/subject"
)

// layout is the publisher's part of a [journal.Recipe].
type layout struct {
	frame.Layout
	// RouteColumns are the names under which the route fields were found.
	RouteColumns []string `json:"route_columns,omitempty"`
}

// boundRecipe is the recipe for new steps of the table whose field IDs it has.
type boundRecipe struct {
	layout
	table  [16]byte
	stored *journal.Recipe
}

func (s *session) layoutOf(recipe *journal.Recipe) (l layout, _ error) {
	if recipe == s.recipe.stored {
		return s.recipe.layout, nil
	}
	if json.Unmarshal(recipe.Layout, &l) != nil || !l.IsCurrent() {
		return l, change.Errorf(change.Unsupported,
			"another release of feedd began a step of table %q, and wrote other bytes than this one: let that release finish it, or %s", s.Feed.Name(), s.resetAdvice())
	}
	return l, nil
}

// lastLayout returns that of the newest step, if there is one, and that step's table.
func (s *session) lastLayout() (l layout, table [16]byte) {
	if len(s.Steps) == 0 {
		return l, table
	}
	last := s.Steps[len(s.Steps)-1]
	_ = json.Unmarshal(last.Recipe.Layout, &l) // It binds nothing then, and is refused if its step must come again.
	return l, last.Start.Table
}

func (s *session) bindRecipe(ctx context.Context, table [16]byte) error {
	if s.recipe.stored != nil && s.recipe.table == table {
		return nil
	}
	current, err := s.currentLayout(ctx)
	if err != nil {
		return err
	}
	stored, err := s.recipeOf(current)
	// Steps share a recipe in the journal.
	if n := len(s.Steps); n > 0 && reflect.DeepEqual(s.Steps[n-1].Recipe, stored) {
		stored = s.Steps[n-1].Recipe
	}
	s.recipe = boundRecipe{current, table, stored}
	return err
}

func (s *session) recipeOf(l layout) (*journal.Recipe, error) {
	text, err := json.Marshal(l)
	return &journal.Recipe{View: s.Options.View, Layout: text}, err
}

func (s *session) currentLayout(ctx context.Context) (layout, error) {
	config, size := s.job.Config, int(min(s.job.JS.Conn().MaxPayload(), frame.ChunkBytes))
	if limit := int(s.stream.CachedInfo().Config.MaxMsgSize); limit > 0 {
		size = min(size, limit)
	}
	// A message must fit the stream.
	size = int(min(int64(size), s.window.MaxBytes/2))
	routing, err := s.currentRouting(ctx)
	return layout{RouteColumns: config.RouteColumns, Layout: frame.Layout{
		Framing: frame.Version, Encoding: encoding.Version, Format: config.format(), Subject: subject.Table(config.prefix(), s.Feed.Name()),
		BatchRows: config.batchRows(), BatchBytes: min(config.batchBytes(), size*3/4), MessageBytes: size,
		RouteFields: routing.Columns, Shards: routing.Shards, ShardKey: routing.Key,
	}}, err
}

func (s *session) currentRouting(ctx context.Context) (routing subject.Routing, _ error) {
	if !s.job.Config.routes() {
		return routing, nil
	}
	description, err := s.Feed.DescribeWith(ctx, s.Options)
	if err != nil {
		return routing, err
	}
	if shards := s.job.Config.Shards; shards > 0 {
		routing.Shards, routing.Key = shards, description.Key.FieldIDs
	}
	routing.Columns, err = s.routeFields(description)
	return routing, err
}

// routeFields finds the routing columns. Names that are bound stay so, through any rename.
func (s *session) routeFields(description feed.Description) (ids []int, _ error) {
	typed := s.job.Config.RouteColumns
	if len(typed) > 0 && s.Options.Upsert {
		return nil, change.Errorf(change.InvalidArgument, "in upsert mode a delete has only its key, so route_columns cannot route it: use shards")
	}
	last, table := s.lastLayout()
	if table == description.Table.UUID() && len(typed) > 0 && slices.Equal(last.RouteColumns, typed) && hasFields(description.Schema, last.RouteFields) {
		return last.RouteFields, nil
	}
	for _, name := range typed {
		column, err := names.Evolved(description.Schema, description.Table.Schemas(), name)
		if err != nil {
			return nil, fmt.Errorf("route_columns of table %q: %w", s.Feed.Name(), err)
		}
		if column.Type.IsNested() || column.Type.Kind == change.Variant {
			return nil, change.Errorf(change.InvalidArgument, "route_columns of table %q: %q is a %s: choose a column of single values", s.Feed.Name(), name, column.Type.Kind)
		}
		ids = append(ids, column.ID)
	}
	return ids, nil
}

func hasFields(schema *change.Schema, ids []int) bool {
	return !slices.ContainsFunc(ids, func(id int) bool {
		_, has := schema.Column(id)
		return !has
	})
}

// noticeNewSettings gives consumers what they need to follow a change of format or routing.
func (s *session) noticeNewSettings() {
	if last, _ := s.lastLayout(); last.Format != "" && last.Format != s.job.Config.format() {
		s.Options.Announce = true
	}
	if s.Move != "" {
		s.Routing = "" // The operator has said what consumers hold.
	}
	// Workers get none of the rows until they are routed, so that does not wait for a commit.
	if s.Routing == unrouted && s.job.Config.routes() {
		_ = s.AskReset("rows that were published have no route")
	}
}

// admit refuses a new step whose rows would be deleted on other routes than they were inserted on.
func (s *session) admit(ctx context.Context, step *change.Step, routing string) error {
	// A routing column that the step lacks may have been dropped, or be newer than the step.
	if fields := s.recipe.RouteFields; !hasFields(step.Schema, fields) {
		version, err := s.Feed.Table(ctx)
		if err != nil {
			return err
		}
		if !hasFields(version.Schema(), fields) {
			return change.Errorf(change.InvalidArgument, "a column among the route_columns %q has been dropped from table %q: route by another", s.recipe.RouteColumns, s.Feed.Name())
		}
	}
	if step.From().Valid && s.Routing != "" && routing != "" && routing != s.Routing {
		return s.AskReset("rows that were published now belong to other routes")
	}
	return nil
}
