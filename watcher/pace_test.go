package watcher

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

func TestAnIdleTableIsPolledLessOften(t *testing.T) {
	for how, wrap := range map[string]func(*memory) Catalog{"alone": func(m *memory) Catalog { return m }, "listed": func(m *memory) Catalog { return listed{m} }} {
		t.Run(how, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				known := version(t, 1, 1)
				catalog, polls := &memory{tables: map[string]*table.Table{"t": known}}, New(Options{})
				defer polls.Close()
				watch := polls.Watch(wrap(catalog), Name{Table: "t"}, 0)
				requestsIn := func(span time.Duration) int {
					catalog.counts()
					time.Sleep(span)
					loads, listings := catalog.counts()
					return loads + listings
				}
				require.InDelta(t, 60, requestsIn(time.Minute), 8)
				time.Sleep(time.Hour)
				_, err := watch.Refresh(t.Context())
				require.NoError(t, err)
				require.InDelta(t, 120, requestsIn(time.Hour), 8)

				start := time.Now()
				requireNext(t, catalog, watch, known, version(t, 1, 2))
				require.LessOrEqual(t, time.Since(start), longestIdlePoll*12/10)
				require.InDelta(t, 60, requestsIn(time.Minute), 8, "a commit brings it back")

				time.Sleep(time.Hour)
				watch.Nudge()
				require.InDelta(t, 60, requestsIn(time.Minute), 8, "so does a nudge")
			})
		})
	}
}

func TestAnIntervalThatIsSetStays(t *testing.T) {
	watching(t, func(t *testing.T, catalog *memory, _ *Watch, _ *table.Table) {
		time.Sleep(time.Hour)
		catalog.counts()
		time.Sleep(time.Minute)
		loads, listings := catalog.counts()
		require.InDelta(t, 60, loads+listings, 8)
	})
}

func TestARestrictionHoldsAtOnceAndThroughAnOutage(t *testing.T) {
	watching(t, func(t *testing.T, catalog *memory, watch *Watch, known *table.Table) {
		away := change.Errorf(change.Unavailable, "away")
		for _, fault := range []error{change.Errorf(change.Unsupported, "%w", ErrRestricted), away, change.Errorf(change.Denied, "revoked"), away} {
			catalog.fail(fault)
			if !errors.Is(fault, ErrRestricted) {
				time.Sleep(time.Minute)
			}
			_, refreshErr := watch.Refresh(t.Context())
			_, currentErr := watch.Current(t.Context())
			_, nextErr := watch.Next(t.Context(), known)
			_, behindErr := watch.Next(t.Context(), version(t, 1, 1))
			for _, err := range []error{refreshErr, currentErr, nextErr, behindErr} {
				require.ErrorIs(t, err, ErrRestricted)
				require.Equal(t, change.Unsupported, change.ReasonOf(err))
				require.ErrorContains(t, err, fault.Error())
			}
		}
		catalog.fail(nil)
		_, err := watch.Refresh(t.Context())
		require.NoError(t, err)
	})
}
