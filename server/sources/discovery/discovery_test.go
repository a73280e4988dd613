package discovery

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/watcher"
)

// tree is a catalog of dotted names. Listing a namespace in failures fails.
type tree struct {
	watcher.Catalog
	names    []string
	failures map[string]change.Reason
	visited  []string
}

func (c *tree) below(parent []string, visit func(parts []string)) error {
	if reason, fails := c.failures[strings.Join(parent, ".")]; fails {
		return change.Errorf(reason, "cannot list %q", parent)
	}
	for _, name := range c.names {
		if parts := strings.Split(name, "."); len(parts) > len(parent) && slices.Equal(parts[:len(parent)], parent) {
			visit(parts)
		}
	}
	return nil
}

func (c *tree) Namespaces(_ context.Context, parent []string) (children [][]string, err error) {
	err = c.below(parent, func(parts []string) {
		if len(parts) > len(parent)+1 {
			children = append(children, parts[:len(parent)+1])
		}
	})
	return children, err
}

func (c *tree) Tables(_ context.Context, namespace []string) (names []watcher.Name, err error) {
	c.visited = append(c.visited, strings.Join(namespace, "."))
	err = c.below(namespace, func(parts []string) {
		if len(parts) == len(namespace)+1 {
			names = append(names, watcher.Name{Namespace: namespace, Table: parts[len(namespace)]})
		}
	})
	return names, err
}

func lake() *tree {
	return &tree{names: []string{"Sales.orders", "Sales.tmp_1", "Sales.eu.orders", "Sales.old.orders", "hr.people"}}
}

func TestListVisitsOnlyWhatPatternsReach(t *testing.T) {
	catalog := lake()
	found, err := List(t.Context(), catalog, names.Patterns{Include: []string{" sales.* "}, Exclude: []string{"*.tmp_?", "sales.old.*"}})
	require.NoError(t, err)
	require.Equal(t, "[Sales.eu.orders Sales.orders]", fmt.Sprint(found))
	require.Equal(t, []string{"", "Sales", "Sales.eu"}, catalog.visited)
}

func TestARefusalSparesTheRest(t *testing.T) {
	catalog := lake()
	for _, reason := range []change.Reason{change.Denied, change.InvalidArgument} {
		catalog.failures = map[string]change.Reason{"Sales": reason}
		found, err := List(t.Context(), catalog, names.Patterns{})
		require.Equal(t, reason, change.ReasonOf(err))
		require.Equal(t, "[hr.people]", fmt.Sprint(found))
	}

	catalog.failures = map[string]change.Reason{"": change.Denied}
	found, err := List(t.Context(), catalog, names.Patterns{Include: []string{"hr.*"}})
	require.NoError(t, err)
	require.Equal(t, "[hr.people]", fmt.Sprint(found))
}

func TestQuickListingsOfALaggingCatalogRemoveNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		catalog, nudges, gone := &tree{names: []string{"a.x"}}, make(chan struct{}), make(chan bool, 1)
		go Follow(t.Context(), Job{Catalog: catalog, Nudges: nudges, Listed: func(tables []watcher.Name, _ error) {
			if len(tables) == 0 {
				gone <- true
			}
		}})
		synctest.Wait()
		catalog.names = nil
		for range 5 {
			nudges <- struct{}{}
		}
		synctest.Wait()
		require.Empty(t, gone)
		<-gone
	})
}

func TestFollowRemovesATableOnlyAfterTwoCompleteListings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		catalog := &tree{names: []string{"a.x"}}
		rounds := []func(){
			func() { catalog.names = []string{"a.y"} },
			func() { catalog.names = []string{"a.x", "a.y"} },
			func() { catalog.failures = map[string]change.Reason{"a": change.Unavailable} },
			func() { catalog.failures = map[string]change.Reason{"a": change.Denied} },
			func() { catalog.failures, catalog.names = nil, []string{"a.y"} },
			func() {},
			stop,
		}
		var story []string
		Follow(ctx, Job{
			Catalog: catalog, Interval: time.Minute,
			Listed: func(tables []watcher.Name, err error) {
				story = append(story, fmt.Sprint(tables), map[bool]string{true: "ok", false: "failed"}[err == nil])
				rounds[0]()
				rounds = rounds[1:]
			},
		})
		require.Equal(t, "[a.x] ok [a.x a.y] ok [a.x a.y] ok [a.x a.y] failed [a.x a.y] failed [a.x a.y] ok [a.y] ok", strings.Join(story, " "))
	})
}

// trapped panics over one namespace.
type trapped struct{ *tree }

func (c trapped) Tables(ctx context.Context, namespace []string) ([]watcher.Name, error) {
	if slices.Equal(namespace, []string{"Sales"}) {
		panic("a bug")
	}
	return c.tree.Tables(ctx, namespace)
}

func TestAPanicHidesNoOtherNamespaceAndEndsNoSearch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		var found []watcher.Name
		var listings []error
		Follow(ctx, Job{
			Catalog: trapped{lake()},
			Listed: func(tables []watcher.Name, err error) {
				if found, listings = tables, append(listings, err); len(listings) == 1 {
					panic("another bug")
				}
				cancel()
			},
		})
		require.Equal(t, "[hr.people]", fmt.Sprint(found))
		require.ErrorContains(t, listings[1], "a bug to report")
	})
}
