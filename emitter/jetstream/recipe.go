package jetstream

import (
	"context"
	"fmt"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/internal/wire/subject"
)

// recipe is all that decides a step's bytes, besides its cursor.
type recipe struct {
	frame.Layout
	View feed.View `json:"view,omitzero"`
	// RouteColumns are the names under which the layout's route fields were found.
	RouteColumns []string `json:"route_columns,omitempty"`
}

// currentRecipe returns the recipe for new steps, and the table whose field IDs it has, if it has any.
func (s *session) currentRecipe(ctx context.Context) (recipe, [16]byte, error) {
	size := int(min(s.Conn.MaxPayload(), frame.ChunkBytes))
	if limit := int(s.stream.CachedInfo().Config.MaxMsgSize); limit > 0 {
		size = min(size, limit)
	}
	routing, table, err := s.currentRouting(ctx)
	return recipe{View: s.Options.View, RouteColumns: s.Config.RouteColumns, Layout: frame.Layout{
		Framing: frame.Version, Encoding: encoding.Version, Format: s.Config.format(), Subject: subject.Table(s.Config.prefix(), s.Feed.Name()),
		BatchRows: s.Config.batchRows(), BatchBytes: min(s.Config.batchBytes(), size*3/4), MessageBytes: size,
		RouteFields: routing.Columns, Shards: routing.Shards, ShardKey: routing.Key,
	}}, table, err
}

func (s *session) currentRouting(ctx context.Context) (routing subject.Routing, table [16]byte, _ error) {
	if len(s.Config.RouteColumns) == 0 && s.Config.Shards == 0 {
		return routing, table, nil
	}
	description, err := s.Feed.DescribeWith(ctx, s.Options)
	if err != nil {
		return routing, table, err
	}
	if s.Config.Shards > 0 {
		routing.Shards, routing.Key = s.Config.Shards, description.Key.FieldIDs
	}
	routing.Columns, err = s.routeFields(description)
	return routing, description.Table.UUID(), err
}

// routeFields finds the routing columns. Names that are bound stay so, through any rename.
func (s *session) routeFields(description feed.Description) (ids []int, _ error) {
	typed := s.Config.RouteColumns
	if len(typed) > 0 && s.Options.Upsert {
		return nil, change.Errorf(change.InvalidArgument, "in upsert mode a delete has only its key, so route_columns cannot route it: use shards")
	}
	step, last := s.ledger.lastPromise()
	if step.Table == description.Table.UUID() && len(typed) > 0 && slices.Equal(last.RouteColumns, typed) && hasFields(description.Schema, last.RouteFields) {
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
