//go:build servers

package clients

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/testkit/cases"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func feedd(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr, err := rig.Run(t, args...)
	require.NoError(t, err, stderr)
	return stdout
}

func TestSubscribePrintsWhatChangesDoes(t *testing.T) {
	for name, formats := range map[string][]string{
		"types": {"jsonl", "table", "debezium", "csv"}, "odd_names": {"jsonl"}, "schema_evolution_cow": {"jsonl"}, "rollback": {"jsonl"},
	} {
		dir := cases.Load(t, name).Dir
		server := rig.Serve(t, "--no-nats", dir)
		for _, format := range formats {
			want := feedd(t, "changes", dir, "--format", format)
			got := feedd(t, "subscribe", "tables."+name, "--server", server.GRPC, "--from", "earliest", "--to", "current", "--format", format)
			require.Equal(t, want, got, "%s as %s", name, format)
		}
	}
}

func TestANamedSubscriberOutlivesTheServerAndItself(t *testing.T) {
	writer := tw.New(t, tw.Options{Columns: "id long key"})
	writer.Append(tw.Row{"id": 1})
	server := rig.Serve(t, "--no-nats", "--poll", "20ms", "db.t="+writer.Dir())
	t.Setenv("FEEDD_SERVER", server.GRPC)
	feedd(t, "subscriptions", "create", "db.t", "s")
	subscriber := rig.Start(t, exec.Command(rig.Binary(t), "subscribe", "db.t", "--name", "s"))
	for id := 2; id <= 3; id++ {
		head := writer.Append(tw.Row{"id": id})
		subscriber.Await(t, func() error {
			var listed struct {
				Snapshot int64 `json:"snapshot_id,string"`
			}
			if err := json.Unmarshal([]byte(feedd(t, "subscriptions", "list")), &listed); err != nil || listed.Snapshot != head {
				return fmt.Errorf("snapshot %d is not acknowledged: %w", head, err)
			}
			return nil
		})
		if id == 2 {
			server.Restart(t)
		}
	}
	require.NoError(t, subscriber.Stop())
	require.Equal(t, 3, strings.Count(subscriber.Log(), `"op":"insert"`))

	writer.Append(tw.Row{"id": 4})
	rest := []string{"subscribe", "db.t", "--name", "s", "--to", "current"}
	require.Equal(t, 1, strings.Count(feedd(t, rest...), `"op":"insert"`))
	require.Empty(t, feedd(t, rest...))
	feedd(t, "subscriptions", "seek", "db.t", "s", "current")
	require.True(t, strings.HasPrefix(feedd(t, rest...), `{"op":"truncate"`))
	feedd(t, "subscriptions", "delete", "db.t", "s")
	require.Empty(t, feedd(t, "subscriptions"))

	_, stderr, err := rig.Run(t, "subscribe", "db.u")
	require.Error(t, err)
	require.Contains(t, stderr, `no table "db.u"`)
}
