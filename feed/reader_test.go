package feed_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/storage/storagetest"
	"github.com/feedd/feedd/testkit/cases"
	"github.com/feedd/feedd/testkit/histories"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// The consumer looks at the table now and then, and leaves after any number of events, through rollbacks and schema changes.
func TestAConsumerThatComesAndGoesRebuildsEveryRandomHistory(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			history := histories.New(t, histories.Options{Seed: seed + 1, Keyed: seed%2 == 0})
			f, random := watch(t, history.Dir()), rand.New(rand.NewPCG(seed, 0))
			var consumed []item
			options := feed.Options{}
			for round := range 16 {
				for range 1 + random.IntN(2) {
					history.Act()
				}
				items := f.read(options)
				if round < 15 {
					items = items[:random.IntN(len(items)+1)]
				}
				if consumed = append(consumed, items...); len(consumed) > 0 {
					options = after(consumed)
				}
			}
			checkSteps(t, f, history, consumed)
		})
	}
}

func checkSteps(t *testing.T, f fixture, history *histories.History, items []item) {
	version, err := f.Table(t.Context())
	require.NoError(t, err)
	var held change.SnapshotRef
	removed, added := cases.Bag{}, cases.Bag{}
	for _, one := range items {
		if one.op == change.OpTruncate {
			held = change.SnapshotRef{}
		}
		if one.before != "" {
			removed.Add(one.before, 1)
		}
		if one.after != "" {
			added.Add(one.after, 1)
		}
		if one.op != change.OpCommit {
			continue
		}
		require.Equal(t, held, one.cursor.From, "each step starts where the last ended")
		schema, _ := version.SchemaByID(one.cursor.SchemaID)
		wantRemoved, wantAdded := history.Diff(held.ID, one.cursor.To.ID, schema)
		require.Equal(t, wantRemoved, removed)
		require.Equal(t, wantAdded, added)
		held, removed, added = one.cursor.To, cases.Bag{}, cases.Bag{}
	}
	require.Equal(t, history.Head(), held.ID)
}

func TestEveryCursorResumesExactlyInAnotherProcess(t *testing.T) {
	history := histories.Generate(t, 3, 10)
	whole, other := watch(t, history.Dir()).read(feed.Options{}), watch(t, history.Dir())
	require.Greater(t, len(whole), 20)
	for at := range len(whole) - 1 {
		require.Equal(t, whole[at+1:], other.read(after(whole[:at+1])), "after event %d", at)
	}
}

func TestReadersAtTheHeadShareOneDiff(t *testing.T) {
	w, _ := counting(t, 1)
	f := watch(t, w.Dir())
	var readers []follower
	for range 100 {
		readers = append(readers, f.follow(feed.Options{From: feed.Latest()}))
	}
	w.Append(tw.Row{"n": 2})
	f.refresh()
	for _, reader := range readers {
		says(t, reader.step(), "schema", two, "end of commit")
	}
	require.EqualValues(t, 1, f.Status().Diffs)
	require.EqualValues(t, 100, f.Status().Rows.Inserts)
}

func TestAStorageOutageIsWaitedOut(t *testing.T) {
	w, _ := counting(t, 3)
	want, f := watch(t, w.Dir()).read(feed.Options{}), watch(t, w.Dir())
	f.source.store.Inject(storagetest.Outage(3, ".parquet"))
	require.Equal(t, want, f.read(feed.Options{}))
	require.Positive(t, f.Status().Faults)
}

func TestAStepWithAMissingFileHasNoCommit(t *testing.T) {
	w, ids := counting(t, 2)
	missing := w.Files(tw.Data)[1].Path
	require.NoError(t, os.Remove(w.LocalPath(missing)))
	items, err := watch(t, w.Dir()).tryRead(feed.Options{})
	require.ErrorContains(t, err, missing)
	require.Equal(t, change.Damaged, change.ReasonOf(err))
	require.Equal(t, ids[0], items[len(items)-1].cursor.To.ID)
}

func TestAGateCanSkipABadCommitAndItsRepair(t *testing.T) {
	w, ids := counting(t, 1)
	w.Append(tw.Row{"n": 2}, tw.Row{"n": 3})
	w.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("n", 3)))
	gate := func(ctx context.Context, plan feed.Plan) (feed.Decision, error) {
		if rows, err := plan.Count(ctx, 1); rows > 1 || err != nil {
			return feed.SkipTo(plan.Target), err
		}
		return feed.Proceed, nil
	}
	says(t, watch(t, w.Dir()).read(feed.Options{From: feed.AtSnapshot(ids[0]), Gate: gate}), "schema", two, "end of net")
}

func TestCountingASmallStepIsItsDiff(t *testing.T) {
	w, ids := counting(t, 2)
	w.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("n", 1)))
	f := watch(t, w.Dir())
	gate := func(ctx context.Context, plan feed.Plan) (feed.Decision, error) {
		rows, err := plan.Count(ctx, 10)
		require.EqualValues(t, 1, rows)
		f.source.store.Inject(storagetest.Outage(1000, ".parquet"))
		return feed.Proceed, err
	}
	require.Len(t, f.read(feed.Options{From: feed.AtSnapshot(ids[1]), Gate: gate}), 3)
	require.EqualValues(t, 1, f.Status().Diffs)
	require.Zero(t, f.Status().Faults)
}

func TestAHeldNetStepStaysTheSameWhileTheTableMovesOn(t *testing.T) {
	for name, want := range map[string][]int64{"commit": {2, 1}, "rollback": {3}} {
		t.Run(name, func(t *testing.T) {
			w, ids := counting(t, 3)
			f := watch(t, w.Dir())
			var asked []feed.Plan
			gate := func(_ context.Context, plan feed.Plan) (feed.Decision, error) {
				switch asked = append(asked, plan); len(asked) {
				case 1:
					return feed.SkipTo(plan.Target), nil
				case 2:
					if name == "rollback" {
						w.SetHead(ids[1])
						w.Append(tw.Row{"n": 4})
					}
					w.Append(tw.Row{"n": 5})
					f.refresh()
					return feed.Replan, nil
				default:
					return feed.Proceed, nil
				}
			}
			reader := f.follow(feed.Options{From: feed.AtSnapshot(ids[0]), Gate: gate})
			for _, rows := range want {
				items := slices.DeleteFunc(reader.step(), func(i item) bool { return i.op != change.OpInsert })
				require.Len(t, items, int(rows))
			}
			require.Equal(t, change.StepNet, asked[2].Start.Kind)
			require.Equal(t, name == "commit", asked[2].Waited)
		})
	}
}

func TestPlansReadNoDataFile(t *testing.T) {
	w, _ := counting(t, 3)
	f := watch(t, w.Dir())
	f.source.store.Inject(storagetest.Outage(1000, ".parquet"))
	reader, err := f.Open(t.Context(), feed.Options{})
	require.NoError(t, err)
	defer reader.Close()
	var rows []int64
	for plan, err := range reader.Plans(t.Context()) {
		require.NoError(t, err)
		rows = append(rows, plan.Estimate.Rows)
	}
	require.Equal(t, []int64{1, 1, 1}, rows)
}

func TestClosingAFeedEndsItsReaders(t *testing.T) {
	w, _ := counting(t, 1)
	f := watch(t, w.Dir())
	reader := f.follow(feed.Options{})
	reader.step()
	f.Close(change.Errorf(change.Unavailable, "moved"))
	require.ErrorContains(t, reader.failure(), "moved")
	f.refuses(feed.Options{}, change.Unavailable, "moved")
}

func TestAReaderThatAsksAboutAMissingFileHearsWhyItsFeedWasClosed(t *testing.T) {
	w, _ := counting(t, 1)
	f := watch(t, w.Dir())
	require.NoError(t, os.RemoveAll(filepath.Join(w.Dir(), "data")))
	reader := f.follow(feed.Options{})
	f.source.refreshing = func(ctx context.Context) error {
		f.Close(change.Errorf(change.Unavailable, "moved"))
		<-ctx.Done()
		return ctx.Err()
	}
	require.Equal(t, change.Unavailable, change.ReasonOf(reader.failure()))
}
