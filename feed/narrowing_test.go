package feed_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// cards returns a table whose second commit changes card2 in one row and v in the other, and a view without card.
func cards(t *testing.T, columns string) (*tw.Writer, feed.View) {
	w := tw.New(t, tw.Options{Columns: columns})
	w.Append(tw.Row{"id": 1, "v": 0, "card2": "a"}, tw.Row{"id": 2, "v": 0, "card2": "a"})
	w.Commit(tw.Update(tw.MergeOnRead, tw.Where("id", 1), tw.Row{"card2": "b"}), tw.Update(tw.MergeOnRead, tw.Where("id", 2), tw.Row{"v": 1}))
	return w, feed.View{Withhold: []string{"card"}}
}

const cardColumns = "id long key, v int, card string, card2 string"

func replaceCard(w *tw.Writer) {
	w.DropColumn("card")
	w.RenameColumn("card2", "card")
}

func TestACursorFromBeforeAColumnWasWithheld(t *testing.T) {
	for _, columns := range []string{cardColumns, "id long key, v int, card2 string, card string"} {
		w, view := cards(t, columns)
		f := watch(t, w.Dir())
		items := f.read(feed.Options{View: view})
		require.Len(t, items, 7)
		replaceCard(w)
		at := func(cursor change.Cursor) feed.Options { return feed.Options{View: view, From: feed.AtCursor(cursor)} }
		rest := []string{"schema", `update {"id":2,"v":0} {"id":2,"v":1}`, "end of commit"}
		reset := []string{"truncate", "schema", `insert {"id":1,"v":0}`, `insert {"id":2,"v":1}`, "end of reset"}
		says(t, f.read(at(items[3].cursor)), rest...)

		within := at(items[4].cursor)
		f.refuses(within, change.LostHistory, "withheld by now")
		within.ResetOnLostHistory = true
		require.ElementsMatch(t, reset, texts(f.read(within)))

		start := items[4].cursor
		start.Delivered = 0
		says(t, f.read(at(start)), rest...)
		f.refuses(feed.Options{View: view}.Finishing(start), change.LostHistory, "withheld by now")
		start.Kind, start.From, start.Announces = change.StepReset, change.SnapshotRef{}, true
		require.ElementsMatch(t, reset, texts(f.read(at(start))))
	}
}

func TestAStepThatNeverHadTheNewlyWithheldColumnIsFinished(t *testing.T) {
	w, view := cards(t, cardColumns)
	view.Columns = []string{"id", "v"}
	f := watch(t, w.Dir())
	items := f.read(feed.Options{View: view})
	replaceCard(w)
	require.Equal(t, texts(items[2:]), texts(f.read(feed.Options{View: view, From: after(items[:2]).From})))
}

func TestALiveReaderIsToldOfAColumnThatComesToBeWithheld(t *testing.T) {
	w, view := cards(t, cardColumns)
	f := watch(t, w.Dir())
	follow := func(view feed.View) follower {
		view.Withhold = []string{"card"}
		live := f.follow(feed.Options{View: view, From: feed.Current()})
		live.step()
		return live
	}
	whole := follow(view)
	needy := []follower{follow(feed.View{Filter: "card2 = 'b'"}), follow(feed.View{Key: []string{"card2"}}), follow(feed.View{Columns: []string{"id", "card2"}})}
	replaceCard(w)
	w.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 1)))
	f.refresh()
	says(t, whole.step(), "schema", `delete {"id":1,"v":0}`, "end of commit")
	for _, live := range needy {
		_, err, _ := live.next()
		require.ErrorContains(t, err, `"card2" (field 4) has come to be withheld`)
		require.Equal(t, change.ColumnDropped, change.ReasonOf(err))
	}
}

func TestAReaderKeepsWithholdingAfterOldSchemasExpire(t *testing.T) {
	w := people(t)
	w.RenameColumn("ssn", "note")
	w.AddColumn("ssn string")
	w.Commit()
	f, view := watch(t, w.Dir()), feed.View{Withhold: []string{"ssn"}}
	resume := after(f.read(feed.Options{View: view}))
	set(w, tw.Row{"city": "Rome"})
	w.KeepLast(2)
	editMetadata(t, w, func(metadata map[string]any) { metadata["schemas"] = metadata["schemas"].([]any)[2:] })
	resume.View = view
	says(t, f.read(resume), `update {"city":"Oslo","id":1} {"city":"Rome","id":1}`, "end of commit")
	resume.Withhold = []string{"city"}
	f.refuses(resume, change.Denied, "old schemas have been removed")
}
