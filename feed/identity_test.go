package feed_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/wire/subject"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestASnapshotIDThatIsGivenOutAgainIsLostHistory(t *testing.T) {
	for name, tick := range map[string]time.Duration{"later": time.Second, "by a clock that is behind": -time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			now, step := time.Now().Add(-time.Hour), time.Second
			w := tw.New(t, tw.Options{Columns: "n int", Clock: func() time.Time { now = now.Add(step); return now }})
			first := w.Append(tw.Row{"n": 1})
			w.Append(tw.Row{"n": 2}, tw.Row{"n": 3})
			f := watch(t, w.Dir())
			items := f.read(feed.Options{})
			live := f.follow(feed.Options{From: feed.AtSnapshot(first)})
			live.step()

			step = tick
			w.ReuseHead(tw.Append(tw.Row{"n": 4}))
			step = time.Second
			w.Append(tw.Row{"n": 5})
			f.refresh()
			const saying = "its ID has been given to another"
			require.ErrorContains(t, live.failure(), saying)
			f.refuses(after(items), change.LostHistory, saying)
			f.refuses(after(items[:4]), change.LostHistory, saying)
			says(t, f.read(after(items[:3])), `insert {"n":4}`, "end of commit", `insert {"n":5}`, "end of commit")
			if owed := after(items[:3]); tick > 0 {
				sent := items[3].cursor
				owed.Pending = []change.Cursor{{Kind: sent.Kind, To: sent.To, CommitMillis: sent.CommitMillis}}
				f.refuses(owed, change.LostHistory, "another has taken its snapshot's ID")
			}
		})
	}
}

func TestAReaderAtTheHeadOutlivesItsSnapshot(t *testing.T) {
	add := tw.Append(tw.Row{"n": 4})
	for name, c := range map[string]struct {
		ops  []tw.Op
		want []string
	}{
		"an append":             {[]tw.Op{add}, []string{`insert {"n":4}`, "end of commit"}},
		"with merged manifests": {[]tw.Op{add, tw.MergeManifests()}, []string{`insert {"n":4}`, "end of commit"}},
		"a delete file":         {[]tw.Op{tw.Delete(tw.MergeOnRead, tw.Where("n", 1))}, []string{`delete {"n":1}`, "end of commit"}},
		"but not a removal":     {[]tw.Op{tw.Delete(tw.CopyOnWrite, tw.Where("n", 1)), add, tw.Summary("operation", "append")}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := counting(t, 2)
			f := watch(t, w.Dir())
			live := f.follow(feed.Options{From: feed.Current()})
			live.step()
			w.Commit(tw.Append(tw.Row{"n": 3}), tw.MergeManifests())
			f.refresh()
			items := live.step()
			stored := f.Digests(items[len(items)-1].cursor)

			w.Commit(c.ops...)
			w.KeepLast(1)
			f.refresh()
			restarted := watch(t, w.Dir())
			restarted.refuses(after(items), change.LostHistory, "expired")
			if restarted.AddDigests(stored); c.want == nil {
				require.Equal(t, change.LostHistory, change.ReasonOf(live.failure()))
				restarted.refuses(after(items), change.LostHistory, "expired")
				return
			}
			next := live.step()
			says(t, next, c.want...)
			require.Equal(t, next, restarted.read(after(items)))
			require.Equal(t, next[1:], restarted.read(after(next[:1])))
		})
	}
}

func TestAForcedMergeDoesNotRenameAColumn(t *testing.T) {
	c := newForking(t)
	fork := c.stray()
	items, replaced := c.read(feed.Options{}), c.w.Head()
	bound := c.follow(feed.Options{From: feed.Current(), View: feed.View{Columns: []string{"oops"}}})
	bound.step()
	c.redo(fork)
	merged := c.snapshots[c.w.Head()]
	merged.Parent, merged.Forked = c.snapshots[replaced].Ref, true
	require.ElementsMatch(t, []string{"truncate", "schema", `insert {"email":null,"id":1,"v":"a"}`, `insert {"email":"c","id":3,"v":null}`, "end of reset"},
		texts(c.read(after(items))))
	require.Equal(t, change.ColumnDropped, change.ReasonOf(bound.failure()))
}

// A NATS reader is refilled by such a step, and then compares its cursor with the stream's.
func TestAResetToTheRowsOfACompactionKeepsItsDigest(t *testing.T) {
	w, _ := counting(t, 1)
	w.Commit(tw.ClaimCompaction())
	f := watch(t, w.Dir())
	items := f.read(feed.Options{})
	end := items[len(items)-1].cursor
	require.NotEqual(t, items[0].cursor.View, end.View)
	refill := f.read(feed.Options{From: feed.AtCursor(subject.StartOver(end, change.StepReset)), To: feed.AtCursor(end)})
	says(t, refill, "truncate", "schema", one, "end of reset")
	require.Equal(t, end.View, refill[3].cursor.View)
}
