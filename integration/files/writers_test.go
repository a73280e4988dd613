//go:build servers

// Package files reads Parquet that pyarrow wrote, and Avro that fastavro wrote.
package files

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile"
	"github.com/feedd/feedd/testkit/cases"
)

const rows = 6000

func TestReadsWhatOthersWrote(t *testing.T) {
	dir := t.TempDir()
	output, err := exec.Command(rig.Python(t), "write.py", dir, fmt.Sprint(rows)).CombinedOutput()
	require.NoError(t, err, "%s", output)
	schema, want := readExpected(t, dir)
	// The table only supplies the store: the files have field IDs and no partition.
	anyTable := cases.Load(t, "books").Table(t)
	for _, format := range []table.Format{table.Parquet, table.Avro} {
		paths, err := filepath.Glob(filepath.Join(dir, "*."+string(format)))
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			t.Run(filepath.Base(path), func(t *testing.T) {
				reader, err := datafile.Open(t.Context(), anyTable, &table.File{Path: path, Format: format})
				require.NoError(t, err)
				defer func() { require.NoError(t, reader.Close()) }()
				for _, step := range []int{1, 7, 997} {
					requireEvery(t, reader, schema, want, step)
				}
			})
		}
	}
}

func readExpected(t *testing.T, dir string) (*change.Schema, arrow.RecordBatch) {
	text, err := os.ReadFile(filepath.Join(dir, "schema.json"))
	require.NoError(t, err)
	var schema change.Schema
	require.NoError(t, json.Unmarshal(text, &schema))
	file, err := os.Open(filepath.Join(dir, "expected.arrows"))
	require.NoError(t, err)
	defer func() { require.NoError(t, file.Close()) }()
	stream, err := ipc.NewReader(file)
	require.NoError(t, err)
	batch, err := stream.Read()
	require.NoError(t, err)
	require.EqualValues(t, rows, batch.NumRows())
	return &schema, batch
}

// requireEvery reads every step-th row.
func requireEvery(t *testing.T, reader *datafile.Reader, schema *change.Schema, want arrow.RecordBatch, step int) {
	selected := roaring.New()
	for row := step - 1; row < rows; row += step {
		selected.AddInt(row)
	}
	positions := selected.Iterator()
	for batch, err := range reader.Read(t.Context(), datafile.Scan{Schema: schema, Rows: selected, BatchRows: 1000}) {
		require.NoError(t, err)
		for i := range int(batch.NumRows()) {
			row := int(positions.Next())
			for c, column := range batch.Columns() {
				if got, expected := column.ValueStr(i), want.Column(c).ValueStr(row); got != expected {
					t.Fatalf("row %d of %s is %s and should be %s", row, batch.ColumnName(c), got, expected)
				}
			}
		}
	}
	require.False(t, positions.HasNext())
}
