package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/bench/internal/lake"
	"github.com/feedd/feedd/integration/rig"
)

// workload is a "feedd changes" command, and the number of row changes that it must write.
type workload struct {
	table, format string
	flags         []string
	changes       int64
}

func position(commit lake.Commit) string { return strconv.FormatInt(commit.Snapshot, 10) }

// backfill reads the table's base snapshot.
func backfill(table lake.Table) workload {
	flags := []string{"--to", position(table.Base)}
	return workload{table.Dir, "arrow", flags, table.Base.Changes}
}

// onBranch reads a whole branch.
func onBranch(table lake.Table, branch string) workload {
	return between(table.Dir, branch, table.Base, table.Branches[branch])
}

// between reads some commits of a branch, which follow from.
func between(table, branch string, from lake.Commit, commits []lake.Commit) workload {
	flags := []string{"--branch", branch, "--from", position(from), "--to", position(commits[len(commits)-1])}
	return workload{table, "arrow", flags, lake.Changes(commits)}
}

func (w workload) with(flags ...string) workload {
	w.flags = slices.Concat(w.flags, flags)
	return w
}

func (w workload) command(b *bench) *exec.Cmd {
	return exec.CommandContext(b.Context(), rig.Binary(b), append([]string{"changes", w.table, "--format", w.format}, w.flags...)...)
}

// outcome describes a run whose output was read.
type outcome struct {
	took          time.Duration
	changes       int64
	peak, written int64
	digest        xxh3.Uint128
}

// check runs the workload, and fails unless it writes the right number of changes.
func (b *bench) check(w workload) outcome {
	o := b.read(w)
	require.Equal(b, w.changes, o.changes, "the changes that %s wrote", w.command(b))
	return o
}

// read runs the workload, and reads its output.
func (b *bench) read(w workload) (o outcome) {
	read, write, err := os.Pipe()
	require.NoError(b, err)
	defer func() { _ = read.Close() }()
	command, began := w.command(b), time.Now()
	command.Stdout = write
	running := rig.Start(b, command)
	require.NoError(b, write.Close())

	hash, counted := xxh3.New(), make(chan error, 1)
	go func() {
		output := bufio.NewReaderSize(io.TeeReader(read, hash), 1<<20)
		var err error
		o.changes, err = counters[w.format](output)
		_, drained := io.Copy(io.Discard, output)
		counted <- errors.Join(err, drained)
	}()
	for p, ended := process(running.PID()), false; !ended; {
		o.peak, o.written = max(o.peak, p.peak()), max(o.written, p.written())
		select {
		case <-running.Exited():
			ended = true
		case <-time.After(5 * time.Millisecond):
		}
	}
	o.took = time.Since(began)
	require.NoError(b, errors.Join(running.Wait(), <-counted), running.Log())
	o.digest = hash.Sum128()
	return o
}

// timed returns the best time of a workload.
func (b *bench) timed(w workload) time.Duration { return b.best(b.timer(w))[0] }

// timer checks the workload, and returns a function that times the whole process when it writes to /dev/null.
func (b *bench) timer(w workload) func() time.Duration {
	b.check(w)
	return func() time.Duration {
		command, began := b.discarding(w), time.Now()
		require.NoError(b, rig.Start(b, command).Wait())
		return time.Since(began)
	}
}

// discarding returns the workload's command, which writes to /dev/null.
func (b *bench) discarding(w workload) *exec.Cmd {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	require.NoError(b, err)
	b.Cleanup(func() { _ = null.Close() })
	command := w.command(b)
	command.Stdout = null
	return command
}

// counters count the row changes in each format's output.
var counters = map[string]func(*bufio.Reader) (int64, error){"arrow": countArrow, "jsonl": countJSON}

func countArrow(output *bufio.Reader) (changes int64, err error) {
	reader, err := ipc.NewReader(output)
	if err != nil {
		return 0, err
	}
	defer reader.Release()
	for reader.Next() {
		changes += reader.RecordBatch().NumRows()
	}
	return changes, reader.Err()
}

func countJSON(output *bufio.Reader) (changes int64, err error) {
	lines := bufio.NewScanner(output)
	for lines.Scan() {
		if !bytes.HasPrefix(lines.Bytes(), []byte(`{"op":"schema"`)) && !bytes.HasPrefix(lines.Bytes(), []byte(`{"op":"commit"`)) {
			changes++
		}
	}
	return changes, lines.Err()
}
