//go:build servers

package catalogs

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/server/sources/catalogs"
	"github.com/feedd/feedd/server/sources/discovery"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
)

func (s suite) open(t *testing.T, overrides properties) watcher.Catalog {
	t.Helper()
	catalog, err := catalogs.Open(t.Context(), "", merged(s.reader, overrides), table.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, catalog.Close()) })
	return catalog
}

func nameOf(t *testing.T, text string) watcher.Name {
	t.Helper()
	name, err := watcher.ParseName(text)
	require.NoError(t, err)
	return name
}

func load(t *testing.T, catalog watcher.Catalog, name string) *table.Table {
	t.Helper()
	loaded, err := catalog.Load(t.Context(), nameOf(t, name), nil)
	require.NoError(t, err)
	return loaded
}

// answers checks what the watcher relies on: that absence, refusal and "unchanged" are each told apart.
func (s suite) answers(t *testing.T) {
	ctx, catalog := t.Context(), s.open(t, nil)
	tables := []watcher.Name{nameOf(t, "plain.one"), nameOf(t, "plain.two")}
	if s.nested {
		tables = append(tables, nameOf(t, "plain.within.three"))
	}
	for _, name := range tables {
		s.python.do(t, "create", name.String(), nil)
	}
	found, err := discovery.List(ctx, catalog, names.Patterns{Include: []string{"plain.*"}})
	require.NoError(t, err)
	require.Equal(t, tables, found)

	known := load(t, catalog, "plain.one")
	head, err := known.History().Head(ctx, "")
	require.NoError(t, err)
	require.Nil(t, head)
	again, err := catalog.Load(ctx, tables[0], known)
	require.NoError(t, err)
	require.Same(t, known, again)
	if lister, ok := catalog.(watcher.Lister); ok {
		locations, err := lister.Locations(ctx, []watcher.Name{tables[0], tables[1], nameOf(t, "plain.absent"), nameOf(t, "absent.absent")})
		require.NoError(t, err)
		require.Equal(t, []string{known.MetadataLocation(), load(t, catalog, "plain.two").MetadataLocation(), "", ""}, locations)
	}

	for _, absent := range []string{"plain.absent", "absent.absent"} {
		_, err = catalog.Load(ctx, nameOf(t, absent), nil)
		require.ErrorIs(t, err, watcher.ErrNoTable)
	}
	none, err := catalog.Tables(ctx, []string{"absent"})
	require.NoError(t, err)
	require.Empty(t, none)

	if s.wrong != nil {
		refused := s.open(t, s.wrong)
		_, err = refused.Load(ctx, tables[0], nil)
		require.Equal(t, change.Denied, change.ReasonOf(err), "%v", err)
		require.NotContains(t, err.Error(), "not-the-password")
		_, err = discovery.List(ctx, refused, names.Patterns{})
		require.Equal(t, change.Denied, change.ReasonOf(err), "%v", err)
	}
	if s.renames {
		s.renameAndDrop(t, catalog)
	}
}

func (s suite) renameAndDrop(t *testing.T, catalog watcher.Catalog) {
	polls := watcher.New(watcher.Options{Grace: time.Millisecond})
	defer polls.Close()
	fate := func(name, op string, argument any) error {
		watch := polls.Watch(catalog, nameOf(t, name), 20*time.Millisecond)
		known, err := watch.Current(t.Context())
		require.NoError(t, err)
		s.python.do(t, op, name, argument)
		for err == nil {
			known, err = watch.Next(t.Context(), known)
		}
		return err
	}
	renamed := fate("plain.one", "rename", "plain.uno")
	require.ErrorIs(t, renamed, watcher.ErrRenamed)
	require.ErrorContains(t, renamed, "plain.uno")
	require.ErrorIs(t, fate("plain.two", "drop", nil), watcher.ErrDropped)
}

// tagsBesideAWriter has PyIceberg read feedd's commit, commit on top of it, and honour its tag.
func (s suite) tagsBesideAWriter(t *testing.T) {
	const name = "kept.orders"
	first := s.python.create(t, name, 1)
	second := s.python.append(t, name, 2)
	catalog := s.open(t, nil)
	uuid := load(t, catalog, name).UUID()
	setTags := func(ctx context.Context, add map[string]watcher.Tag, remove ...string) error {
		return catalog.(watcher.Tagger).SetTags(ctx, nameOf(t, name), uuid, add, remove)
	}
	require.NoError(t, setTags(t.Context(), map[string]watcher.Tag{"feedd-a": {Snapshot: first.Snapshot, MaxAge: time.Hour}, "feedd-b": {Snapshot: second.Snapshot}}))
	require.NoError(t, setTags(t.Context(), nil, "feedd-b", "feedd-never-set"))
	require.Equal(t, time.Hour, load(t, catalog, name).Refs()["feedd-a"].MaxAge)

	third := s.python.append(t, name, 3)
	expired := s.python.do(t, "expire", name, nil)
	require.Equal(t, map[string]int64{"main": third.Snapshot, "feedd-a": first.Snapshot}, expired.Refs)
	require.ElementsMatch(t, []int64{first.Snapshot, third.Snapshot}, expired.Snapshots)
	require.Len(t, expired.Rows, 3)

	err := setTags(t.Context(), map[string]watcher.Tag{"feedd-b": {Snapshot: second.Snapshot}})
	require.Equal(t, change.LostHistory, change.ReasonOf(err), "%v", err)
}

// tagsRace commits from several clients at once. A lost update would drop a tag.
func (s suite) tagsRace(t *testing.T) { s.race(t, "kept.raced", nil) }

func (s suite) tagsRaceWithoutLocks(t *testing.T) {
	s.race(t, "kept.unlocked", properties{"iceberg.engine.hive.lock-enabled": "false"})
}

func (s suite) race(t *testing.T, name string, settings properties) {
	const clients = 4
	head := s.python.create(t, name, 1).Snapshot
	want := map[string]int64{"main": head}
	failures := make(chan error, clients)
	for client := range int64(clients) {
		catalog, tag := s.open(t, settings), "feedd-"+itoa(client)
		id, uuid := nameOf(t, name), load(t, catalog, name).UUID()
		want[tag] = head
		go func() {
			failures <- catalog.(watcher.Tagger).SetTags(t.Context(), id, uuid, map[string]watcher.Tag{tag: {Snapshot: head}}, nil)
		}()
	}
	for range clients {
		require.NoError(t, <-failures)
	}
	require.Equal(t, want, s.python.do(t, "read", name, nil).Refs)
}
