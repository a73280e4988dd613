//go:build servers

package pipe

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/server/embedded/natsserver"
	"github.com/feedd/feedd/testkit/cases"
)

func run(t *testing.T, args ...string) (output string) {
	t.Helper()
	stdout, stderr, err := rig.Run(t, args...)
	require.NoError(t, err, stderr)
	return stdout + stderr
}

func fails(t *testing.T, words string, args ...string) {
	t.Helper()
	_, stderr, err := rig.Run(t, args...)
	require.Error(t, err, args)
	assert.Contains(t, stderr, words)
}

func TestReplayHasItsOwnStreamAndGoesOnWhereItStopped(t *testing.T) {
	t.Parallel()
	c := cases.Load(t, "flink_cdc")
	commits := c.Commits()
	first, middle, head := commits[0].To, commits[len(commits)/2].To, commits[len(commits)-1].To
	server := serve(t, c)
	live := overNATS(t, c, server.NATS, "feedd.db.flink_cdc.>")
	live.readTo(first)

	replay := slices.Concat([]string{"replay", "db.flink_cdc=" + c.Dir, "--nats-url", server.NATS, "--from", first.String()}, c.RelocateFlags())
	subjects := "feedd-replay." + first.String() + ".db.flink_cdc.>"
	assert.Contains(t, run(t, append(replay, "--to", middle.String())...), "Replaying on "+subjects)
	assert.Contains(t, run(t, replay...), "Going on")
	assert.Contains(t, run(t, replay...), "Published 0 messages")
	replayed := overNATS(t, c, server.NATS, subjects)
	replayed.rows = replayed.expected[first.ID]
	replayed.readTo(head)
	assert.Len(t, replayed.kinds, len(commits)-1)

	run(t, append(replay, "--delete")...)
	_, err := connect(t, server.NATS).StreamNameBySubject(t.Context(), subjects)
	assert.Error(t, err)
	live.readTo(head)
	assert.Len(t, live.kinds, len(commits))

	fails(t, "42", append(replay, "--from", "42")...)
	fails(t, "--name", append(replay, "--name", "a.>")...)
	fails(t, "no message form", append(replay, "--format", "csv")...)
}

func TestCheckpointsMoveBetweenStoresAndPositions(t *testing.T) {
	t.Parallel()
	outside, err := natsserver.Start(natsserver.Options{Addr: ":0", Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(outside.Close)
	c := cases.Load(t, "flink_cdc")
	commits := c.Commits()
	head := commits[len(commits)-1].To
	server := serve(t, c, "--nats-url", outside.URL())
	reader := overNATS(t, c, server.NATS, "feedd.db.flink_cdc.>")
	reader.readTo(head)
	inFolder := func(args ...string) []string {
		return append([]string{"checkpoint", "--data-dir", server.DataDir}, args...)
	}
	inNATS := func(args ...string) []string {
		return append([]string{"checkpoint", "--nats-url", server.NATS}, args...)
	}

	assert.Contains(t, run(t, inFolder("list", "--format", "table")...), "db.flink_cdc  nats")
	require.NoError(t, server.Stop())
	fails(t, "feedd checkpoint list", inFolder("move", "db.flink", "--to", "current")...)
	fails(t, "--to", inFolder("move", "db.flink_cdc")...)
	fails(t, "no checkpoints", "checkpoint", "list", "--data-dir", filepath.Join(t.TempDir(), "typo"))
	run(t, inFolder("move", "db.flink_cdc", "--to", "current")...)
	var listed struct{ Kind, Pending string }
	require.NoError(t, json.Unmarshal([]byte(run(t, inFolder("list")...)), &listed))
	assert.Equal(t, struct{ Kind, Pending string }{"nats", "move to current"}, listed)

	exported, path := run(t, inFolder("export")...), filepath.Join(t.TempDir(), "export.jsonl")
	for text, fault := range map[string]string{
		exported + "{": "line 2",
		"\n":           "no checkpoint in the input",
		regexp.MustCompile(`"sequence":\d+`).ReplaceAllString(exported, `"sequence":"many"`): "line 1",
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		fails(t, fault, inNATS("import", path)...)
	}
	require.NoError(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(exported, "\n", "\r\n")), 0o600))
	run(t, inNATS("import", path)...)
	fails(t, "--replace", inNATS("import", path)...)
	run(t, inNATS("import", path, "--replace")...)
	assert.Equal(t, exported, run(t, inNATS("export")...))

	config := filepath.Join(t.TempDir(), "feedd.yaml")
	require.NoError(t, os.WriteFile(config, []byte("checkpoints: {store: nats}"), 0o600))
	serve(t, c, "--nats-url", outside.URL(), "--config", config)
	reader.at = change.Cursor{}
	reader.readTo(head)
	assert.Equal(t, change.StepReset, reader.kinds[len(commits)], "the same stream goes on, on another machine")

	run(t, inFolder("delete", "db.flink_cdc")...)
	assert.Empty(t, run(t, inFolder("list")...))
}
