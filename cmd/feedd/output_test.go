package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/testkit/cases"
)

var (
	flightsDir = filepath.Join(cases.Root(), "flights")
	fromCursor = regexp.MustCompile(`--from (fc\S+)`)
)

// csvRows returns the rows of a folder's files, in order.
func csvRows(t *testing.T, dir string) (rows string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*.csv"))
	require.NoError(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		_, body, _ := strings.Cut(string(text), "\n")
		rows += body
	}
	return rows
}

// writeFlights is interrupted after so many events, or never if that is negative.
func writeFlights(t *testing.T, dir, from string, events int, wholeSteps bool) (notes string, err error) {
	t.Helper()
	opened, err := openFeed(t.Context(), config.Config{}, flightsDir, currentVersion)
	require.NoError(t, err)
	defer opened.Close()
	options := opened.Defaults()
	options.From, err = feed.ParsePosition(from, time.Now())
	require.NoError(t, err)
	reader, err := opened.Open(t.Context(), options)
	require.NoError(t, err)
	defer reader.Close()
	writer, err := (&output{format: "csv", dir: dir}).openOutput(io.Discard, reader.Schema())
	require.NoError(t, err)
	writer.live, writer.wholeSteps = wholeSteps, wholeSteps
	start := reader.Position()
	err = writer.writeEvents(t.Context(), func(yield func(change.Event, error) bool) {
		for event, err := range reader.Events(t.Context()) {
			if events--; events == -1 {
				event, err = change.Event{}, context.Canceled
			}
			if !yield(event, err) {
				return
			}
		}
	})
	var said bytes.Buffer
	writer.sayHowToGoOn(&said, start)
	return said.String(), err
}

func TestGoingOnFromThePrintedCursorGivesEachChangeOnce(t *testing.T) {
	whole := t.TempDir()
	notes, err := writeFlights(t, whole, "", -1, false)
	require.NoError(t, err)
	require.Empty(t, notes)
	for _, wholeSteps := range []bool{false, true} {
		var insideSteps int
		for events := 0; ; events++ {
			dir := t.TempDir()
			if notes, err = writeFlights(t, dir, "", events, wholeSteps); err == nil {
				break
			}
			require.ErrorIs(t, err, context.Canceled)
			require.Regexp(t, fromCursor, notes)
			insideSteps += strings.Count(notes, "inside a step")
			_, err = writeFlights(t, dir, fromCursor.FindStringSubmatch(notes)[1], -1, false)
			require.NoError(t, err)
			require.Equal(t, csvRows(t, whole), csvRows(t, dir), "interrupted after %d events", events)
		}
		require.Equal(t, wholeSteps, insideSteps == 0)
	}
}

func TestSignalsEndAFollower(t *testing.T) {
	// Under nohup, a child would ignore SIGHUP unless its parent handles it.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	for _, c := range []struct {
		signal syscall.Signal
		to     string
		status int
	}{{syscall.SIGTERM, "", 0}, {syscall.SIGHUP, "", 0}, {syscall.SIGTERM, "2999-01-01", exitInterrupted}} {
		dir, notes := t.TempDir(), new(bytes.Buffer)
		command := exec.CommandContext(t.Context(), "feedd", "changes", flightsDir, "--from", "current", "--follow", "--to", c.to, "--format", "parquet", "--output", dir)
		command.Stderr = notes
		require.NoError(t, command.Start())
		require.Eventually(t, func() bool {
			_, err := os.Stat(filepath.Join(dir, "changes-0000000001.parquet"))
			return err == nil
		}, time.Minute, 10*time.Millisecond, "each step completes a file")
		require.NoError(t, command.Process.Signal(c.signal))
		_ = command.Wait()
		require.Equal(t, c.status, command.ProcessState.ExitCode(), "%v: %s", c, notes)
		require.Contains(t, notes.String(), "ends with a whole step: go on with the same options and --from fc")
	}
}
