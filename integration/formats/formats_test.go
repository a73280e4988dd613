//go:build servers

// Package formats has other people's readers read what the binary writes.
package formats

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/encoding/jsonl"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
	"github.com/feedd/feedd/testkit/cases"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

type rowChange struct {
	Op            change.Op
	SnapshotID    string `json:"snapshot_id"`
	Before, After json.RawMessage
}

func canonical(t *testing.T, schema *change.Schema, changes []rowChange) (out [][4]string) {
	for _, c := range changes {
		out = append(out, [4]string{c.Op.String(), c.SnapshotID, cases.Canonical(t, schema, c.Before), cases.Canonical(t, schema, c.After)})
	}
	return out
}

func changes(t *testing.T, args ...string) []byte {
	t.Helper()
	stdout, stderr, err := rig.Run(t, append([]string{"changes"}, args...)...)
	require.NoError(t, err, stderr)
	return []byte(stdout)
}

// writeMessages saves the message forms of a JSON feed's rows. Only Avro's need the schema event before them.
func writeMessages(t *testing.T, dir string, format encoding.Format, feed []byte) {
	encoder, err := encoding.NewMessages(format)
	require.NoError(t, err)
	var decoder jsonl.Decoder
	var out []byte
	for line := range bytes.Lines(feed) {
		event, err := decoder.Decode(line)
		require.NoError(t, err)
		if event.IsRows() {
			out, err = encoder.AppendRow(out, event, 0)
		} else if event.Op == change.OpSchema && format == encoding.Avro {
			out, err = encoder.Append(out, event)
			out = append(out, '\n')
		}
		require.NoError(t, err)
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, string(format)+"-messages"), out, 0o644))
}

// writePayloads saves what a gRPC subscriber gets in each format, laid out like the command's output.
func writePayloads(t *testing.T, dir, table string, flags []string) {
	subscriber, err := client.Dial(rig.Serve(t, slices.Concat([]string{"--no-nats", "t=" + table}, flags)...).GRPC, client.Options{})
	require.NoError(t, err)
	defer subscriber.Close()
	for _, format := range []string{"arrow", "avro", "csv", "debezium", "parquet"} {
		stream, err := subscriber.Service().Subscribe(t.Context(), &feeddv1.SubscribeRequest{
			Table: "t", Options: &feeddv1.ReadOptions{Key: []string{"id"}}, Format: feeddv1.Format(feeddv1.Format_value["FORMAT_"+strings.ToUpper(format)]),
			From: &feeddv1.Position{Kind: &feeddv1.Position_Text{Text: "earliest"}}, To: &feeddv1.Position{Kind: &feeddv1.Position_Text{Text: "current"}},
		})
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Join(dir, format), 0o755))
		var joined []byte
		for number := 0; ; number++ {
			message, err := stream.Recv()
			if errors.Is(err, io.EOF) {
				break
			}
			require.NoError(t, err)
			event := message.GetEvent()
			if schema := event.GetSchema().GetAvroJson(); schema != "" {
				joined = fmt.Appendf(joined, "{\"avro_schema\":%s}\n", schema)
			}
			if event.GetRows() != nil {
				payload := append([]byte(event.GetPayload().GetText()), event.GetPayload().GetData()...)
				joined = append(joined, payload...)
				require.NoError(t, os.WriteFile(filepath.Join(dir, format, fmt.Sprintf("%05d", number)), payload, 0o644))
			}
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, format+"-messages"), joined, 0o644))
	}
}

func requireEveryFormatEqualsJSON(t *testing.T, table string, flags ...string) {
	args := slices.Concat([]string{table, "--key", "id"}, flags)
	dir, feed := t.TempDir(), changes(t, args...)
	var schema *change.Schema
	var want []rowChange
	for text := range bytes.Lines(feed) {
		var line struct {
			rowChange
			Schema *change.Schema
		}
		require.NoError(t, json.Unmarshal(text, &line))
		if line.Op.IsRow() {
			want = append(want, line.rowChange)
		} else if line.Schema != nil {
			schema = line.Schema
		}
	}
	require.NotEmpty(t, want)
	schemaText, err := json.Marshal(schema)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "schema.json"), schemaText, 0o644))
	for _, format := range []string{"arrow", "avro", "csv", "debezium", "parquet"} {
		changes(t, slices.Concat(args, []string{"--format", format, "--output", filepath.Join(dir, format)})...)
	}
	writeMessages(t, dir, encoding.Avro, feed)
	writeMessages(t, dir, encoding.Arrow, feed)
	writePayloads(t, filepath.Join(dir, "grpc"), table, flags)

	var out bytes.Buffer
	python := exec.Command(rig.Python(t), "readback.py", dir)
	python.Stdout = &out
	require.NoError(t, rig.Start(t, python).Wait())
	var readings map[string][]rowChange
	require.NoError(t, json.Unmarshal(out.Bytes(), &readings))
	require.Len(t, readings, 14)
	for name, got := range readings {
		assert.Equal(t, canonical(t, schema, want), canonical(t, schema, got), name)
	}
}

func TestRealTablesReadBack(t *testing.T) {
	for _, name := range []string{"types", "odd_names"} {
		t.Run(name, func(t *testing.T) {
			c := cases.Load(t, name)
			requireEveryFormatEqualsJSON(t, c.Metadata, c.RelocateFlags()...)
		})
	}
}

func TestTypesThatSparkDoesNotWriteReadBack(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int key, at time, u uuid, f fixed[3], formula string, deep list<map<string, list<struct<n: int>>>>"})
	var rows []tw.Row
	for id := range 1500 {
		rows = append(rows, tw.Row{"id": id})
		if id%3 > 0 {
			rows[id] = tw.Row{"id": id, "at": "23:59:59.999999", "u": "f79c3e09-677c-4bbd-a479-3f349cb785e7", "f": []byte{0xfb, byte(id), 0},
				"formula": "=1+1", "deep": []any{nil, map[string]any{"a": []any{tw.Row{"n": id}, nil}, "b": []any{}}}}
		}
	}
	w.Append(rows...)
	w.Commit(tw.Update(tw.MergeOnRead, tw.Where("id", 3, 700), tw.Row{"formula": "'"}))
	requireEveryFormatEqualsJSON(t, w.Dir())
}

func TestOneFileOnStandardOutputStopsAtASchemaChange(t *testing.T) {
	c := cases.Load(t, "schema_evolution_cow")
	for _, format := range []string{"avro", "csv", "parquet"} {
		args := slices.Concat([]string{"changes", c.Metadata, "--format", format}, c.RelocateFlags())
		stdout, stderr, err := rig.Run(t, args...)
		require.Error(t, err)
		assert.Contains(t, stderr, "--output DIR")

		dir := t.TempDir()
		changes(t, append(args[1:], "--output", dir)...)
		first, err := os.ReadFile(filepath.Join(dir, "changes-0000000001."+format))
		require.NoError(t, err)
		assert.Equal(t, string(first), stdout, "what came before the change is a whole file")
		assert.FileExists(t, filepath.Join(dir, "changes-0000000002."+format))
	}
}
