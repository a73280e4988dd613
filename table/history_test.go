package table_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// timeline is a table whose clock the test sets, in seconds.
type timeline struct {
	*tw.Writer
	t   *testing.T
	now int64
}

func newTimeline(t *testing.T, version int) *timeline {
	l := &timeline{t: t}
	l.Writer = tw.New(t, tw.Options{Columns: "id int", Version: version, Clock: func() time.Time { return time.Unix(l.now, 0) }})
	return l
}

func (l *timeline) commitAt(second int64) int64 {
	l.now = second
	return l.Commit()
}

func open(t *testing.T, location string) *table.Table {
	t.Helper()
	opened, err := table.Open(t.Context(), location, table.Options{})
	require.NoError(t, err)
	return opened
}

const (
	beforeTheFirst = 0
	lost           = -1
)

func (l *timeline) expect(branch string, bySecond map[int64]int64) {
	l.t.Helper()
	history := open(l.t, l.Dir()).History()
	for second, want := range bySecond {
		snapshot, err := history.At(l.t.Context(), branch, time.Unix(second, 0))
		got := int64(beforeTheFirst)
		if change.ReasonOf(err) == change.LostHistory {
			got = lost
		} else if require.NoError(l.t, err); snapshot != nil {
			got = snapshot.Ref.ID
		}
		assert.Equal(l.t, want, got, "at second %d", second)
	}
}

func TestATimeLandsOnWhatWasCurrentThen(t *testing.T) {
	l := newTimeline(t, 2)
	a, b := l.commitAt(10), l.commitAt(20)
	l.now = 30
	l.SetHead(a)
	l.now = 40
	staged := l.Stage()
	l.now = 50
	l.SetHead(staged)
	l.now = 60
	side := l.CommitOn("side")
	l.expect("", map[int64]int64{9: beforeTheFirst, 10: a, 19: a, 25: b, 35: a, 45: a, 50: staged, 99: staged})
	l.expect("side", map[int64]int64{9: beforeTheFirst, 25: a, 60: side})
}

func TestATimeThatExpiryHidesIsLostHistory(t *testing.T) {
	for version := 1; version <= 2; version++ {
		l := newTimeline(t, version)
		a, b, c := l.commitAt(10), l.commitAt(20), l.commitAt(30)
		l.Expire(b)
		l.expect("", map[int64]int64{9: beforeTheFirst, 25: lost, 30: c})
		l.Expire(a)
		l.expect("", map[int64]int64{9: lost, 15: lost, 30: c})
	}
}

func TestLater(t *testing.T) {
	l := newTimeline(t, 1)
	root, skewed := l.commitAt(20), l.commitAt(10)
	l.SetHead(root)
	sibling := l.commitAt(15)
	history := open(t, l.Dir()).History()
	find := func(id int64) *table.Snapshot {
		snapshot, err := history.Snapshot(t.Context(), change.SnapshotRef{ID: id, Valid: id != 0})
		require.NoError(t, err)
		return snapshot
	}
	for name, pair := range map[string][2]int64{"by ancestry": {root, skewed}, "by time": {skewed, sibling}, "than nothing": {0, root}} {
		for first := range pair {
			later, err := table.Later(t.Context(), history, find(pair[first]), find(pair[1-first]))
			require.NoError(t, err)
			assert.Equal(t, pair[1], later.Ref.ID, name)
		}
	}
}

func TestAnUnknownBranchGetsASuggestion(t *testing.T) {
	l := newTimeline(t, 2)
	l.Branch("audit", l.commitAt(1))
	_, err := open(t, l.Dir()).History().Head(t.Context(), "audti")
	assert.Equal(t, change.NotFound, change.ReasonOf(err))
	assert.ErrorContains(t, err, `"audit"`)
}
