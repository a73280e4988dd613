package upgrade

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/integration/guarantees"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/wire/subject"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// The two tables have the same commits. The second is routed, filtered and protected, withholds a column, and has a brake.
const plain, guarded = "db.plain", "db.guarded"

var tables = []string{plain, guarded}

// views are the options of "feedd changes" under which cursors were made.
var views = map[string][]string{
	"plain":           {plain},
	"filter":          {plain, "--filter", "region = 'eu'", "--columns", "id,region"},
	"verify_rewrites": {plain, "--verify-rewrites"},
	"withhold":        {guarded},
}

// notes is what the test itself keeps across the upgrade.
type notes struct {
	// Versions has each table's metadata that is yet to be published, and Heads the snapshot that is current.
	Versions map[string][]map[string]json.RawMessage
	Heads    map[string]int64
	Schema   *change.Schema
	Rows     map[int64][]tw.Row
	// Seen is by consumer, and Acknowledged counts a named subscription's events.
	Seen         map[string]*guarantees.Recorder
	Acknowledged map[string]int
}

// deployment is a folder with all that feedd reads and writes, under relative paths, and the binary that runs in it.
type deployment struct {
	notes
	t           *testing.T
	dir, binary string
	hook        *httptest.Server
	// refusing has the webhook's receiver fail after it has applied a batch.
	refusing atomic.Bool

	server           *rig.Process
	grpc, http, nats string
	js               jetstream.JetStream
	client           *client.Client
}

func newDeployment(t *testing.T, binary string) *deployment {
	d := &deployment{t: t, dir: t.TempDir(), binary: binary}
	d.hook = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if d.Seen["hook"].AddRequest(r); d.refusing.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(d.hook.Close)
	return d
}

func (d *deployment) path(parts ...string) string {
	return filepath.Join(d.dir, filepath.Join(parts...))
}

func (d *deployment) read(name string) []byte {
	content, err := os.ReadFile(d.path(name))
	require.NoError(d.t, err)
	return content
}

func (d *deployment) write(name string, content []byte) {
	require.NoError(d.t, os.WriteFile(d.path(name), content, 0o600))
}

func (d *deployment) command(args ...string) *exec.Cmd {
	command := exec.Command(d.binary, args...)
	command.Dir, command.Env = d.dir, append(os.Environ(), "HOOK_URL="+d.hook.URL)
	return command
}

// run returns what a command prints.
func (d *deployment) run(args ...string) []byte {
	d.t.Helper()
	var out bytes.Buffer
	command := d.command(args...)
	command.Stdout = &out
	process := rig.Start(d.t, command)
	require.NoError(d.t, process.Wait(), "feedd %q: %s", args, process.Log())
	return out.Bytes()
}

func (d *deployment) start() {
	d.grpc, d.http, d.nats = rig.FreeAddr(d.t), rig.FreeAddr(d.t), rig.FreeAddr(d.t)
	d.server = rig.Start(d.t, d.command("serve", "--config", "feedd.yaml", "--grpc-addr", d.grpc, "--http-addr", d.http, "--nats-addr", d.nats))
	d.await(func() error {
		if !strings.Contains(d.server.Log(), "serving") {
			return fmt.Errorf("feedd does not serve")
		}
		return nil
	})
	conn, err := nats.Connect(d.nats, nats.NoReconnect())
	require.NoError(d.t, err)
	d.t.Cleanup(conn.Close)
	d.js, err = jetstream.New(conn)
	require.NoError(d.t, err)
	c, err := client.Dial(d.grpc, client.Options{GiveUpAfter: rig.Patience})
	require.NoError(d.t, err)
	d.client = c
	d.t.Cleanup(func() { _ = c.Close() })
}

func (d *deployment) await(check func() error) {
	d.t.Helper()
	d.server.Await(d.t, check)
}

// brake waits until the command works, since a step can be released only once it is held.
func (d *deployment) brake(action string) {
	d.t.Helper()
	d.await(func() error { return d.command(action, guarded, "--http-addr", d.http).Run() })
}

func (d *deployment) replay() {
	d.run("replay", plain, "--config", "feedd.yaml", "--name", "audit", "--filter", "amount != 0", "--nats-url", d.nats)
}

// commit publishes each table's next version. It keeps the tags that feedd has set, as a writer would.
func (d *deployment) commit() {
	for _, table := range tables {
		next, folder := d.Versions[table][0], filepath.Join("warehouse", strings.Replace(table, ".", "/", 1), "metadata")
		d.Versions[table] = d.Versions[table][1:]
		var own map[string]json.RawMessage
		require.NoError(d.t, json.Unmarshal(next["refs"], &own))
		refs := map[string]json.RawMessage{}
		for version := 1; ; version++ {
			name := filepath.Join(folder, fmt.Sprintf("v%d.metadata.json", version))
			maps.Copy(refs, own)
			next["refs"], next["last-updated-ms"] = d.marshal(refs), d.marshal(time.Now().UnixMilli())
			d.write("next", d.marshal(next))
			if os.Link(d.path("next"), d.path(name)) == nil {
				require.NoError(d.t, os.Remove(d.path("next")))
				d.write("next", d.marshal(version))
				require.NoError(d.t, os.Rename(d.path("next"), d.path(folder, "version-hint.text")))
				break
			}
			var taken struct{ Refs map[string]json.RawMessage }
			require.NoError(d.t, json.Unmarshal(d.read(name), &taken))
			refs = taken.Refs
		}
		var head int64
		require.NoError(d.t, json.Unmarshal(next["current-snapshot-id"], &head))
		d.Heads[table] = head
	}
}

func (d *deployment) marshal(value any) []byte {
	text, err := json.Marshal(value)
	require.NoError(d.t, err)
	return text
}

func (d *deployment) stream(prefix, table string) (stream jetstream.Stream) {
	d.await(func() error {
		name, err := subject.FindStream(d.t.Context(), d.js, prefix, table)
		if err == nil {
			stream, err = d.js.Stream(d.t.Context(), name)
		}
		return err
	})
	return stream
}

// consume reads a table's stream up to the head through a durable consumer.
func (d *deployment) consume(prefix, table, name string, seen *guarantees.Recorder) {
	d.t.Helper()
	consumer, err := d.stream(prefix, table).CreateOrUpdateConsumer(d.t.Context(), jetstream.ConsumerConfig{Durable: name})
	require.NoError(d.t, err)
	messages, err := consumer.Messages()
	require.NoError(d.t, err)
	defer messages.Stop()
	for seen.Reached(d.Heads[table]) != nil {
		msg, err := messages.Next(jetstream.NextMaxWait(rig.Patience))
		require.NoError(d.t, err)
		require.True(d.t, seen.AddMessage(msg), "consumer %s of %s lacks messages", name, table)
		require.NoError(d.t, msg.Ack())
	}
	require.NoError(d.t, d.js.Conn().Flush())
}

// subscribe reads a named subscription as a new reader, up to the head.
func (d *deployment) subscribe(name string, acknowledge bool) {
	d.t.Helper()
	seen := d.Seen[name]
	d.await(func() error {
		seen.Rewind(d.Acknowledged[name])
		stream := d.client.Subscribe(client.Request{Table: guarded, Subscription: name})
		for e, err := range stream.Events(d.t.Context()) {
			if change.ReasonOf(err) == change.Conflict {
				return err // the last reader has yet to let go
			}
			require.NoError(d.t, err)
			seen.AddEvent(e)
			all, err := seen.Seen()
			require.NoError(d.t, err)
			if _, count := seen.Last(); count == len(all.Events) && seen.Reached(d.Heads[guarded]) == nil {
				break
			}
		}
		if last, count := seen.Last(); acknowledge {
			require.NoError(d.t, stream.Acknowledge(d.t.Context(), last.Cursor))
			d.Acknowledged[name] = count
		}
		return nil
	})
}

// awaitSinks waits until the named sinks have the head.
func (d *deployment) awaitSinks(names ...string) {
	d.t.Helper()
	db, err := guarantees.OpenCopy(d.path("copy.db"))
	require.NoError(d.t, err)
	defer func() { _ = db.Close() }()
	for _, name := range names {
		d.await(func() error {
			if name == "copy" {
				_ = d.Seen[name].AddCopy(db, "plain", func(change.Cursor) *change.Schema { return d.Schema })
			} else if name != "hook" {
				d.Seen[name].AddFolder(d.path(name))
			}
			return d.Seen[name].Reached(d.Heads[plain])
		})
	}
}

var sinks = []string{"archive", "uploaded", "copy", "hook"}

func (d *deployment) awaitAll() {
	d.t.Helper()
	for _, table := range tables {
		d.consume(subject.DefaultPrefix, table, "worker", d.Seen[table])
	}
	d.awaitSinks(sinks...)
}
