package main

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/bench/internal/lake"
)

const onSmall = "a tenth of the rows"

// growth sets the large table against the small.
func growth(b *bench) {
	small, large := b.table(b.small), b.table(b.large)
	compare := func(name string, onLarge, onTenth workload) {
		times := b.best(b.timer(onLarge), b.timer(onTenth))
		b.report(figure{name, millis(times[0]), onSmall, millis(times[1]), atMostTimesPeer(12)})
	}
	compare("backfill", backfill(large), backfill(small))
	for _, branch := range []string{lake.PositionDeletes, lake.Shuffled, lake.EveryRow} {
		compare(branch, onBranch(large, branch), onBranch(small, branch))
	}
	largeCold, largeWarm := b.upsertCost(large, b.TempDir())
	smallCold, smallWarm := b.upsertCost(small, b.TempDir())
	b.report(figure{"first upsert commit, cold", millis(largeCold), onSmall, millis(smallCold), nil})
	b.report(figure{"warm upsert commit, cache file on disk", largeWarm.millis(), onSmall, smallWarm.millis(), atMostTimesPeer(2)})

	// The system may drop a large file's pages from its own cache, but not those of a file in shared memory.
	resident, err := os.MkdirTemp("/dev/shm", "feedd-bench-")
	require.NoError(b, err)
	b.Cleanup(func() { _ = os.RemoveAll(resident) })
	_, largeWarm = b.upsertCost(large, filepath.Join(resident, "large"))
	_, smallWarm = b.upsertCost(small, filepath.Join(resident, "small"))
	b.report(figure{"warm upsert commit, cache file in memory", largeWarm.millis(), onSmall, smallWarm.millis(), atMostTimesPeer(2)})
}

func (c cost) millis() amount { return amount{1000 * c.seconds, "ms"} }

func (b *bench) upsertCost(table lake.Table, dataDir string) (cold time.Duration, warm cost) {
	f := b.follow(table, lake.Upserts, shortPoll, "--data-dir", dataDir)
	defer f.Kill()
	// A part of a file is cached once fetching rows from it has cost as much as decoding it, which takes a few commits.
	warming := b.large.Upserts / 3
	f.deliverAll(f.rest[:warming])
	f.settle()
	_, warm = f.deliverAll(f.rest[warming : b.large.Upserts-1])
	return f.cold, warm
}

// history measures the commits whose cost must not follow the size of the table: small ones, and compactions.
func history(b *bench) {
	const onShort = "a new table"
	long, short := b.smallCommits(b.table(b.history)), b.smallCommits(b.table(lake.History{Snapshots: 1, Files: 1}))
	b.report(figure{"small commit, whole process", millis(long.process), onShort, millis(short.process), atMost(300)})
	b.report(figure{"small commit, to a subscriber: slowest", millis(long.slowest), onShort, millis(short.slowest), atMost(300)})
	b.report(figure{"small commit: reads", amount{long.requests, "requests"}, onShort, amount{short.requests, "requests"}, atMostTimesPeer(1)})
	b.report(figure{"small commit: bytes read", kibibytes(long.bytes), onShort, kibibytes(short.bytes), nil})

	table := b.table(b.small)
	commits := table.Branches[lake.Upserts]
	at := firstCompaction(commits)
	verified := b.timed(between(table.Dir, lake.Upserts, commits[at-1], commits[at:at+1]))
	emptied := b.replay(table, commits[at+1])
	require.NoError(b, emptied.KeepOnlyFilesOf())
	trusted := b.timed(between(emptied.Dir, lake.Upserts, commits[at-1], commits[at:at+1]).with("--trust-compactions"))
	b.report(figure{"trusted compaction, with every data file taken away", millis(trusted), "checked, with them", millis(verified), nil})
}

type smallCommits struct {
	process, slowest time.Duration
	cost
}

func (b *bench) smallCommits(table lake.Table) (s smallCommits) {
	commits := table.Branches[lake.SmallAppends]
	s.process = b.timed(between(table.Dir, lake.SmallAppends, table.Base, commits[:1]))
	f := b.follow(table, lake.SmallAppends, shortPoll)
	defer f.Kill()
	times, mean := f.deliverAll(f.rest)
	s.slowest, s.cost = max(f.cold, slices.Max(times)), mean
	return s
}

func firstCompaction(commits []lake.Commit) int {
	return slices.IndexFunc(commits, func(c lake.Commit) bool { return c.Compaction })
}
