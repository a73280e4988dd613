package feed_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/feed"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestLaterCommitsDoNotRenewARollbacksLag(t *testing.T) {
	// Only the main branch has a log. Another goes by the next commit, or else by the reader's own.
	for branch, want := range map[string][2]float64{"main": {3, 3}, "side": {4, 2}} {
		ago := 5 * time.Hour
		w := tw.New(t, tw.Options{Columns: "n int", Clock: func() time.Time { return time.Now().Add(-ago) }})
		first := w.Append(tw.Row{"n": 1})
		w.Branch(branch, first)
		ago = 4 * time.Hour
		w.CommitOn(branch, tw.Append(tw.Row{"n": 2}))
		items := watch(t, w.Dir()).read(feed.Options{Branch: branch})
		hoursBehind := func() float64 {
			lag, err := watch(t, w.Dir()).Lag(t.Context(), branch, items[len(items)-1].cursor)
			require.NoError(t, err)
			return lag.Behind.Hours()
		}

		ago = 3 * time.Hour
		w.Branch(branch, first)
		ago = 2 * time.Hour
		w.SetProperty("owner", "sales")
		require.InDelta(t, want[0], hoursBehind(), 0.1, branch)
		w.CommitOn(branch, tw.Append(tw.Row{"n": 3}))
		ago = 0
		w.CommitOn(branch, tw.Append(tw.Row{"n": 4}))
		require.InDelta(t, want[1], hoursBehind(), 0.1, branch)
	}
}
