package sinks_test

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/storage/storagetest"
	"github.com/feedd/feedd/sinks"
	"github.com/feedd/feedd/testkit/sinktest"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestMain(m *testing.M) {
	storagetest.ForgetCloudSettings()
	os.Exit(m.Run())
}

func TestSQLite(t *testing.T) {
	sinktest.SQL(t, func(t *testing.T) (string, *sql.DB) {
		path := filepath.Join(t.TempDir(), "copy #1.db")
		db, err := sql.Open("sqlite", path)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, db.Close()) })
		return "sqlite:" + path, db
	})
}

func TestADeletedSQLiteFileIsBuiltAgainWithoutACommit(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	w.Append(tw.Row{"id": 1})
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "copies", "copy.db")
		b := sinktest.New(t, sinks.Config{Type: "sql", URL: "sqlite:" + path})
		b.Options.To = feed.Position{}
		ctx, cancel := context.WithCancel(t.Context())
		done, job := make(chan error), b.Job(sinktest.Version(t, w))
		go func() { done <- sinks.Run(ctx, job) }()
		time.Sleep(time.Second)
		require.NoError(t, os.RemoveAll(filepath.Dir(path)))
		time.Sleep(5 * time.Second)
		cancel()
		require.ErrorIs(t, <-done, context.Canceled)

		db, err := sql.Open("sqlite", path)
		require.NoError(t, err)
		defer func() { require.NoError(t, db.Close()) }()
		want, schema := b.Rows(sinktest.Version(t, w))
		require.Equal(t, want, sinktest.Copy(t, db, "t", schema))
	})
}
