package upgrade

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/integration/guarantees"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/wire/subject"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func unpack(t *testing.T) *deployment {
	t.Parallel()
	d := newDeployment(t, rig.Binary(t))
	archive, err := zip.OpenReader("testdata/435c29a.zip")
	require.NoError(t, err)
	defer func() { _ = archive.Close() }()
	require.NoError(t, os.CopyFS(d.dir, archive))
	require.NoError(t, json.Unmarshal(d.read("notes.json"), &d.notes))
	return d
}

func TestGoldenDeploymentGoesOn(t *testing.T) {
	unpack(t).goOn(true)
}

func TestGoldenExportGoesOn(t *testing.T) {
	d := unpack(t)
	require.NoError(t, os.RemoveAll(d.path("feedd-data", "checkpoints")))
	d.run("checkpoint", "import", "export.jsonl")
	d.goOn(true)
}

func TestGoldenCheckpointsAreListed(t *testing.T) {
	d := unpack(t)
	type listed struct {
		Kind, Table, Name, Stream, Error string
		Sequence                         uint64
	}
	parse := func(lines []byte) (all []listed) {
		for line := range bytes.Lines(lines) {
			all = append(all, listed{})
			require.NoError(t, json.Unmarshal(line, &all[len(all)-1]))
		}
		return all
	}
	assert.Subset(t, parse(d.run("checkpoint", "list", "--format", "jsonl")), parse(d.read("list.jsonl")))
}

func TestGoldenCursorsResume(t *testing.T) {
	d := unpack(t)
	for name, view := range views {
		var released guarantees.Recorder
		released.AddLines(d.read(name + ".jsonl"))
		all := released.History.Events
		update := slices.IndexFunc(all, func(e guarantees.Event) bool { return e.Op == change.OpUpdate })
		commit := slices.IndexFunc(all, func(e guarantees.Event) bool { return e.Op == change.OpCommit })
		for _, at := range []int{1, commit, max(update, commit+1)} {
			today := guarantees.Recorder{Schema: released.Schema}
			today.AddLines(d.changes(view, "--from", all[at].Cursor.String(), "--to", all[len(all)-1].Cursor.To.String()))
			rest, err := today.Seen()
			require.NoError(t, err)
			assert.True(t, slices.EqualFunc(all[at+1:], rest.Events, guarantees.Event.Same), "%s, after the %s:\n%v\n%v", name, all[at], all[at+1:], rest.Events)
		}
	}
}

func (d *deployment) changes(view []string, flags ...string) []byte {
	return d.run(slices.Concat([]string{"changes", "--config", "feedd.yaml"}, view, flags)...)
}

// goOn starts the binary on what the release left, commits, and validates all that each consumer has had from both.
func (d *deployment) goOn(held bool) {
	d.start()
	assert.Contains(d.t, string(d.run("status", guarded, "--http-addr", d.http, "--format", "jsonl")), `"paused":true`)
	d.brake("resume")
	if held {
		d.brake("release")
	}
	d.awaitAll()
	for len(d.Versions[plain]) > 0 {
		d.commit()
	}
	d.awaitAll()
	d.subscribe("sent", true)
	d.subscribe("owed", true)
	d.replay()
	d.Seen["replay"] = &guarantees.Recorder{}
	d.consume("feedd-replay.audit", plain, "late", d.Seen["replay"])
	for _, table := range tables {
		// A consumer that starts now must see under each sequence what the old one did.
		late := &guarantees.Recorder{History: guarantees.History{Sightings: d.Seen[table].History.Sightings}}
		d.consume(subject.DefaultPrefix, table, "late", late)
		assert.Equal(d.t, d.Seen[table].Stream, late.Stream)
		d.Seen["late "+table] = late
	}
	for name, seen := range d.Seen {
		d.validate(name, seen)
	}
	assert.NotContains(d.t, d.server.Log(), "level=ERROR")
}

func (d *deployment) validate(name string, seen *guarantees.Recorder) {
	table, keeps := plain, func(tw.Row) bool { return true }
	switch name {
	case guarded, "late " + guarded, "sent", "owed":
		table, keeps = guarded, func(row tw.Row) bool { return row["region"] != "asia" }
		assert.Len(d.t, seen.Schema.Fields, len(d.Schema.Fields)-1, "%s has the withheld column", name)
	case "replay":
		keeps = func(row tw.Row) bool { return string(d.marshal(row["amount"])) != "0" }
	}
	assert.NoError(d.t, seen.Check(func(snapshot int64, schema *change.Schema) []guarantees.Bag {
		var rows []tw.Row
		for _, row := range d.Rows[snapshot] {
			if visible := (tw.Row{}); keeps(row) {
				for _, field := range schema.Fields {
					visible[field.Name] = row[field.Name]
				}
				rows = append(rows, visible)
			}
		}
		return []guarantees.Bag{guarantees.BagOf(schema, rows)}
	}, d.Heads[table]), name)
	// An upgrade is no reason to start over. Only the copy is recorded as resets.
	if name != "copy" {
		assert.False(d.t, slices.ContainsFunc(seen.History.Events, func(e guarantees.Event) bool { return e.Op == change.OpTruncate }), "%s was reset", name)
	}
}
