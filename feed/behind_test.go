package feed_test

import (
	"testing"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const notYet = "wait for the catalog to catch up"

func TestALaggingCatalogIsNotLostHistory(t *testing.T) {
	w, ids := counting(t, 1)
	lagging := watch(t, w.MetadataFile())
	w.Append(tw.Row{"n": 2}, tw.Row{"n": 3})
	items := watch(t, w.Dir()).read(feed.Options{From: feed.AtSnapshot(ids[0])})
	for delivered := range items {
		options := after(items[:delivered+1])
		options.ResetOnLostHistory = true
		lagging.refuses(options, change.Unavailable, notYet)
	}
	lagging.refuses(feed.Options{To: after(items).From}, change.Unavailable, notYet)

	w.Append(tw.Row{"n": 4})
	lagging.source.dir = w.Dir()
	says(t, lagging.read(after(items)), four, "end of commit")
}

func TestALaggingCatalogIsNotARollback(t *testing.T) {
	w, ids := counting(t, 1)
	staged := w.Stage(tw.Append(tw.Row{"n": 2}))
	lagging := watch(t, w.MetadataFile())
	w.SetHead(staged)
	f := watch(t, w.Dir())
	published := after(f.read(feed.Options{}))
	lagging.refuses(published, change.Unavailable, notYet)

	w.SetHead(ids[0])
	says(t, f.read(published), `delete {"n":2}`, "end of rollback")
}

func TestALaggingCatalogsDroppedTableResetsNobody(t *testing.T) {
	w, _ := counting(t, 1)
	lagging := watch(t, w.Dir())
	newer := tw.New(t, tw.Options{Columns: "n int"})
	newer.Append(tw.Row{"n": 1})
	options := after(watch(t, newer.Dir()).read(feed.Options{}))
	cursor, _ := change.ParseCursor(options.From.String())
	updated := lagging.source.latest.UpdatedAt().UnixMilli()

	cursor.CommitMillis = updated + 1
	lagging.refuses(feed.Options{From: feed.AtCursor(cursor), ResetOnLostHistory: true}, change.Unavailable, notYet)
	lagging.refuses(feed.Options{From: feed.AtCursor(cursor)}, change.TableReplaced, "another table")
	// Far from now, no lag explains it: an older table has taken the name.
	cursor.CommitMillis = updated + 3_600_000
	says(t, lagging.read(feed.Options{From: feed.AtCursor(cursor), ResetOnLostHistory: true}), "truncate", "schema", one, "end of reset")
}

func TestAVersionFromBeforeAnOutageBringsNothingBack(t *testing.T) {
	for name, undo := range map[string]func(*tw.Writer, int64){
		"rollback":        func(w *tw.Writer, good int64) { w.SetHead(good) },
		"drop and create": func(w *tw.Writer, _ int64) { w.Recreate(tw.Options{Columns: "n int"}) },
	} {
		t.Run(name, func(t *testing.T) {
			w, ids := counting(t, 2)
			f, cutOff := watch(t, w.Dir()), watch(t, w.Dir())
			options := after(f.read(feed.Options{}))
			options.ResetOnLostHistory, cutOff.source.down = true, true
			undo(w, ids[0])
			options.From = after(f.read(options)).From
			cutOff.refuses(options, change.Unavailable, "is down")
			cutOff.refuses(feed.Options{From: feed.AtReset()}, change.Unavailable, "is down")

			cutOff.source.down = false
			says(t, cutOff.read(options))
		})
	}
}
