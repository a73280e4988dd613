package feed_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func texty(count int) (rows []tw.Row) {
	for n := range count {
		rows = append(rows, tw.Row{"n": n, "text": fmt.Sprint(strings.Repeat("x", 400), n), "other": n % 7})
	}
	return rows
}

const textyColumns = "n int key, text string, other int"

func TestViewsAtTheHeadShareOneReadAndKeepTheirEvents(t *testing.T) {
	views := []feed.View{{}, {Filter: "other = 3"}, {Filter: "n > 100", Columns: []string{"text", "n"}}, {Columns: []string{"n", "other"}}}
	for name, options := range map[string]differ.Options{"ample": {}, "no memory": {Memory: 1 << 10}, "no spill file": {SpillBytes: 1}} {
		t.Run(name, func(t *testing.T) {
			w := tw.New(t, tw.Options{Columns: textyColumns})
			w.Append(tw.Row{"n": -1})
			from := feed.AtSnapshot(w.Snapshots()[0])
			synctest.Test(t, func(t *testing.T) {
				f := watchWith(t, w.Dir(), options)
				got := make([]chan []item, len(views))
				for i, view := range views {
					got[i] = make(chan []item, 1)
					reader := f.follow(feed.Options{View: view, From: from})
					go func() { got[i] <- reader.step() }()
				}
				synctest.Wait()
				w.Append(texty(1000)...)
				f.refresh()
				alone := watch(t, w.Dir())
				for i, view := range views {
					require.Equal(t, alone.read(feed.Options{View: view, From: from}), <-got[i])
				}
				if once := watch(t, w.Dir()); options == (differ.Options{}) {
					once.read(feed.Options{From: from})
					require.Less(t, f.Status().BytesRead, once.Status().BytesRead*2)
					require.Greater(t, alone.Status().BytesRead, once.Status().BytesRead*2)
				}
			})
		})
	}
}

func TestStalledReadersHoldLittleAndKeepTheirDiffs(t *testing.T) {
	const readers, memory = 12, 16 << 20
	w := tw.New(t, tw.Options{Columns: textyColumns})
	w.Commit(tw.Append(texty(2000)...), tw.Append(texty(2000)...))
	synctest.Test(t, func(t *testing.T) {
		f := watchWith(t, w.Dir(), differ.Options{Memory: memory})
		var stalled []follower
		var held int64
		rows := make([]int, readers)
		for i := range readers {
			reader := f.follow(feed.Options{From: feed.Current(), View: feed.View{Filter: fmt.Sprint("n > -", i+1)}})
			for rows[i] == 0 {
				event, err, _ := reader.next()
				require.NoError(t, err)
				rows[i], held = event.Batch.Len(), held+differ.SizeOf(event.Batch)
			}
			stalled = append(stalled, reader)
		}
		time.Sleep(time.Minute)
		require.Less(t, held, int64(memory/4+readers*100<<10))
		require.Less(t, f.engine.Used(), int64(1<<20))
		for i, reader := range stalled {
			require.Len(t, reader.step(), 4000-rows[i]+1)
		}
		require.EqualValues(t, readers, f.Status().Diffs)
		_, free := f.engine.Hold(memory / 4)
		require.True(t, free, "all that was lent has come back")
	})
}

func TestAReaderThatResumesAtTheWindowsEndDoesNotWaitForAStalledOne(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: textyColumns})
	w.Commit(tw.Append(texty(2000)...), tw.Append(texty(2000)...), tw.Append(texty(2000)...))
	w.Commit(tw.Update(tw.CopyOnWrite, func(row tw.Row) bool { return row["n"] == 0 }, tw.Row{"other": 9})) // an append is read ahead of its readers
	synctest.Test(t, func(t *testing.T) {
		take := func(f fixture, batches int) (at change.Cursor, rows int) {
			for reader := f.follow(feed.Options{From: feed.Current()}); batches > 0; {
				event, err, _ := reader.next()
				require.NoError(t, err)
				if event.IsRows() {
					at, rows, batches = event.Cursor(), rows+event.Len(), batches-1
				}
			}
			return at, rows
		}
		at, rows := take(watch(t, w.Dir()), 2)
		f := watch(t, w.Dir())
		take(f, 1)
		synctest.Wait()
		require.Len(t, f.follow(feed.Options{From: feed.AtCursor(at)}).step(), 6000-rows+1)
		require.EqualValues(t, 1, f.Status().Diffs)
	})
}
