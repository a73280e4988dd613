package feed_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestARangeThatEndsBeforeItsCursorIsRefused(t *testing.T) {
	w, ids := counting(t, 3)
	f := watch(t, w.Dir())
	atHead := after(f.read(feed.Options{}))
	for _, to := range []feed.Position{feed.AtSnapshot(ids[0]), feed.AtTime(w.Time(ids[1])), feed.AtTime(time.Unix(0, 0))} {
		atHead.To = to
		f.refuses(atHead, change.InvalidArgument, "comes before its start")
	}
}

func TestARangeMayEndAtARollbackThatTheTableMade(t *testing.T) {
	w, ids := counting(t, 3)
	f := watch(t, w.Dir())
	atHead := after(f.read(feed.Options{}))
	w.SetHead(ids[1])
	f.refresh()
	want := texts(f.read(atHead))
	require.NotEmpty(t, want)
	atHead.To = feed.AtSnapshot(ids[1])
	require.Equal(t, want, texts(f.read(atHead)))
	atHead.To = feed.AtSnapshot(ids[0])
	f.refuses(atHead, change.InvalidArgument, "comes before its start")

	// Times say what happened between them, whatever came later.
	rolledBack := w.Time(w.Commit()).Add(-time.Millisecond)
	w.SetHead(ids[2])
	f.refresh()
	byTime := feed.Options{From: feed.AtTime(w.Time(ids[2])), To: feed.AtTime(rolledBack)}
	require.Subset(t, texts(f.read(byTime)), want)
}

func TestARangeMayEndAtARollbackAcrossAReplacedTable(t *testing.T) {
	w, ids := counting(t, 3)
	f := watch(t, w.Dir())
	before := after(f.read(feed.Options{}))
	w.Replace(tw.Options{Schema: w.Schema()}, tw.Append(tw.Row{"n": 100}))
	f.refresh()
	before.To = feed.AtSnapshot(ids[1])
	f.refuses(before, change.InvalidArgument, "comes before its start")

	replaced := after(f.read(feed.Options{}))
	w.SetHead(ids[1])
	f.refresh()
	want := texts(f.read(replaced))
	require.NotEmpty(t, want)
	replaced.To = feed.AtSnapshot(ids[1])
	require.Equal(t, want, texts(f.read(replaced)))
}
