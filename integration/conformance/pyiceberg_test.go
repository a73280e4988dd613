//go:build servers

package conformance

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/testkit/cases"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// agreesWithPyIceberg runs the script, and holds each snapshot's rows against feedd's. Verify then covers the steps between them.
func agreesWithPyIceberg(t *testing.T, tables int, args ...string) {
	var stdout bytes.Buffer
	command := exec.Command(rig.Python(t), append([]string{"pyiceberg_tables.py"}, args...)...)
	command.Stdout = &stdout
	require.NoError(t, rig.Start(t, command).Wait())
	lines := json.NewDecoder(&stdout)
	for range tables {
		var scanned struct {
			Metadata string
			Rows     map[string][]json.RawMessage
		}
		require.NoError(t, lines.Decode(&scanned))
		folder := filepath.Dir(filepath.Dir(scanned.Metadata))
		t.Run(filepath.Base(folder), func(t *testing.T) {
			verifies(t, folder)
			for snapshot, rows := range scanned.Rows {
				s := changes(t, scanned.Metadata, "--net", "--to", snapshot)[0]
				assert.Equal(t, cases.BagOf(t, s.schema, rows), cases.BagOf(t, s.schema, s.added), "snapshot %s", snapshot)
			}
		})
	}
}

func TestTablesThatPyIcebergWrites(t *testing.T) {
	t.Parallel()
	agreesWithPyIceberg(t, 5, "write", t.TempDir())
}

// PyIceberg reads no equality deletes, and takes a null map of structs for an empty one.
func TestPyIcebergReadsWhatTheTableWriterWrites(t *testing.T) {
	t.Parallel()
	args := []string{"scan"}
	for version := 1; version <= 3; version++ {
		w := tw.New(t, tw.Options{
			Columns:     "id long key, at timestamptz, price decimal(20, 2), u uuid, tags list<string>, by map<int, float>",
			PartitionBy: []string{"day(at)", "truncate[100](price)"}, Version: version,
		})
		w.Append(tw.Row{"id": 1}, tw.Row{"id": 2}, tw.Row{
			"id": 3, "at": "1969-12-31T23:59:59Z", "price": "-0.01", "u": "f79c3e09-677c-4bbd-a479-3f349cb785e7",
			"tags": []any{"a", nil}, "by": map[int]float64{7: 0.5},
		})
		w.PartitionBy("bucket[2](id)")
		w.AddColumn("note string")
		w.Commit(tw.Update(tw.CopyOnWrite, tw.Where("id", 1), tw.Row{"note": "changed"}))
		if version > 1 {
			w.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 2)))
		}
		w.Commit(tw.Compact())
		args = append(args, w.MetadataFile())
	}
	agreesWithPyIceberg(t, 3, args...)
}
