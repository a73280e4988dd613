package main

import (
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/feedd/feedd/bench/internal/lake"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile"
)

// compaction sets the check of a compaction of an upsert table against merely decoding its files. Both run in this process.
func compaction(b *bench) {
	written := b.table(b.small)
	opened, err := table.Open(b.Context(), written.Dir, table.Options{})
	require.NoError(b, err)
	commits := written.Branches[lake.Upserts]
	commits = slices.Concat([]lake.Commit{written.Base}, commits[:firstCompaction(commits)+1])
	// snapshots starts with none, for the backfill.
	snapshots, all := []*table.Snapshot{nil}, opened.Snapshots()
	for _, commit := range commits {
		snapshots = append(snapshots, all[slices.IndexFunc(all, func(s *table.Snapshot) bool { return s.Ref.ID == commit.Snapshot })])
	}
	last := len(snapshots) - 1
	for _, clock := range []struct {
		name string
		now  func() time.Duration
	}{{"", wallClock()}, {", CPU", process(os.Getpid()).cpu}} {
		timed := func(work func()) time.Duration {
			runtime.GC()
			began := clock.now()
			work()
			return clock.now() - began
		}
		check := func(following bool) time.Duration {
			engine, err := differ.New(differ.Options{Dir: b.TempDir(), Following: following})
			require.NoError(b, err)
			defer func() { require.NoError(b, engine.Close()) }()
			for i := 1; following && i < last; i++ {
				b.diff(engine, snapshots[i-1], snapshots[i], commits[i-1].Changes)
			}
			return timed(func() { b.diff(engine, snapshots[last-1], snapshots[last], 0) })
		}
		times := b.best(
			func() time.Duration { return check(false) },
			func() time.Duration { return check(true) },
			func() time.Duration { return timed(func() { b.decode(snapshots[last-1]) }) },
			func() time.Duration { return timed(func() { b.decode(snapshots[last]) }) })
		b.report(figure{"from cold" + clock.name, millis(times[0]), "decoding both sides", millis(times[2] + times[3]), atMostTimesPeer(1.2)})
		b.report(figure{"having followed the table" + clock.name, millis(times[1]), "decoding the new files", millis(times[3]), atMostTimesPeer(1.5)})
	}
}

func wallClock() func() time.Duration {
	began := time.Now()
	return func() time.Duration { return time.Since(began) }
}

// diff fails unless a step has so many changes.
func (b *bench) diff(engine *differ.Engine, from, to *table.Snapshot, changes int64) {
	diff, err := engine.Diff(b.Context(), differ.Request{From: from, To: to, Schema: to.Table.Schema()})
	require.NoError(b, err)
	defer diff.Close()
	for _, err := range diff.Batches(b.Context()) {
		require.NoError(b, err)
	}
	require.Equal(b, changes, diff.Counts().Rows())
}

// decode reads every data file of a snapshot on all cores, and does nothing with the rows.
func (b *bench) decode(snapshot *table.Snapshot) {
	ctx, manifests := b.Context(), table.NewManifests(differ.DefaultMemory)
	list, err := manifests.List(ctx, snapshot)
	require.NoError(b, err)
	var parts errgroup.Group
	parts.SetLimit(runtime.GOMAXPROCS(0))
	for _, manifest := range slices.DeleteFunc(slices.Clone(list), func(m table.Manifest) bool { return m.Deletes }) {
		files, err := manifests.Files(ctx, snapshot, manifest)
		require.NoError(b, err)
		for i := range files {
			reader, err := datafile.Open(ctx, snapshot.Table, &files[i])
			require.NoError(b, err)
			defer func() { _ = reader.Close() }()
			for _, segment := range reader.Segments() {
				parts.Go(func() (err error) {
					for _, err = range reader.Read(ctx, datafile.Scan{Schema: snapshot.Table.Schema(), From: segment.First, To: segment.End()}) {
						continue
					}
					return err
				})
			}
		}
	}
	require.NoError(b, parts.Wait())
}
