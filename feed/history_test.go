package feed_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const one, two, three, four = `insert {"n":1}`, `insert {"n":2}`, `insert {"n":3}`, `insert {"n":4}`

func TestWhereAFeedStartsAndEnds(t *testing.T) {
	w, ids := counting(t, 3)
	w.Tag("2026-01-02", ids[0])
	w.Tag("v1", ids[1])
	f := watch(t, w.Dir())
	at := func(text string) feed.Position {
		position, err := feed.ParsePosition(text, time.Now())
		require.NoError(t, err)
		return position
	}
	says(t, f.read(feed.Options{}), "schema", one, "end of backfill", two, "end of commit", three, "end of commit")
	says(t, f.read(feed.Options{From: at("latest")}))
	says(t, f.read(feed.Options{From: at("tag:2026-01-02"), To: at("v1")}), "schema", two, "end of commit")
	says(t, f.read(feed.Options{From: at(fmt.Sprint(ids[1]))}), "schema", three, "end of commit")
	says(t, f.read(feed.Options{From: at(w.Time(ids[1]).Format(time.RFC3339Nano))}), "schema", three, "end of commit")
	says(t, f.read(feed.Options{From: at("2h"), To: feed.AtSnapshot(ids[0])}), "schema", one, "end of backfill")
	says(t, f.read(feed.Options{From: feed.AtSnapshot(ids[2]), To: at("v1"), Net: true}), "schema", `delete {"n":3}`, "end of net")
	require.Len(t, f.read(feed.Options{From: at(" Current\r\n")}), 5)

	f.refuses(feed.Options{From: at("2026-01-02")}, change.InvalidArgument, "both a tag and a time")
	f.refuses(feed.Options{From: at("v2")}, change.NotFound, `the nearest is "v1"`)
	f.refuses(feed.Options{From: feed.AtSnapshot(ids[2]), To: at("v1")}, change.InvalidArgument, "swap them")
	f.refuses(feed.Options{Branch: "mian"}, change.NotFound, `the nearest is "main"`)
}

func TestARollbackInTheMiddleOfAStep(t *testing.T) {
	w, ids := counting(t, 1)
	undone := w.Append(tw.Row{"n": 2}, tw.Row{"n": 3})
	f := watch(t, w.Dir())
	partly := f.read(feed.Options{From: feed.AtSnapshot(ids[0])})[:2]
	w.SetHead(ids[0])
	w.Append(tw.Row{"n": 4})
	rest := f.read(after(partly))
	says(t, rest, three, "end of commit", `delete {"n":2}`, `delete {"n":3}`, "end of rollback", four, "end of commit")

	w.SetHead(undone)
	says(t, f.read(after(rest[:3])), `delete {"n":3}`, "end of rollback", two, three, "end of commit")
}

func TestExpiryBeforeAtAndAfterAPosition(t *testing.T) {
	w, ids := counting(t, 5)
	f := watch(t, w.Dir())
	atSecond := after(f.read(feed.Options{To: feed.AtSnapshot(ids[1])}))
	w.Expire(ids[0])
	require.Len(t, f.read(atSecond), 6)

	w.Expire(ids[2])
	bridged := f.read(atSecond)
	require.ElementsMatch(t, []string{three, four}, []string{bridged[0].String(), bridged[1].String()})
	says(t, bridged[2:], "end of net", `insert {"n":5}`, "end of commit")

	w.Expire(ids[1])
	_, err := f.tryRead(atSecond)
	lost, _ := errors.AsType[*change.Error](err)
	require.Equal(t, change.LostHistory, lost.Reason)
	require.Equal(t, ids[3], lost.Oldest.ID)
	require.ErrorContains(t, err, fmt.Sprint("the oldest usable snapshot is ", ids[3]))

	atSecond.ResetOnLostHistory = true
	reset := f.read(atSecond)
	says(t, append(reset[:2:2], reset[7:]...), "truncate", "schema", "end of reset")
}

func TestHalfOfAnExpiredStepCannotBeBridged(t *testing.T) {
	w, ids := counting(t, 1)
	expiring := w.Append(tw.Row{"n": 2}, tw.Row{"n": 3})
	f := watch(t, w.Dir())
	partly := f.read(feed.Options{From: feed.AtSnapshot(ids[0])})[:2]
	w.Append(tw.Row{"n": 4})
	w.Expire(expiring)
	f.refuses(after(partly), change.LostHistory, "has expired")
}

func TestReplaceTableIsANetStep(t *testing.T) {
	w, _ := counting(t, 2)
	f := watch(t, w.Dir())
	reader := f.follow(feed.Options{From: feed.Latest()})
	w.Replace(tw.Options{Columns: "n int"}, tw.Append(tw.Row{"n": 2}, tw.Row{"n": 3}))
	f.refresh()
	says(t, reader.step(), "schema", `delete {"n":1}`, three, "end of net")
}

func TestDropAndCreateStopsOrResets(t *testing.T) {
	w, _ := counting(t, 1)
	f := watch(t, w.Dir())
	strict, lenient := f.follow(feed.Options{}), f.follow(feed.Options{ResetOnLostHistory: true})
	strict.step()
	lenient.step()
	w.Recreate(tw.Options{Columns: "m string"})
	w.Append(tw.Row{"m": "x"})
	f.refresh()
	require.Equal(t, change.TableReplaced, change.ReasonOf(strict.failure()))
	says(t, lenient.step(), "truncate", "schema", `insert {"m":"x"}`, "end of reset")
}

func TestAnEmptyTableIsFollowedFromItsFirstCommit(t *testing.T) {
	w, _ := counting(t, 0)
	f := watch(t, w.Dir())
	says(t, f.read(feed.Options{}))
	reader := f.follow(feed.Options{From: feed.Latest()})
	w.Append(tw.Row{"n": 1})
	w.Append(tw.Row{"n": 2})
	f.refresh()
	says(t, reader.step(), "schema", one, "end of backfill")
	says(t, reader.step(), two, "end of commit")
}

func TestCatchingUpTakesOneNetStep(t *testing.T) {
	w, ids := counting(t, 3)
	f := watch(t, w.Dir())
	reader := f.follow(feed.Options{From: feed.AtSnapshot(ids[0]), CatchUp: true})
	says(t, reader.step()[3:], "end of net")
	w.Append(tw.Row{"n": 4})
	w.Append(tw.Row{"n": 5})
	f.refresh()
	says(t, reader.step(), four, "end of commit")
}

func TestLag(t *testing.T) {
	w, _ := counting(t, 3)
	f := watch(t, w.Dir())
	items := f.read(feed.Options{})
	for at, commits := range []int{3, 3, 2, 2, 1, 1, 0} {
		lag, err := f.Lag(t.Context(), "", items[at].cursor)
		require.NoError(t, err)
		require.Equal(t, commits, lag.Commits, "after event %d", at)
	}
}

func TestTheTimelineMarksARollbackAndWhatItUndid(t *testing.T) {
	w, ids := counting(t, 3)
	w.SetHead(ids[0])
	w.Append(tw.Row{"n": 4})
	moves, err := watch(t, w.Dir()).Timeline(t.Context(), "", 10)
	require.NoError(t, err)
	var told []string
	for _, move := range moves {
		told = append(told, fmt.Sprint(move.Kind, " ", move.Undone))
	}
	require.Equal(t, []string{"commit false", "rollback false", "commit true", "commit true", "backfill false"}, told)
}
