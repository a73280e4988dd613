package feed_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func people(t *testing.T) *tw.Writer {
	w := tw.New(t, tw.Options{Columns: "id long key, city string, ssn string"})
	w.Append(tw.Row{"id": 1, "city": "Oslo", "ssn": "s"})
	return w
}

func set(w *tw.Writer, values tw.Row) { w.Commit(tw.Update(tw.MergeOnRead, tw.Where("id", 1), values)) }

func TestTheFeedIsThatOfTheView(t *testing.T) {
	w := people(t)
	set(w, tw.Row{"ssn": "t"})
	set(w, tw.Row{"city": "Rome"})
	set(w, tw.Row{"city": "Oslo"})
	const row = `{"city":"Oslo","id":1}`
	says(t, watch(t, w.Dir()).read(feed.Options{View: feed.View{Columns: []string{"ID", "city"}, Filter: "city = 'Oslo'"}}),
		"schema", "insert "+row, "end of backfill", "end of commit", "delete "+row, "end of commit", "insert "+row, "end of commit")
}

func TestAWithheldColumnStaysHiddenThroughARename(t *testing.T) {
	w := people(t)
	w.RenameColumn("ssn", "note")
	w.AddColumn("ssn string")
	set(w, tw.Row{"city": "Rome", "ssn": "new"})
	f, hidden := watch(t, w.Dir()), []string{"ssn"}
	says(t, f.read(feed.Options{View: feed.View{Withhold: hidden}}),
		"schema", `insert {"city":"Oslo","id":1}`, "end of backfill", `update {"city":"Oslo","id":1} {"city":"Rome","id":1}`, "end of commit")
	for _, view := range []feed.View{{Columns: []string{"note"}}, {Key: []string{"note"}}, {Filter: "note = 's'"}} {
		view.Withhold = hidden
		f.refuses(feed.Options{View: view}, change.InvalidArgument, "no column")
	}
}

func TestAnErrorDoesNotNameAWithheldPartition(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id long, ssn string"})
	w.Append(tw.Row{"id": 1, "ssn": "hush"})
	// The test's writer makes no partition folders, so the table's own stands in for one.
	dir := filepath.Join(t.TempDir(), "ssn=hush")
	require.NoError(t, os.Rename(w.Dir(), dir))
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "data")))
	f := watch(t, dir)
	f.refuses(feed.Options{}, change.Damaged, "ssn=hush")
	_, err := f.tryRead(feed.Options{View: feed.View{Withhold: []string{"ssn"}}})
	require.Equal(t, change.Damaged, change.ReasonOf(err))
	require.NotContains(t, err.Error(), "hush")
}

func TestAWithheldKeyPairsNothing(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "ssn string key, city string"})
	w.Append(tw.Row{"ssn": "s", "city": "Oslo"})
	w.Commit(tw.Update(tw.MergeOnRead, tw.Where("ssn", "s"), tw.Row{"city": "Rome"}))
	says(t, watch(t, w.Dir()).read(feed.Options{View: feed.View{Withhold: []string{"ssn"}}}),
		"schema", `insert {"city":"Oslo"}`, "end of backfill", `delete {"city":"Oslo"}`, `insert {"city":"Rome"}`, "end of commit")
}

func TestABoundColumnFollowsItsFieldID(t *testing.T) {
	w := people(t)
	f, view := watch(t, w.Dir()), feed.View{Columns: []string{"id", "city"}}
	resume := after(f.read(feed.Options{View: view}))
	f.refuses(resume, change.BadCursor, "another key, columns")

	resume.View = view
	w.RenameColumn("city", "town")
	set(w, tw.Row{"town": "Rome"})
	says(t, f.read(resume), "schema", `update {"id":1,"town":"Oslo"} {"id":1,"town":"Rome"}`, "end of commit")

	w.DropColumn("town")
	set(w, tw.Row{"ssn": "t"})
	f.refuses(resume, change.ColumnDropped, "has been dropped")
}

func TestAViewKeepsWorkingUnderFormerNames(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id long, at struct<city: string>"})
	w.Append(tw.Row{"id": 1, "at": tw.Row{"city": "Oslo"}})
	f, view := watch(t, w.Dir()), feed.View{DefaultKey: []string{"id"}, Columns: []string{"ID", "at.city"}, Filter: "at.city = 'Oslo'"}
	before := f.read(feed.Options{View: view})
	w.RenameColumn("id", "ident")
	w.RenameColumn("at", "place")
	w.Commit()
	fresh := f.read(feed.Options{View: view, From: feed.Current()})
	says(t, fresh, "schema", `insert {"ident":1,"place":{"city":"Oslo"}}`, "end of backfill")
	require.Equal(t, before[0].cursor.View, fresh[0].cursor.View)
	description, err := f.DescribeWith(t.Context(), feed.Options{View: view})
	require.NoError(t, err)
	require.Equal(t, []int{1}, description.Key.FieldIDs)
}

func TestAFormerNameIsRefusedUnlessItCanMeanOnlyOneVisibleField(t *testing.T) {
	w := people(t)
	w.RenameColumn("ssn", "note")
	w.RenameColumn("city", "town")
	w.AddColumn("city string")
	w.DropColumn("city")
	f := watch(t, w.Dir())
	for _, name := range []string{"city", "ssn"} {
		for _, view := range []feed.View{{Columns: []string{name}}, {Key: []string{name}}, {Filter: name + " = 's'"}} {
			view.Withhold = []string{"note"}
			_, err := f.tryRead(feed.Options{View: view})
			require.ErrorContains(t, err, "there is no column")
			require.NotContains(t, err.Error(), "note")
		}
	}
}

func TestAColumnIsNullBeforeItWasAdded(t *testing.T) {
	w := people(t)
	w.AddColumn("age int")
	set(w, tw.Row{"age": 7})
	says(t, watch(t, w.Dir()).read(feed.Options{View: feed.View{Columns: []string{"id", "age"}}}),
		"schema", `insert {"age":null,"id":1}`, "end of backfill", `update {"age":null,"id":1} {"age":7,"id":1}`, "end of commit")
}

func TestALaterColumnKeepsItsNameUnlessAnotherIsDeliveredUnderIt(t *testing.T) {
	w := people(t)
	w.RenameColumn("city", "town")
	w.AddColumn("city string")
	w.Commit()
	f := watch(t, w.Dir())
	says(t, f.read(feed.Options{View: feed.View{Columns: []string{"id", "city"}, Filter: "town = 'Oslo' and city is null"}}),
		"schema", `insert {"city":null,"id":1}`, "end of backfill", "end of commit")
	says(t, f.read(feed.Options{View: feed.View{Columns: []string{"city", "town"}}}),
		"schema", `insert {"city":"Oslo","city_":null}`, "end of backfill", "schema", "end of commit")
}

func TestARollbackKeepsTheReadersSchema(t *testing.T) {
	w, ids := counting(t, 1)
	w.AddColumn("m int")
	w.Append(tw.Row{"n": 2, "m": 3})
	f := watch(t, w.Dir())
	resume := after(f.read(feed.Options{}))
	w.SetHead(ids[0])
	says(t, f.read(resume), `delete {"m":3,"n":2}`, "end of rollback")
}

func TestAFieldThatReturnsIsAReset(t *testing.T) {
	w := people(t)
	original := w.Schema()
	w.DropColumn("ssn")
	w.Append(tw.Row{"id": 2})
	f := watch(t, w.Dir())
	resume := after(f.read(feed.Options{}))
	w.SetSchema(original)
	w.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 2)))
	says(t, f.read(resume), "truncate", "schema", `insert {"city":"Oslo","id":1,"ssn":"s"}`, "end of reset")
}
