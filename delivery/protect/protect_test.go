package protect

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/table"
	tw "github.com/feedd/feedd/testkit/tablewriter"
	"github.com/feedd/feedd/watcher"
)

// lake is a catalog whose tags go through the table's writer, so that its expiry honours them.
type lake struct {
	watcher.Catalog
	feed.Source
	t         *testing.T
	writer    *tw.Writer
	guard     *Guard
	commits   int
	maxAges   map[int64]time.Duration
	positions []Position
}

func (l *lake) SetTags(_ context.Context, _ watcher.Name, _ [16]byte, add map[string]watcher.Tag, remove []string) error {
	l.commits++
	for name, tag := range add {
		l.writer.Tag(name, tag.Snapshot)
		l.maxAges[tag.Snapshot] = tag.MaxAge
	}
	for _, name := range remove {
		l.writer.RemoveRef(name)
	}
	return nil
}

func (l *lake) Current(ctx context.Context) (*table.Table, error) {
	return table.Open(ctx, l.writer.Dir(), table.Options{})
}

func twoDaysAgo() time.Time { return time.Now().Add(-48 * time.Hour) }

func inLake(t *testing.T, commits int, test func(l *lake, ids []int64)) {
	store, err := file.Open(t.TempDir())
	require.NoError(t, err)
	defer func() { _ = store.Close() }()
	engine, err := differ.New(differ.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	defer func() { _ = engine.Close() }()
	l := &lake{t: t, writer: tw.New(t, tw.Options{Columns: "n int", Clock: twoDaysAgo}), maxAges: map[int64]time.Duration{}}
	for n := range commits {
		l.writer.Append(tw.Row{"n": n})
	}
	l.guard = New(feed.New("db.t", l, engine, feed.Options{}), store,
		func() Target { return Target{Catalog: l, Term: time.Hour, Refresh: l.Current} },
		func(context.Context) ([]Position, error) { return l.positions, nil })
	test(l, l.writer.Snapshots())
}

func (l *lake) cursor(from, to int64, done bool) change.Cursor {
	version, err := l.Current(l.t.Context())
	require.NoError(l.t, err)
	return change.Cursor{Table: version.UUID(), Kind: change.StepCommit, From: change.SnapshotRef{ID: from, Valid: true}, To: change.SnapshotRef{ID: to, Valid: true}, Done: done}
}

func (l *lake) cover(from, to int64) {
	require.NoError(l.t, l.guard.Cover(l.t.Context(), checkpoint.Key{Kind: "sink", Table: "db.t"}, l.cursor(from, to, false)))
}

func (l *lake) rest(at ...int64) {
	l.positions = nil
	for _, snapshot := range at {
		l.positions = append(l.positions, Position{Cursor: l.cursor(0, snapshot, true)})
	}
}

func (l *lake) sweepAfter(wait time.Duration) {
	l.guard.committed = l.guard.committed.Add(-wait)
	for snapshot, since := range l.guard.undone {
		l.guard.undone[snapshot] = since.Add(-wait)
	}
	require.NoError(l.t, l.guard.sweep(l.t.Context()))
}

func (l *lake) tagsAre(want ...int64) {
	l.t.Helper()
	version, err := l.Current(l.t.Context())
	require.NoError(l.t, err)
	var tagged []int64
	for _, ref := range version.Refs() {
		if ref.Tag {
			tagged = append(tagged, ref.SnapshotID)
		}
	}
	require.ElementsMatch(l.t, want, tagged)
}

func TestEachStepCostsOneCommitAndExpiryLeavesBothEnds(t *testing.T) {
	inLake(t, 5, func(l *lake, ids []int64) {
		for i := range 3 {
			l.rest(ids[i])
			l.cover(ids[i], ids[i+1])
			within := l.cursor(ids[i], ids[i+1], false)
			within.Delivered = 1
			require.NoError(t, l.guard.Cover(t.Context(), checkpoint.Key{Kind: "sink", Table: "db.t"}, within))
			l.tagsAre(ids[i], ids[i+1])
		}
		require.Equal(t, 3, l.commits)
		l.writer.KeepLast(1)
		require.Equal(t, ids[2:], l.writer.Snapshots())
	})
}

func TestATagStaysUntilTheSlowestReaderIsPast(t *testing.T) {
	inLake(t, 3, func(l *lake, ids []int64) {
		l.writer.Tag("feedd-another-1", ids[0])
		l.rest(ids[0], ids[0])
		l.cover(ids[0], ids[1])
		l.cover(ids[1], ids[2])
		l.rest(ids[2], ids[0])
		l.sweepAfter(time.Minute)
		l.tagsAre(append(slices.Clone(ids), ids[0])...)

		l.rest(ids[2], ids[2])
		l.positions = append(l.positions, Position{})
		l.sweepAfter(time.Minute)
		l.tagsAre(append(slices.Clone(ids), ids[0])...)

		l.rest(ids[2], ids[2])
		l.sweepAfter(time.Minute)
		l.tagsAre(ids[0], ids[2])
	})
}

func TestTagsStayForAStepThatMayBeRepeated(t *testing.T) {
	inLake(t, 3, func(l *lake, ids []int64) {
		l.rest(ids[0])
		l.cover(ids[0], ids[1])
		l.rest(ids[1])
		l.positions[0].Unsynced = []change.Cursor{l.cursor(ids[0], ids[1], false)}
		l.cover(ids[1], ids[2])
		l.tagsAre(ids...)
		l.rest(ids[2])
		l.sweepAfter(time.Minute)
		l.tagsAre(ids[2])
	})
}

func TestAStepIsTaggedAgainAfterAnotherReplicaHasReleasedIt(t *testing.T) {
	inLake(t, 2, func(l *lake, ids []int64) {
		l.cover(ids[0], ids[1])
		l.writer.RemoveRef(tagOf(l.guard.prefix, ids[0]))
		l.cover(ids[0], ids[1])
		l.tagsAre(ids...)
	})
}

func TestAReaderThatLeavesDoesNotWaitForAnothersCommit(t *testing.T) {
	inLake(t, 2, func(l *lake, ids []int64) {
		leaving, leave := context.WithCancel(t.Context())
		leave()
		target := l.guard.target
		l.guard.target = func() Target {
			require.ErrorIs(t, l.guard.Cover(leaving, checkpoint.Key{}, l.cursor(ids[0], ids[1], false)), context.Canceled)
			return target()
		}
		l.cover(ids[0], ids[1])
	})
}

func TestAnUndoneSnapshotIsReleasedLate(t *testing.T) {
	inLake(t, 2, func(l *lake, ids []int64) {
		l.rest(ids[0])
		l.cover(ids[0], ids[1])
		l.writer.SetHead(ids[0])
		l.sweepAfter(time.Minute)
		l.tagsAre(ids...)
		l.sweepAfter(undoneGrace)
		l.tagsAre(ids[0])
	})
}

func TestATagsTermRunsFromWhenItIsSet(t *testing.T) {
	inLake(t, 1, func(l *lake, ids []int64) {
		l.rest(ids[0])
		l.sweepAfter(0)
		require.InDelta(t, 49, l.maxAges[ids[0]].Hours(), 0.1)
	})
}

func TestACatalogWithoutTagsStopsTheReader(t *testing.T) {
	inLake(t, 2, func(l *lake, ids []int64) {
		l.guard.target = func() Target { return Target{} }
		require.ErrorContains(t, l.guard.Cover(l.t.Context(), checkpoint.Key{}, l.cursor(ids[0], ids[1], false)), "turn protect off")
	})
}

func TestTagsStayForUndoneStepsThatAreNotAcknowledged(t *testing.T) {
	inLake(t, 3, func(l *lake, ids []int64) {
		l.rest(ids[0])
		l.cover(ids[0], ids[1])
		l.cover(ids[1], ids[2])
		l.positions[0].Pending = []change.Cursor{{Kind: change.StepCommit, To: change.SnapshotRef{ID: ids[2], Valid: true}}}
		l.writer.SetHead(ids[0])
		l.sweepAfter(time.Minute)
		l.sweepAfter(undoneGrace)
		l.tagsAre(ids...)
	})
}

func TestOnlyTheTablesHolderReleasesTags(t *testing.T) {
	inLake(t, 3, func(l *lake, ids []int64) {
		l.cover(ids[0], ids[1])
		l.guard.target = func() Target { return Target{Catalog: l, Term: time.Hour, Guest: true, Refresh: l.Current} }
		l.cover(ids[1], ids[2])
		l.tagsAre(ids...)
	})
}
