package sinks_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/sinks"
	"github.com/feedd/feedd/testkit/cases"
	"github.com/feedd/feedd/testkit/sinktest"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func filesBench(t *testing.T, format encoding.Format) *sinktest.Bench {
	return sinktest.New(t, sinks.Config{Type: "files", Path: t.TempDir(), Format: format, From: "earliest"})
}

func finished(t *testing.T, b *sinktest.Bench) (files [][]byte) {
	t.Helper()
	entries, err := os.ReadDir(b.Config.Path)
	require.NoError(t, err)
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(b.Config.Path, entry.Name()))
		require.NoError(t, err)
		files = append(files, data)
	}
	return files
}

func TestEachChangeIsInOneFileThroughCrashes(t *testing.T) {
	version := cases.Load(t, "rollback").Table(t)
	for seed := range uint64(4) {
		b := filesBench(t, encoding.JSONL)
		b.Store, b.Config.RollRows = sinktest.Crashing(b.Store, seed), int64(2+seed)
		b.RunThroughCrashes(version)
		want, _ := b.Feed(version, feed.Options{}, encoding.JSONL)
		require.Equal(t, string(want), string(bytes.Join(finished(t, b), nil)))
		for _, file := range finished(t, b) {
			assert.LessOrEqual(t, bytes.Count(file, []byte(`"before":`)), int(b.Config.RollRows))
		}
	}
}

func TestASchemaChangeStartsAFileAndAnEmptyStepMakesNone(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	w.Append(tw.Row{"id": 1})
	w.Append(tw.Row{"id": 2})
	w.AddColumn("note string")
	w.Append(tw.Row{"id": 3})
	b := filesBench(t, encoding.CSV)
	require.NoError(t, b.Run(sinktest.Version(t, w)))
	w.Commit(tw.Compact(w.Files(tw.Data)...))
	require.NoError(t, b.Run(sinktest.Version(t, w)))
	files := finished(t, b)
	require.Len(t, files, 2)
	assert.Regexp(t, `^op,snapshot_id,before.id,after.id\n.*,1\n.*,2\n$`, string(files[0]))
	assert.Regexp(t, `after.note\n.*,3,\n$`, string(files[1]))
	assert.Equal(t, w.Head(), b.Checkpoint().To.ID)
}

// moving is a table that gets a commit while the first checkpoint fails to be saved.
type moving struct {
	feed.Source
	checkpoint.Store
	commit func() feed.Source
}

func (m *moving) Put(ctx context.Context, record checkpoint.Record) (uint64, error) {
	if m.commit == nil {
		return m.Store.Put(ctx, record)
	}
	m.Source, m.commit = m.commit(), nil
	return 0, change.Errorf(change.Unavailable, "the disk is full")
}

func TestLatestDoesNotMoveWhileASinkWaitsToStart(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	w.Append(tw.Row{"id": 1})
	b := filesBench(t, encoding.CSV)
	b.Config.From = "latest"
	table := &moving{Source: feed.Fixed(sinktest.Version(t, w)), Store: b.Store, commit: func() feed.Source {
		w.Append(tw.Row{"id": 2})
		return feed.Fixed(sinktest.Version(t, w))
	}}
	b.Store = table
	require.NoError(t, sinks.Run(t.Context(), b.JobOf(table)))
	files := finished(t, b)
	require.Len(t, files, 1)
	assert.Regexp(t, `^op,.*\n.*,2\n$`, string(files[0]))
}

func TestLatestIsSettledAtTheFirstStart(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	w.Append(tw.Row{"id": 1})
	b := filesBench(t, encoding.CSV)
	b.Config.From = "latest"
	require.NoError(t, b.Run(sinktest.Version(t, w)))
	w.Append(tw.Row{"id": 2})
	require.NoError(t, b.Run(sinktest.Version(t, w)))
	assert.Regexp(t, `after.id\n.*,2\n$`, string(bytes.Join(finished(t, b), nil)))
}

func TestAQuietTableGetsItsFileInTime(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	w.Append(tw.Row{"id": 1})
	synctest.Test(t, func(t *testing.T) {
		// Not Parquet: its writer pools compressors, and one made in the bubble would be fatal to a test outside.
		b := filesBench(t, encoding.CSV)
		b.Options.To = feed.Position{}
		ctx, cancel := context.WithCancel(t.Context())
		done, job := make(chan error), b.Job(sinktest.Version(t, w))
		go func() { done <- sinks.Run(ctx, job) }()
		time.Sleep(59 * time.Second)
		assert.Empty(t, finished(t, b))
		time.Sleep(2 * time.Second)
		assert.Len(t, finished(t, b), 1)
		cancel()
		assert.ErrorIs(t, <-done, context.Canceled)
	})
}

// hooked calls a function before each Put, which its error replaces.
type hooked struct {
	checkpoint.Store
	before func(checkpoint.Record) error
}

func (h hooked) Put(ctx context.Context, record checkpoint.Record) (uint64, error) {
	if err := h.before(record); err != nil {
		return 0, err
	}
	return h.Store.Put(ctx, record)
}

func TestAnUploadThatArrivesLateRepeatsNothing(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	w.Append(tw.Row{"id": 1})
	b := filesBench(t, encoding.JSONL)
	store, first, aside := b.Store, filepath.Join(b.Config.Path, "changes-0000000001.jsonl"), filepath.Join(t.TempDir(), "in flight")
	b.Store = hooked{store, func(checkpoint.Record) error {
		if os.Rename(first, aside) == nil {
			return sinktest.ErrCrash
		}
		return nil
	}}
	require.ErrorIs(t, b.Run(sinktest.Version(t, w)), sinktest.ErrCrash)

	w.Append(tw.Row{"id": 2})
	b.Store = hooked{store, func(checkpoint.Record) error {
		_ = os.Rename(aside, first)
		return nil
	}}
	require.NoError(t, b.Run(sinktest.Version(t, w)))
	want, _ := b.Feed(sinktest.Version(t, w), feed.Options{}, encoding.JSONL)
	require.Len(t, finished(t, b), 2)
	assert.Equal(t, string(want), string(bytes.Join(finished(t, b), nil)))
}

func TestFilesOfOthersAreNeverReplacedOrRepeated(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	w.Append(tw.Row{"id": 1})
	b := filesBench(t, encoding.JSONL)
	require.NoError(t, b.Run(sinktest.Version(t, w)))

	lost := sinktest.New(t, b.Config)
	assert.ErrorContains(t, lost.Run(sinktest.Version(t, w)), "has no checkpoint")

	w.Append(tw.Row{"id": 2})
	require.NoError(t, os.WriteFile(filepath.Join(b.Config.Path, "changes-0000000002.jsonl"), []byte("mine"), 0o644))
	assert.Equal(t, change.Conflict, change.ReasonOf(b.Run(sinktest.Version(t, w))))
	assert.Equal(t, "mine", string(finished(t, b)[1]))
}

// backUp returns a function that puts the sink's checkpoint back as it is now.
func backUp(t *testing.T, b *sinktest.Bench) (restore func()) {
	key := sinks.CheckpointKey(sinktest.TableName, b.Config.Name)
	saved, _, err := b.Store.Get(t.Context(), key)
	require.NoError(t, err)
	saved.Revision = 0
	return func() {
		require.NoError(t, b.Store.Delete(t.Context(), key, 0))
		_, err := b.Store.Put(t.Context(), saved)
		require.NoError(t, err)
	}
}

func TestAnOlderCheckpointWritesNothing(t *testing.T) {
	w, b := tw.New(t, tw.Options{Columns: "id int"}), filesBench(t, encoding.JSONL)
	commit := func(id int) {
		w.Append(tw.Row{"id": id})
		require.NoError(t, b.Run(sinktest.Version(t, w)))
	}
	commit(1)
	older := backUp(t, b)
	commit(2)
	commit(3)
	newer := backUp(t, b)
	older()
	for _, loaded := range []string{"changes-0000000001.jsonl", "changes-0000000002.jsonl"} {
		require.NoError(t, os.Remove(filepath.Join(b.Config.Path, loaded)))
		assert.ErrorContains(t, b.Run(sinktest.Version(t, w)), `changes-0000000003.jsonl" is ahead of the sink's checkpoint`)
	}
	require.Len(t, finished(t, b), 1)
	newer()
	commit(4)
	require.Len(t, finished(t, b), 2)
}
