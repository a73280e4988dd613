package main

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/server/embedded/natsserver"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestAReplayIsDeletedAfterItsTable(t *testing.T) {
	server, err := natsserver.Start(natsserver.Options{Addr: "127.0.0.1:0", Dir: t.TempDir()})
	require.NoError(t, err)
	defer server.Close()
	w := tw.New(t, tw.Options{Columns: "n int"})
	w.Append(tw.Row{"n": 1})
	run := func(more ...string) error {
		command := newRootCommand()
		command.SetErr(io.Discard)
		command.SetArgs(append([]string{"replay", "db.t=" + w.Dir(), "--nats-url", server.URL()}, more...))
		return command.ExecuteContext(t.Context())
	}
	require.NoError(t, run())
	w.Drop()
	require.NoError(t, run("--delete"))
	require.ErrorContains(t, run("--delete"), "there is no replay checkpoint")
}
