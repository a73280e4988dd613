package served

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/server/sources"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
)

// silentCatalog never answers.
type silentCatalog struct{ watcher.Catalog }

func (silentCatalog) Load(ctx context.Context, _ watcher.Name, _ *table.Table) (*table.Table, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAClosedTableSaysWhyAndNotThatItIsMissing(t *testing.T) {
	engine, err := differ.New(differ.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	defer func() { _ = engine.Close() }()
	set := &Set{options: Options{Engine: engine}, watcher: watcher.New(watcher.Options{})}
	served, source := set.newTable(sources.Source{Name: "db.t"}), sources.Source{Name: "db.t", Catalog: silentCatalog{}}
	served.configure(source)
	cause := change.Errorf(change.Unavailable, "the server is shutting down")
	served.close(cause)
	_, err = served.Feed.Table(t.Context())
	require.ErrorIs(t, err, cause)
}
