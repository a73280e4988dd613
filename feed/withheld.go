package feed

import (
	"context"
	"errors"
	"regexp"
	"sync"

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

// partitionValue matches the end of a folder such as "region=eu/", also where a URL has escaped it. A quote ends a path only before a space or a stop.
var partitionValue = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(=|%3[Dd])(?:[^/"\\]|\\.|"+[^/" :,;)])*"*(/|%2[Ff])`)
})

// Redact keeps the values that the options withhold out of an error. It may name a data file, whose folders spell its partition's values.
// A feed's own errors have been through it.
func (o Options) Redact(err error) error {
	if err == nil || len(o.Withhold) == 0 {
		return err
	}
	// Whoever looks for the reason must not find the text behind it.
	if typed, is := errors.AsType[*change.Error](err); is {
		return &change.Error{Reason: typed.Reason, Oldest: typed.Oldest, Err: withoutPartitions{err}}
	}
	return withoutPartitions{err}
}

// withoutPartitions hides every partition's value, since a folder's name need not be that of its column.
type withoutPartitions struct{ cause error }

func (w withoutPartitions) Error() string {
	return partitionValue().ReplaceAllString(w.cause.Error(), "${1}…${2}")
}

func (w withoutPartitions) Unwrap() error { return w.cause }
