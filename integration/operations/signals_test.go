//go:build servers

package operations

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/integration/rig"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestHangupReloadsAndTermDrains(t *testing.T) {
	first, second := tw.New(t, tw.Options{Columns: "n int"}), tw.New(t, tw.Options{Columns: "n int"})
	first.Append(tw.Row{"n": 1})
	file := filepath.Join(t.TempDir(), "feedd.yaml")
	save := func(text string) { require.NoError(t, os.WriteFile(file, []byte(text), 0o600)) }
	save(fmt.Sprintf("tables: [db.first=%s]", first.Dir()))
	server := rig.Serve(t, "--config", file, "--poll", "10ms")
	reload := func(text, logged string) {
		save(text)
		server.Signal(syscall.SIGHUP)
		rig.Eventually(t, func() error {
			if !strings.Contains(server.Log(), logged) {
				return errors.New(server.Log())
			}
			return nil
		})
	}
	_, changes := changesOf(t, server, client.Request{Table: "db.first"})
	next, stop := iter.Pull2(changes)
	defer stop()
	awaitStep := func() {
		for got := (client.Change[number]{}); got.Op != change.OpCommit; {
			var err error
			got, err, _ = next()
			require.NoError(t, err)
		}
	}
	awaitStep()

	reload(fmt.Sprintf("tables: [db.first=%s, db.second=%s]", first.Dir(), second.Dir()), "reloaded the settings")
	reload("tabels: []", "keeping the old settings")
	// The new table is starting until its publisher has a position.
	rig.Eventually(t, func() error {
		_, _, err := rig.Run(t, "status", "db.second", "--check", "--http-addr", server.HTTP)
		return err
	})
	for _, verb := range []string{"pause", "resume"} {
		_, stderr, err := rig.Run(t, verb, "db.second", "--http-addr", server.HTTP)
		require.NoError(t, err, stderr)
		listed, stderr, err := rig.Run(t, "status", "--format", "table", "--http-addr", server.HTTP)
		require.NoError(t, err, stderr)
		require.Regexp(t, map[string]string{"pause": `db.second +paused`, "resume": `db.second +ok`}[verb], listed)
	}
	first.Append(tw.Row{"n": 2})
	awaitStep()

	require.NoError(t, server.Stop(), "SIGTERM with a subscriber connected is a clean exit")
}
