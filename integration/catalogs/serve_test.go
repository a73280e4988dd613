//go:build servers

package catalogs

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/integration/rig"
)

// replica is a copy of a table that is made from a feed.
type replica struct {
	next func() (client.Step[row], error, bool)
	rows []row
	// cursor is the place after the last step.
	cursor change.Cursor
}

func replicate(t *testing.T, events func(context.Context) iter.Seq2[change.Event, error]) *replica {
	ctx, cancel := context.WithTimeout(t.Context(), 2*rig.Patience)
	next, stop := iter.Pull2(client.Steps[row](events(ctx)))
	t.Cleanup(func() {
		cancel()
		stop()
	})
	return &replica{next: next}
}

func subscribe(t *testing.T, server *rig.Server, request client.Request) *replica {
	t.Helper()
	connection, err := client.Dial(server.GRPC, client.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	return replicate(t, connection.Subscribe(request).Events)
}

// expect takes one step for each state, and fails unless it leads to just that snapshot and those rows.
func (r *replica) expect(t *testing.T, kind change.StepKind, states ...state) {
	t.Helper()
	for _, want := range states {
		step, err, ok := r.next()
		require.NoError(t, err)
		require.True(t, ok, "the feed ended")
		require.Equal(t, []any{kind, want.Snapshot, false}, []any{step.Kind(), step.To().ID, step.Truncate})
		for _, one := range step.Changes {
			if one.Before != nil {
				at := slices.Index(r.rows, *one.Before)
				require.GreaterOrEqual(t, at, 0, "%v is removed, but is not there", *one.Before)
				r.rows = slices.Delete(r.rows, at, at+1)
			}
			if one.After != nil {
				r.rows = append(r.rows, *one.After)
			}
		}
		require.ElementsMatch(t, want.Rows, r.rows)
		r.cursor = step.Cursor
	}
}

// configure writes a config file that serves the namespace "sales". JSON is YAML too.
func (s suite) configure(t *testing.T, more properties) string {
	t.Helper()
	settings := map[string]any{
		"catalogs": map[string]properties{"lake": s.reader}, "tables": []string{"sales.*"}, "exclude": []string{"*_tmp"},
		"poll": "100ms", "discover_every": "300ms",
	}
	for key, value := range more {
		settings[key] = value
	}
	text, err := json.Marshal(settings)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "feedd.yaml")
	require.NoError(t, os.WriteFile(path, text, 0o600))
	return path
}

func awaitServed(t *testing.T, server *rig.Server, table string) {
	t.Helper()
	connection, err := client.Dial(server.GRPC, client.Options{})
	require.NoError(t, err)
	defer func() { _ = connection.Close() }()
	server.Await(t, func() error {
		for _, err := range connection.Subscribe(client.Request{Table: table}).Events(t.Context()) {
			return err
		}
		return nil
	})
}

// serves is the acceptance test of the built binary.
func (s suite) serves(t *testing.T) {
	const orders = "sales.orders"
	first := s.python.create(t, orders, 1, 2, 3)
	s.python.do(t, "create", "sales.orders_tmp", nil)
	config := s.configure(t, nil)
	listed, complaint, err := rig.Run(t, "tables", "--config", config, "sales.*")
	require.NoError(t, err, complaint)
	require.JSONEq(t, `{"table": "sales.orders", "namespace": ["sales"], "catalog": "lake"}`, listed)
	_, complaint, err = rig.Run(t, "check", "--config", config)
	require.NoError(t, err, complaint)

	server := rig.Serve(t, "--config", config, "--no-nats")
	awaitServed(t, server, orders)
	live := subscribe(t, server, client.Request{Table: orders})
	live.expect(t, change.StepBackfill, first)
	commits := []state{s.python.append(t, orders, 4)}
	live.expect(t, change.StepCommit, commits...)
	earlier := live.cursor

	// Three commits fall between two polls.
	server.Pause()
	commits = append(commits, s.python.do(t, "delete", orders, "id = 2"), s.python.append(t, orders, 5, 6), s.python.do(t, "delete", orders, "id = 4"))
	server.Resume()
	live.expect(t, change.StepCommit, commits[1:]...)

	refunds := s.python.create(t, "sales.refunds", 7)
	awaitServed(t, server, "sales.refunds")
	subscribe(t, server, client.Request{Table: "sales.refunds"}).expect(t, change.StepBackfill, refunds)

	if s.restart != nil {
		s.restart(t, func() {
			server.Await(t, func() error {
				if !strings.Contains(server.Log(), "poll failed") {
					return fmt.Errorf("feedd has not noticed that the catalog is away")
				}
				return nil
			})
		})
		commits = append(commits, s.python.append(t, orders, 8))
		live.expect(t, change.StepCommit, commits[len(commits)-1])
	}

	// A new process has nothing but the catalog to replay and resume from.
	server.Restart(t)
	awaitServed(t, server, orders)
	replay := subscribe(t, server, client.Request{Table: orders, From: itoa(first.Snapshot)})
	replay.rows = slices.Clone(first.Rows)
	replay.expect(t, change.StepCommit, commits...)
	resumed := subscribe(t, server, client.Request{Table: orders, From: earlier.String()})
	resumed.rows = slices.Clone(commits[0].Rows)
	resumed.expect(t, change.StepCommit, commits[1:]...)
	whole := subscribe(t, server, client.Request{Table: orders, From: "earliest"})
	whole.expect(t, change.StepBackfill, first)
	whole.expect(t, change.StepCommit, commits...)
}
