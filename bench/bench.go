package main

import (
	"io"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/bench/internal/lake"
	"github.com/feedd/feedd/internal/retry"
)

// scale is all that differs between a real run and a quick one.
type scale struct {
	// large has ten times the rows of small.
	small, large lake.Orders
	history      lake.History
	wide         lake.Wide
	// manyFiles is a rewrite whose files are so small that a part does little but plan.
	manyFiles lake.Rewrite
	// budget is in MiB, and so small that a rewrite of the large table spills.
	budget int64
	// runs is how many times a whole process is timed. The best counts.
	runs int
	// spacing is the mean time between commits, and rest how long a server must be quiet to count as settled.
	spacing, rest time.Duration
	idleTables    int
	idleFor       time.Duration

	// beyondStream is a table that does not fit a stream with streamSettings. Its consumer comes lateBy, and has ackWait, or zero for the default.
	beyondStream    lake.Orders
	streamSettings  string
	lateBy, ackWait time.Duration
}

var (
	fullScale = scale{
		small:     lake.Orders{Rows: 2_000_000, FileRows: 500_000, Upserts: 150, UpsertRows: 1000, Compactions: 3},
		large:     lake.Orders{Rows: 20_000_000, FileRows: 500_000, Upserts: 30, UpsertRows: 1000, Lean: true},
		history:   lake.History{Snapshots: 10_000, Files: 100_000},
		wide:      lake.Wide{Rows: 400_000, Columns: 500},
		manyFiles: lake.Rewrite{Rows: 400_000, FileRows: 100, Branch: lake.CopyOnWrite},
		budget:    256, runs: 3, spacing: 250 * time.Millisecond, rest: 500 * time.Millisecond, idleTables: 1000, idleFor: 15 * time.Second,

		beyondStream: lake.Orders{Rows: 20_000_000, FileRows: 500_000, Upserts: 1, UpsertRows: 1000, OnlyUpserts: true}, lateBy: time.Minute,
	}
	quickScale = scale{
		small:     lake.Orders{Rows: 8000, FileRows: 2000, Upserts: 9, UpsertRows: 100, Compactions: 1},
		large:     lake.Orders{Rows: 80_000, FileRows: 20_000, Upserts: 4, UpsertRows: 100, Lean: true},
		history:   lake.History{Snapshots: 50, Files: 200},
		wide:      lake.Wide{Rows: 400, Columns: 20},
		manyFiles: lake.Rewrite{Rows: 1000, FileRows: 100, Branch: lake.CopyOnWrite},
		budget:    1, runs: 1, spacing: 10 * time.Millisecond, rest: 20 * time.Millisecond, idleTables: 10, idleFor: 100 * time.Millisecond,

		beyondStream: lake.Orders{Rows: 40_000, FileRows: 10_000, Upserts: 1, UpsertRows: 100, OnlyUpserts: true}, streamSettings: "stream: {max_bytes: 2MiB}", ackWait: time.Second,
	}
)

// bench is one benchmark's run.
type bench struct {
	testing.TB
	scale
	cache string
	out   io.Writer
}

func (b *bench) table(described interface {
	Table(cache string) (lake.Table, error)
}) lake.Table {
	table, err := described.Table(b.cache)
	require.NoError(b, err)
	return table
}

// replay returns a copy of the table as it was before a commit.
func (b *bench) replay(table lake.Table, before lake.Commit) lake.Replay {
	replay, err := table.Replay(b.TempDir(), before)
	require.NoError(b, err)
	return replay
}

func (b *bench) sleep(pause time.Duration) {
	if retry.Sleep(b.Context(), pause) != nil {
		b.FailNow()
	}
}

// best returns the shortest time of each piece of work. They take turns, so that a slow spell of the machine falls on all.
func (b *bench) best(works ...func() time.Duration) []time.Duration {
	times := slices.Repeat([]time.Duration{math.MaxInt64}, len(works))
	for range b.runs {
		for i, run := range works {
			times[i] = min(times[i], run())
		}
	}
	return times
}

// percentile returns the time that so many of a hundred do not exceed.
func percentile(times []time.Duration, percent int) time.Duration {
	return slices.Sorted(slices.Values(times))[(len(times)*percent+99)/100-1]
}
