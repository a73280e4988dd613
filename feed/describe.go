package feed

import (
	"context"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/feed/internal/view"
	"github.com/feedd/feedd/table"
)

// Description is a table as a subscriber may see it.
type Description struct {
	Table *table.Table
	// Schema is the current one, through the view.
	Schema *change.Schema
	// Key is the view's, else the schema's identifier fields. Without either, each step finds its own.
	Key change.Key
	// Head and Oldest are the ends of the branch. They are nil if it has no snapshot.
	Head, Oldest *Commit
}

// Describe describes the table through its default options.
func (f *Feed) Describe(ctx context.Context) (Description, error) {
	return f.DescribeWith(ctx, f.Defaults())
}

// DescribeWith describes the table through the options' view and branch.
func (f *Feed) DescribeWith(ctx context.Context, options Options) (Description, error) {
	return query(ctx, f, options.Branch, func(on branch) (Description, error) { return f.describe(ctx, on, options.View) })
}

func (f *Feed) describe(ctx context.Context, on branch, chosen View) (Description, error) {
	description := Description{Table: on.Version}
	withheld, err := f.withheld.Bind(ctx, on.Version, chosen.Withhold, change.Cursor{})
	if err != nil {
		return description, err
	}
	bound, err := view.Bind(chosen, withheld, on.Version, on.Version.Schema())
	if err != nil {
		return description, err
	}
	current, err := bound.Fit(on.Version, on.Version.Schema(), nil, change.FieldSet{})
	if err != nil {
		return description, err
	}
	description.Schema = current.Delivered
	if len(current.Key) > 0 {
		description.Key = change.Key{Source: change.KeyFromOption, FieldIDs: current.Key}
	} else if ids := current.Delivered.IdentifierFieldIDs; len(ids) > 0 {
		description.Key = change.Key{Source: change.KeyFromIdentifierFields, FieldIDs: ids}
	}
	head, err := on.Head(ctx)
	if err != nil {
		return description, err
	}
	first, err := plan.Oldest(ctx, on.Version.History(), head)
	description.Head, description.Oldest = commitOf(head, chosen), commitOf(first, chosen)
	return description, err
}
