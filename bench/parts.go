package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/bench/internal/lake"
	"github.com/feedd/feedd/integration/rig"
)

const partCount = 8

// parts compares the CPU time of a step's parts, each in its own process, with that of the whole step.
func parts(b *bench) {
	orders, merged := b.table(b.small), b.table(lake.Rewrite{Rows: b.small.Rows, FileRows: b.small.FileRows, Branch: lake.Merge})
	b.inParts("append", onBranch(orders, lake.Append), atMostTimesPeer(1.3))
	b.inParts("position deletes", onBranch(orders, lake.PositionDeletes), atMostTimesPeer(1.6))
	b.inParts("merge", onBranch(merged, lake.Merge), atMostTimesPeer(1.6))
	b.inParts("copy-on-write", onBranch(orders, lake.CopyOnWrite), nil)
	shuffled := onBranch(orders, lake.Shuffled)
	b.inParts("shuffled", shuffled, nil)
	shuffled.changes = 2 * int64(b.small.Rows)
	b.inParts("shuffled, unpaired", shuffled.with("--unpaired"), nil)
	b.inParts("large backfill", backfill(b.table(b.beyondStream)), nil)

	many, files := b.table(b.manyFiles), b.manyFiles.Rows/b.manyFiles.FileRows
	times := b.best(b.cpuTimer(backfill(many).part(1, files)), b.cpuTimer(onBranch(many, lake.CopyOnWrite).part(1, files)))
	b.report(figure{name: fmt.Sprintf("one file's part of a backfill of %d", files), got: millis(times[0])})
	b.report(figure{name: fmt.Sprintf("one file's part of a rewrite of %d", files), got: millis(times[1])})
}

func (w workload) part(index, count int) workload {
	return w.with("--part", fmt.Sprintf("%d/%d", index, count))
}

func (b *bench) inParts(name string, step workload, limit target) {
	timers, changes := []func() time.Duration{b.cpuTimer(step.part(0, 1))}, int64(0)
	for index := range partCount {
		timers, changes = append(timers, b.cpuTimer(step.part(index, partCount))), changes+b.read(step.part(index, partCount)).changes
	}
	require.Equal(b, step.changes, changes, "the changes in the parts of %s", name)
	times := b.best(timers...)
	var total time.Duration
	for _, took := range times[1:] {
		total += took
	}
	b.report(figure{fmt.Sprintf("%s: CPU of %d parts", name, partCount), millis(total), "the whole step", millis(times[0]), limit})
	b.report(figure{name + ": the slowest part", millis(slices.Max(times[1:])), "the mean", millis(total / partCount), atMostTimesPeer(2)})
}

// cpuTimer returns a function that gives the user and system time of the whole process, which writes to /dev/null.
func (b *bench) cpuTimer(w workload) func() time.Duration {
	return func() time.Duration {
		command := b.discarding(w)
		require.NoError(b, rig.Start(b, command).Wait())
		return command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	}
}
