//go:build servers

package upgrade

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/integration/guarantees"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/wire/subject"
	"github.com/feedd/feedd/server/embedded/natsserver"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

var golden = flag.String("golden", "", "also write what the killed release leaves to this `file`")

// The golden copy must not age, so its streams keep messages for a century.
const settings = `version: 1
catalog: ./warehouse
poll: 50ms
stream: {max_age: 36500d}
tables:
  - db.plain
  - table: db.guarded
    filter: region != 'asia'
    withhold: [Card]
    verify_rewrites: true
    protect: true
    max_step_rows: 500
    stream: {route_columns: [region], shards: 2}
sinks:
  - {name: archive, table: db.plain, type: files, path: archive, format: jsonl, roll_after: 1ms, roll_rows: 700}
  - {name: uploaded, table: db.plain, type: files, path: uploaded, format: jsonl, roll_after: 1ms}
  - {name: copy, table: db.plain, type: sql, url: "sqlite:copy.db"}
  - {name: hook, table: db.plain, type: webhook, url: "${HOOK_URL}", secret: a secret for tests alone, batch_rows: 200}
`

// largeStep takes more than one atomic batch of NATS.
const largeStep = 1100

func TestUpgradeOfAServerThatWasStopped(t *testing.T) {
	d := runRelease(t)
	d.pause()
	require.NoError(t, d.server.Stop())
	d.write("feedd.yaml", bytes.Replace(d.read("feedd.yaml"), []byte("    max_step_rows: 500\n"), nil, 1))
	d.binary = rig.Binary(t)
	d.goOn(false)
}

func TestUpgradeOfAServerThatWasKilledWithinAStep(t *testing.T) {
	d := runRelease(t)
	d.killWithinAStep()
	if *golden != "" {
		d.pack(*golden)
	}
	d.binary = rig.Binary(t)
	d.goOn(true)
}

// runRelease has the released binary deliver a backfill, commits and a rollback, which two subscriptions do not acknowledge.
func runRelease(t *testing.T) *deployment {
	t.Parallel()
	d := newDeployment(t, rig.Tool(t, "feedd-435c29a"))
	d.writeTables()
	d.write("feedd.yaml", []byte(settings))
	d.commit()
	d.start()
	for round := range 5 {
		if round > 0 {
			d.commit()
		}
		d.awaitAll()
		d.subscribe("sent", round == 0)
		d.subscribe("owed", round == 0)
	}
	d.replay()
	for name, view := range views {
		d.write(name+".jsonl", d.changes(view))
	}
	return d
}

// writeTables writes every commit at once, and takes the versions back for [deployment.commit] to publish.
func (d *deployment) writeTables() {
	d.notes = notes{
		Versions: map[string][]map[string]json.RawMessage{}, Heads: map[string]int64{}, Rows: map[int64][]tw.Row{},
		Seen: map[string]*guarantees.Recorder{}, Acknowledged: map[string]int{},
	}
	for _, name := range append([]string{plain, guarded, "sent", "owed"}, sinks...) {
		d.Seen[name] = &guarantees.Recorder{}
	}
	rows := func(from, count, amount int) (rows []tw.Row) {
		for id := from; id < from+count; id++ {
			rows = append(rows, tw.Row{"id": id, "region": []string{"eu", "us", "asia"}[id%3], "amount": amount, "card": "4111"})
		}
		return rows
	}
	for i, table := range tables {
		folder := filepath.Join("warehouse", strings.Replace(table, ".", "/", 1))
		w := tw.NewIn(d.t, d.path(folder), tw.Options{Columns: "id long key, region string, amount int, card string", Location: "/" + folder, Seed: uint64(i + 1)})
		var first int64
		require.NoError(d.t, os.Remove(w.MetadataFile()))
		for _, act := range []func(){
			func() { first = w.Append(rows(0, 9, 1)...) },
			func() { w.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 0, 1))) },
			func() { w.SetHead(first) },
			func() {
				w.Commit(tw.Update(tw.CopyOnWrite, tw.Where("id", 3, 4, 6), tw.Row{"region": "us", "amount": 2}))
			},
			func() { w.Commit(tw.Compact()) },
			func() { w.Append(rows(100, largeStep, 0)...) },
			func() { w.Commit(tw.Upsert(rows(4, 8, 3)...)) },
			func() { w.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 3, 100, 102))) },
		} {
			act()
			text, err := os.ReadFile(w.MetadataFile())
			require.NoError(d.t, err)
			var version map[string]json.RawMessage
			require.NoError(d.t, json.Unmarshal(text, &version))
			require.NoError(d.t, os.Remove(w.MetadataFile()))
			delete(version, "metadata-log")
			d.Versions[table], d.Rows[w.Head()], d.Schema = append(d.Versions[table], version), w.Rows(), w.Schema()
		}
	}
}

// pause also has a new reader take the subscription "owed", which then owes it all that the last one was sent.
func (d *deployment) pause() {
	d.brake("pause")
	ctx, cancel := context.WithCancel(d.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			for range d.client.Subscribe(client.Request{Table: guarded, Subscription: "owed"}).Events(ctx) {
				break
			}
		}
	}()
	d.awaitCheckpoint(guarded, "owed", `"owed":[`, true)
	cancel()
	<-done
	d.awaitCheckpoint(guarded, "owed", `"lease"`, false)
}

// awaitCheckpoint returns the exported line of a reader, by its name or its kind, once it has some text or lacks it.
func (d *deployment) awaitCheckpoint(table, reader, text string, has bool) (found []byte) {
	d.t.Helper()
	d.await(func() error {
		for line := range bytes.Lines(d.run("checkpoint", "export", table)) {
			var key struct{ Kind, Name string }
			require.NoError(d.t, json.Unmarshal(line, &key))
			if found = line; (key.Name == reader || key.Kind == reader) && bytes.Contains(line, []byte(text)) == has {
				return nil
			}
		}
		return fmt.Errorf("whether the checkpoint of %s has %s is not %t", reader, text, has)
	})
	return found
}

// killWithinAStep stalls every destination in the large step: the stream is full, no file can be created, and the webhook's answer is an error.
func (d *deployment) killWithinAStep() {
	t, stream := d.t, d.stream(subject.DefaultPrefix, plain)
	free, before := stream.CachedInfo().Config, stream.CachedInfo().State.Msgs
	full := free
	full.MaxMsgs, full.Discard = int64(before)+largeStep-50, jetstream.DiscardNew
	_, err := d.js.UpdateStream(t.Context(), full)
	require.NoError(t, err)
	mend := func(folder string) {
		require.NoError(t, os.Remove(d.path(folder)))
		require.NoError(t, os.Rename(d.path(folder+".away"), d.path(folder)))
	}
	for _, folder := range []string{"archive", "uploaded"} {
		d.awaitCheckpoint(plain, folder, `"candidates"`, false)
		require.NoError(t, os.Rename(d.path(folder), d.path(folder+".away")))
		d.write(folder, nil)
	}
	d.awaitCheckpoint(plain, "hook", `"end"`, false)
	d.refusing.Store(true)
	_, had := d.Seen["hook"].Last()

	d.commit()
	d.awaitCheckpoint(guarded, "brake", `"held"`, true)
	d.awaitCheckpoint(plain, "archive", `"candidates"`, true)
	// This one's file arrives, and it is killed before it can note that.
	d.write("uploading.jsonl", d.awaitCheckpoint(plain, "uploaded", `"candidates"`, true))
	mend("uploaded")
	d.awaitSinks("uploaded", "copy")
	d.await(func() error {
		info, err := stream.Info(t.Context())
		if _, has := d.Seen["hook"].Last(); err == nil && (info.State.Msgs == before || has == had) {
			err = fmt.Errorf("the stream or the webhook has nothing of the step")
		}
		return err
	})
	d.pause()
	d.server.Kill()

	d.refusing.Store(false)
	mend("archive")
	d.run("checkpoint", "import", "--replace", "uploading.jsonl")
	embedded, err := natsserver.Start(natsserver.Options{Dir: d.path("feedd-data", "nats"), Unlistening: true})
	require.NoError(t, err)
	defer embedded.Close()
	conn, err := embedded.Connect()
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	stream, err = js.UpdateStream(t.Context(), free)
	require.NoError(t, err)
	require.Less(t, stream.CachedInfo().State.Msgs, before+largeStep, "the stream has only part of the step")
}

func (d *deployment) pack(path string) {
	d.write("notes.json", d.marshal(&d.notes))
	d.write("export.jsonl", d.run("checkpoint", "export"))
	d.write("list.jsonl", d.run("checkpoint", "list", "--format", "jsonl"))
	require.NoError(d.t, os.RemoveAll(d.path("feedd-data", "work")))
	// The versions that feedd wrote for its tags name this folder in their logs.
	versions, err := fs.Glob(os.DirFS(d.dir), "warehouse/db/*/metadata/*.json")
	require.NoError(d.t, err)
	for _, name := range versions {
		d.write(name, bytes.ReplaceAll(d.read(name), []byte(d.dir), nil))
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	require.NoError(d.t, archive.AddFS(os.DirFS(d.dir)))
	require.NoError(d.t, archive.Close())
	require.NoError(d.t, os.WriteFile(path, packed.Bytes(), 0o600))
}
