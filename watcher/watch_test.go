package watcher

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher/internal/versions"
)

// These tests run on synctest's clock, so their sleeps take no time.

// memory is a catalog with one namespace, whose answers a test sets.
type memory struct {
	mu              sync.Mutex
	tables          map[string]*table.Table
	err, listingErr error
	hangs, rewinds  bool
	loads, listings int
}

func (m *memory) with(edit func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	edit()
}

func (m *memory) put(name string, version *table.Table) { m.with(func() { m.tables[name] = version }) }
func (m *memory) fail(err error)                        { m.with(func() { m.err = err }) }

func (m *memory) counts() (loads, listings int) {
	m.with(func() { loads, listings, m.loads, m.listings = m.loads, m.listings, 0, 0 })
	return loads, listings
}

func (m *memory) Load(ctx context.Context, name Name, _ *table.Table) (found *table.Table, err error) {
	var hangs bool
	m.with(func() { m.loads, found, err, hangs = m.loads+1, m.tables[name.Table], m.err, m.hangs })
	switch {
	case hangs:
		<-ctx.Done()
		return nil, ctx.Err()
	case err != nil:
		return nil, err
	case found == nil:
		return nil, change.Errorf(change.NotFound, "%w", ErrNoTable)
	}
	return found, nil
}

func (m *memory) Tables(context.Context, []string) (names []Name, err error) {
	m.with(func() {
		for name := range m.tables {
			names = append(names, Name{Table: name})
		}
	})
	return names, nil
}

func (m *memory) Namespaces(context.Context, []string) ([][]string, error) { return nil, nil }
func (m *memory) Rewinds(context.Context, *table.Table) bool               { return m.rewinds }
func (m *memory) Close() error                                             { return nil }

type listed struct{ *memory }

func (l listed) Locations(_ context.Context, names []Name) (locations []string, err error) {
	l.with(func() {
		l.listings++
		locations, err = make([]string, len(names)), cmp.Or(l.err, l.listingErr)
		for i, name := range names {
			if found := l.tables[name.Table]; found != nil {
				locations[i] = found.MetadataLocation()
			}
		}
	})
	return locations, err
}

func version(t *testing.T, uuid byte, number int64) *table.Table {
	return versions.Version{Folder: fmt.Sprintf("s3://lake/t%d", uuid), Table: uuid, Number: number}.Parse(t)
}

// watching runs a test on a watch of table "t" at its second version, polled on its own and through a listing.
func watching(t *testing.T, test func(t *testing.T, catalog *memory, watch *Watch, known *table.Table)) {
	for _, how := range []string{"alone", "listed"} {
		t.Run(how, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				catalog, polls := &memory{tables: map[string]*table.Table{"t": version(t, 1, 2)}}, New(Options{})
				defer polls.Close()
				watch := polls.Watch(map[string]Catalog{"alone": catalog, "listed": listed{catalog}}[how], Name{Table: "t"}, time.Second)
				known, err := watch.Current(t.Context())
				require.NoError(t, err)
				test(t, catalog, watch, known)
			})
		})
	}
}

// requireNoNews waits, and fails if the watch reports a version or an error meanwhile.
func requireNoNews(t *testing.T, watch *Watch, known *table.Table, wait time.Duration) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), wait)
	defer cancel()
	_, err := watch.Next(ctx, known)
	require.Equal(t, context.DeadlineExceeded, err)
	current, err := watch.Current(t.Context())
	require.NoError(t, err)
	require.Same(t, known, current)
}

func requireNext(t *testing.T, catalog *memory, watch *Watch, known, next *table.Table) {
	t.Helper()
	catalog.put("t", next)
	found, err := watch.Next(t.Context(), known)
	require.NoError(t, err)
	require.Same(t, next, found)
}

func TestAnOutageIsNoNews(t *testing.T) {
	watching(t, func(t *testing.T, catalog *memory, watch *Watch, known *table.Table) {
		catalog.fail(change.Errorf(change.Unavailable, "away"))
		requireNoNews(t, watch, known, 10*time.Minute)
		require.ErrorContains(t, watch.Status().Err, "away")
		loads, listings := catalog.counts()
		require.Less(t, loads+listings, 100, "polls back off")
		catalog.fail(nil)
		requireNext(t, catalog, watch, known, version(t, 1, 3))
		require.NoError(t, watch.Status().Err)
	})
}

func TestTablesArePolledWhenOnlyTheListingFails(t *testing.T) {
	for _, reason := range []change.Reason{change.Denied, change.Unavailable} {
		watching(t, func(t *testing.T, catalog *memory, watch *Watch, known *table.Table) {
			catalog.with(func() { catalog.listingErr = change.Errorf(reason, "no listing") })
			requireNext(t, catalog, watch, known, version(t, 1, 3))
		})
	}
}

func TestASuccessorDoesNotGoBackwards(t *testing.T) {
	watching(t, func(t *testing.T, _ *memory, watch *Watch, known *table.Table) {
		lagging := &memory{tables: map[string]*table.Table{"t": version(t, 1, 1)}}
		successor := watch.Successor(lagging, time.Second)
		watch.Close()
		_, err := successor.Refresh(t.Context())
		require.ErrorIs(t, err, ErrStale)
		requireNext(t, lagging, successor, known, version(t, 1, 2))
	})
}

func TestAnOlderVersionIsNoRollback(t *testing.T) {
	watching(t, func(t *testing.T, catalog *memory, watch *Watch, known *table.Table) {
		catalog.put("t", version(t, 1, 1))
		requireNoNews(t, watch, known, time.Hour)
		require.ErrorIs(t, watch.Status().Err, ErrStale)
		requireNext(t, catalog, watch, known, version(t, 1, 3))
	})
}

func TestACatalogThatRewindsIsBelievedAfterAWhile(t *testing.T) {
	watching(t, func(t *testing.T, catalog *memory, watch *Watch, known *table.Table) {
		older := version(t, 1, 1)
		catalog.with(func() { catalog.rewinds, catalog.tables["t"] = true, older })
		requireNoNews(t, watch, known, defaultGrace)
		requireNext(t, catalog, watch, known, older)
	})
}

func TestABriefAbsenceIsNoDrop(t *testing.T) {
	watching(t, func(t *testing.T, catalog *memory, watch *Watch, known *table.Table) {
		for range 5 {
			catalog.put("t", nil)
			requireNoNews(t, watch, known, 3*time.Second)
			catalog.put("t", known)
			requireNoNews(t, watch, known, time.Minute)
		}
	})
}

func TestLastingBadNews(t *testing.T) {
	for name, test := range map[string]struct {
		cause  func(*testing.T, *memory)
		is     error
		reason change.Reason
	}{
		"dropped":  {func(_ *testing.T, m *memory) { delete(m.tables, "t") }, ErrDropped, change.NotFound},
		"renamed":  {func(_ *testing.T, m *memory) { m.tables = map[string]*table.Table{"u": m.tables["t"]} }, ErrRenamed, change.NotFound},
		"replaced": {func(t *testing.T, m *memory) { m.tables["t"] = version(t, 2, 9) }, ErrReplaced, change.TableReplaced},
		"swapped":  {func(t *testing.T, m *memory) { m.tables["t"] = version(t, 2, 1) }, ErrReplaced, change.TableReplaced},
		"denied":   {func(_ *testing.T, m *memory) { m.err = change.Errorf(change.Denied, "%w", context.Canceled) }, context.Canceled, change.Denied},
	} {
		t.Run(name, func(t *testing.T) {
			watching(t, func(t *testing.T, catalog *memory, watch *Watch, known *table.Table) {
				catalog.with(func() { test.cause(t, catalog) })
				_, err := watch.Next(t.Context(), known)
				require.ErrorIs(t, err, test.is)
				require.Equal(t, test.reason, change.ReasonOf(err))

				back := version(t, 1, 10)
				catalog.with(func() { catalog.tables["t"], catalog.err = back, nil })
				found, err := watch.Refresh(t.Context())
				require.NoError(t, err)
				require.Same(t, back, found)
			})
		})
	}
}

func TestAHangEndsAtTheDeadline(t *testing.T) {
	watching(t, func(t *testing.T, catalog *memory, watch *Watch, _ *table.Table) {
		catalog.with(func() { catalog.hangs = true })
		_, err := watch.Refresh(t.Context())
		require.Equal(t, change.Unavailable, change.ReasonOf(err))
		require.ErrorContains(t, err, "no answer within 1m")
	})
}

func TestRetryAfterIsHonoured(t *testing.T) {
	watching(t, func(t *testing.T, catalog *memory, _ *Watch, _ *table.Table) {
		catalog.counts()
		catalog.fail(retry.After(change.Errorf(change.Unavailable, "busy"), time.Minute))
		time.Sleep(time.Minute)
		loads, listings := catalog.counts()
		require.Equal(t, 1, loads+listings)
	})
}

func TestNudgesPollAtOnce(t *testing.T) {
	watching(t, func(t *testing.T, catalog *memory, watch *Watch, known *table.Table) {
		for _, other := range []string{"t1/data/a.parquet", "t2/metadata/v3.metadata.json", "ke/t1/metadata/v3.metadata.json"} {
			require.Zero(t, watch.watcher.NudgePath(other), other)
		}
		start := time.Now()
		for i, path := range []string{"s3a://lake/t1/metadata/v3.metadata.json", "lake/t1/metadata/version-hint.text", "t1/metadata/v5.gz.metadata.json"} {
			next := version(t, 1, int64(3+i))
			catalog.put("t", next)
			require.Equal(t, 1, watch.watcher.NudgePath(path), path)
			requireNext(t, catalog, watch, known, next)
			known = next
		}
		require.Equal(t, start, time.Now())
	})
}

func TestCloseEndsThoseWhoWait(t *testing.T) {
	watching(t, func(t *testing.T, _ *memory, watch *Watch, known *table.Table) {
		time.AfterFunc(time.Minute, watch.Close)
		_, err := watch.Next(t.Context(), known)
		require.ErrorContains(t, err, "no longer watched")
	})
}

func TestManyTablesShareAListingOrACap(t *testing.T) {
	idleMinute := func(options Options, wrap func(*memory) Catalog) (loads, listings int) {
		synctest.Test(t, func(t *testing.T) {
			catalog, polls, idle := &memory{tables: map[string]*table.Table{}}, New(options), version(t, 1, 1)
			defer polls.Close()
			for i := range 50 {
				catalog.put(fmt.Sprint(i), idle)
				_, err := polls.Watch(wrap(catalog), Name{Table: fmt.Sprint(i)}, time.Second).Current(t.Context())
				require.NoError(t, err)
			}
			catalog.counts()
			time.Sleep(time.Minute)
			loads, listings = catalog.counts()
		})
		return loads, listings
	}
	loads, listings := idleMinute(Options{}, func(m *memory) Catalog { return listed{m} })
	require.Zero(t, loads)
	require.InDelta(t, 60, listings, 7)
	loads, _ = idleMinute(Options{RequestsPerSecond: 10}, func(m *memory) Catalog { return m })
	require.InDelta(t, 600, loads, 3)
}

func TestParseName(t *testing.T) {
	name, err := ParseName(" a.`b.c`.d ")
	require.NoError(t, err)
	require.Equal(t, Name{Namespace: []string{"a", "b.c"}, Table: "d"}, name)
	for _, bad := range []string{"", "a.", ".a", "a..b", "a.`b"} {
		_, err := ParseName(bad)
		require.Equal(t, change.InvalidArgument, change.ReasonOf(err), bad)
	}
}

func FuzzParseName(f *testing.F) {
	f.Add("a.`b.c`.d")
	f.Fuzz(func(t *testing.T, text string) {
		if name, err := ParseName(text); err == nil {
			require.NotContains(t, name.Parts(), "")
		}
	})
}
