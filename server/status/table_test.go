package status

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/server/cluster"
	"github.com/feedd/feedd/server/served"
)

var archive = checkpoint.Key{Kind: "sink", Table: "db.t", Name: "archive"}

func TestATagCountsOnlyOnceItIsSetAndThenFromThatTime(t *testing.T) {
	inSite(t, func(s *site) {
		s.subscribe(s.Commit())
		time.Sleep(30 * day)
		s.Commit()
		s.store.down.Store(true)
		s.serve(true)
		tagging := s.reader(s.after(2*time.Second), "protect")
		require.Equal(s.t, Retrying, tagging.State)
		require.Contains(s.t, tagging.Error.Message, "protecting snapshots")
		require.Positive(s.t, tagging.Errors)

		s.store.down.Store(false)
		untagged := s.reader(s.after(time.Second), "subscription")
		require.InDelta(s.t, (-25 * day).Seconds(), *untagged.ExpiresInSeconds, 600)

		described := s.after(2 * time.Minute)
		require.Equal(s.t, Behind, described.State)
		require.InDelta(s.t, (7 * day).Seconds(), *s.reader(described, "subscription").ExpiresInSeconds, 600)
	})
}

func TestAStoreThatIsDownLeavesTheLastKnownReadersRetrying(t *testing.T) {
	inSite(t, func(s *site) {
		s.subscribe(s.Commit())
		s.serve(false)
		require.Equal(s.t, OK, s.after(2*time.Second).State)
		s.store.down.Store(true)
		s.Commit()
		described := s.after(3 * time.Second)
		require.Equal(s.t, Retrying, described.State)
		require.Equal(s.t, Retrying, s.reader(described, "subscription").State)
		require.Equal(s.t, 1, described.LagCommits)
	})
}

func TestATableWithoutAnOwnerIsRetrying(t *testing.T) {
	inSite(t, func(s *site) {
		s.member = bystander{cluster.Alone(), errDown}
		s.serve(false, served.Task{Key: archive})
		described := s.after(2 * time.Second)
		require.Equal(s.t, Retrying, described.State)
		require.Equal(s.t, Retrying, s.reader(described, "sink").State)
		require.Contains(s.t, s.monitor.Report(s.t.Context()).Problems[0].Message, "lease")
	})
}

func TestASinkThatTheOwnerLacksIsStartingAndThenWarnedOf(t *testing.T) {
	inSite(t, func(s *site) {
		s.member = bystander{Member: cluster.Alone()}
		s.serve(false, served.Task{Key: archive})
		require.Equal(s.t, Starting, s.after(2*time.Second).State)
		sink := s.reader(s.after(startWithin), "sink")
		require.Equal(s.t, AtRisk, sink.State)
		require.Contains(s.t, sink.Error.Message, "same settings")
	})
}

func TestATaskThatIsSlowToFailStaysStoppedUntilItGetsFurther(t *testing.T) {
	inSite(t, func(s *site) {
		revision, err := s.store.Put(s.t.Context(), checkpoint.Record{Key: archive, Cursor: s.at(s.Commit())})
		require.NoError(s.t, err)
		next := checkpoint.Record{Key: archive, Cursor: s.at(s.Commit()), Revision: revision}
		s.Commit()
		var cured atomic.Bool
		s.serve(false, served.Task{Key: archive, Run: func(ctx context.Context, report func(served.Report)) error {
			select {
			case <-time.After(20 * time.Second):
			case <-ctx.Done():
			}
			if !cured.Load() {
				return change.Errorf(change.Damaged, "a file is corrupt")
			}
			_, err := s.store.Put(ctx, next)
			report(served.Report{Status: delivery.Status{Working: true}})
			return err
		}})
		s.after(20 * time.Second)
		for range 30 {
			require.Equal(s.t, Stopped, s.after(3*time.Second).State)
		}
		cured.Store(true)
		require.Equal(s.t, Behind, s.after(2*time.Minute).State)
	})
}

func TestAnUndoneStepThatIsOwedIsMeasured(t *testing.T) {
	inSite(t, func(s *site) {
		first, undone := s.Commit(), s.Commit()
		reader, _, err := s.subscribe(first).Attach(s.t.Context(), subscription.Claim{Table: "db.t", Name: "ledger"})
		require.NoError(s.t, err)
		step := s.at(undone)
		step.From, step.Done = s.at(first).To, false
		require.NoError(s.t, reader.Sending(s.t.Context(), step))
		reader.Close()
		s.SetHead(first)
		time.Sleep(4 * day)
		s.serve(false)
		require.Equal(s.t, AtRisk, s.after(2*time.Second).State)

		s.Expire(undone)
		require.Equal(s.t, change.LostHistory, s.reader(s.after(3*time.Second), "subscription").Error.Reason)
	})
}

func TestTheViewHasTheExcludedColumns(t *testing.T) {
	inSite(t, func(s *site) {
		s.exclude = []string{"n"}
		s.serve(false)
		require.Equal(s.t, View{ExcludeColumns: s.exclude}, s.after(time.Second).View)
	})
}
