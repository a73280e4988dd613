package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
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

func TestCommandsFindAServerByItsVariables(t *testing.T) {
	server, err := natsserver.Start(natsserver.Options{Addr: "127.0.0.1:0", Dir: t.TempDir()})
	require.NoError(t, err)
	defer server.Close()
	w := tw.New(t, tw.Options{Columns: "n int"})
	w.Append(tw.Row{"n": 1})
	run := func(args ...string) string {
		var out strings.Builder
		command := newRootCommand()
		command.PersistentPreRunE = func(command *cobra.Command, _ []string) error { return readEnvironment(command.Flags()) }
		command.SetOut(&out)
		command.SetErr(io.Discard)
		command.SetArgs(args)
		require.NoError(t, command.ExecuteContext(t.Context()))
		return out.String()
	}
	t.Setenv("FEEDD_NATS_ADDR", strings.TrimPrefix(server.URL(), "nats://"))
	t.Setenv("FEEDD_DATA_DIR", t.TempDir())
	run("replay", "db.t="+w.Dir())
	require.Contains(t, run("checkpoint", "list", "--nats-url", server.URL()), `"kind":"replay"`)

	t.Setenv("FEEDD_NATS_URL", server.URL())
	t.Setenv("FEEDD_CHECKPOINTS", "nats")
	require.Contains(t, run("checkpoint", "list"), `"kind":"replay"`)

	folder, export := t.TempDir(), filepath.Join(t.TempDir(), "export.jsonl")
	require.NoError(t, os.WriteFile(export, []byte(run("checkpoint", "export")), 0o600))
	run("checkpoint", "import", export, "--data-dir", folder)
	require.DirExists(t, filepath.Join(folder, "checkpoints"))
}
