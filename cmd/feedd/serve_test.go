package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/sinks"
	"github.com/feedd/feedd/testkit/sinktest"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestOnlyTheDrainIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		logger := slog.New(slog.NewTextHandler(&log, nil))
		work := func() error {
			time.Sleep(time.Hour)
			return io.ErrClosedPipe
		}
		for stopAfter, want := range map[time.Duration]error{2 * time.Hour: io.ErrClosedPipe, time.Hour - time.Second: io.ErrClosedPipe, time.Minute: nil} {
			log.Reset()
			ctx, stop := context.WithTimeout(t.Context(), stopAfter)
			require.Equal(t, want, drainWithin(ctx, drainLimit, logger, work))
			require.Equal(t, want == nil, log.Len() > 0)
			stop()
		}
		time.Sleep(time.Hour)
	})
}

func TestSinkCommandsSeeATableAsTheServerDoes(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int key, n int"})
	w.Append(tw.Row{"id": 1, "n": 1}, tw.Row{"id": 2, "n": 2})
	t.Chdir(t.TempDir())
	b := sinktest.New(t, sinks.Config{Type: "sql", URL: "sqlite:copy.db", Filter: "n = 1"})
	require.NoError(t, b.Run(sinktest.Version(t, w)))
	check := func(entry, variable string) error {
		t.Setenv("FEEDD_FILTER", variable)
		text := fmt.Sprintf("tables: [{name: db.t, table: %q, %s}]\nsinks: [{name: s, table: db.t, type: sql, url: 'sqlite:copy.db'}]", w.Dir(), entry)
		require.NoError(t, os.WriteFile("feedd.yaml", []byte(text), 0o600))
		command := newRootCommand()
		command.SetOut(io.Discard)
		command.SetErr(io.Discard)
		command.SetArgs([]string{"sink", "check", "s", "--config", "feedd.yaml"})
		return command.ExecuteContext(t.Context())
	}
	require.Error(t, check("", ""))
	require.NoError(t, check("", "n = 1"))
	require.NoError(t, check("filter: n = 1", "n = 2"))
}

func TestAServerNeedsToKnowItsNATS(t *testing.T) {
	for want, flags := range map[string][]string{
		"give it with --nats-url":        {"--checkpoints", "nats"},
		"keep --nats-addr or --nats-url": {"--nats-addr", "127.0.0.1:0", "--nats-url", "nats://127.0.0.1:0"},
	} {
		command := newRootCommand()
		command.SetArgs(append([]string{"serve"}, flags...))
		require.ErrorContains(t, command.ExecuteContext(t.Context()), want)
	}
}
