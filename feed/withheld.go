package feed

import (
	"context"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/feed/internal/withhold"
	"github.com/feedd/feedd/table"
)

// KindWithheld is the kind of the records of what the tables with one name have withheld. Each has its table's UUID in its cursor.
const KindWithheld = withhold.Kind

// ErrWithholdInDoubt is the cause of the error for a table of which it is not certain what to withhold.
var ErrWithholdInDoubt = withhold.ErrDoubt

// Remember has the feed store the fields that it withholds, so that it need not refuse the table
// once old schemas are removed, and can take bare field IDs. Call it before the feed is used.
func (f *Feed) Remember(store checkpoint.Store) { f.withheld = withhold.NewKeeper(f.name, store) }

// Consult has a feed that stores nothing go by what a server has stored. Call it before the feed is used.
func (f *Feed) Consult(store checkpoint.Store) { f.withheld.Consult(store) }

// BindWithheld stores what the default options withhold of a version, as a reader of it would.
func (f *Feed) BindWithheld(ctx context.Context, version *table.Table) error {
	if _, err := f.withheld.Bind(ctx, version, f.Defaults().Withhold, change.Cursor{}); err != nil {
		return f.explain(err)
	}
	return nil
}
