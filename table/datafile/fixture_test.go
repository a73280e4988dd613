package datafile

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table"
)

const fixturePath = "/lake/data/file"

// fixture is a table of one file, in memory.
type fixture struct {
	storage.Store
	content []byte
	remote  bool
	entry   table.File
	// spec is the JSON of the partition fields, and mapping that of the name mapping.
	spec, mapping string
	// schemas holds the fields of each of the table's schemas, the current one first.
	schemas [][]string

	roundTrips, bytesRead atomic.Int64
}

func newFixture(format table.Format, content []byte) *fixture {
	return &fixture{
		Store: storage.Local(), content: content, entry: table.File{Path: fixturePath, Format: format, FirstRowID: -1},
		schemas: [][]string{{field(1, "a", "long")}},
	}
}

func (f *fixture) Open(context.Context, string, int64) (storage.File, error) { return f, nil }
func (f *fixture) Size() int64                                               { return int64(len(f.content)) }
func (f *fixture) Remote() bool                                              { return f.remote }
func (f *fixture) Close() error                                              { return nil }

func (f *fixture) ReadAt(ctx context.Context, p []byte, offset int64) error {
	return f.ReadRanges(ctx, []storage.Range{{Offset: offset, Into: p}})
}

func (f *fixture) ReadRanges(_ context.Context, ranges []storage.Range) error {
	f.roundTrips.Add(1)
	for _, r := range ranges {
		if r.Offset < 0 || r.Offset+int64(len(r.Into)) > f.Size() {
			return change.Errorf(change.Damaged, "%q is cut short", fixturePath)
		}
		f.bytesRead.Add(int64(copy(r.Into, f.content[r.Offset:])))
	}
	return nil
}

func (f *fixture) tryOpen(t testing.TB) (*Reader, error) {
	properties := "{}"
	if f.mapping != "" {
		properties = fmt.Sprintf(`{"schema.name-mapping.default": %q}`, f.mapping)
	}
	var schemas []string
	for id, fields := range f.schemas {
		schemas = append(schemas, fmt.Sprintf(`{"type": "struct", "schema-id": %d, "fields": [%s]}`, id, strings.Join(fields, ", ")))
	}
	metadata := `{"format-version": 3, "table-uuid": "9c12d441-03fe-4693-9a96-a0705ddf69c1", "location": "/lake", "last-updated-ms": 0,
		"current-schema-id": 0, "schemas": [` + strings.Join(schemas, ", ") + `],
		"default-spec-id": 0, "partition-specs": [{"spec-id": 0, "fields": [` + f.spec + `]}], "properties": ` + properties + `}`
	parsed, err := table.Parse([]byte(metadata), "/lake/metadata/v1.metadata.json", table.Options{Store: f})
	require.NoError(t, err)
	return Open(t.Context(), parsed, &f.entry)
}

func (f *fixture) open(t testing.TB) *Reader {
	t.Helper()
	reader, err := f.tryOpen(t)
	require.NoError(t, err)
	return reader
}

// tryRead opens the file and returns its rows as JSON.
func (f *fixture) tryRead(t testing.TB, scan Scan) ([]string, error) {
	t.Helper()
	reader, err := f.tryOpen(t)
	if err != nil {
		return nil, err
	}
	return readRows(t, reader, scan)
}

func (f *fixture) read(t testing.TB, schema *change.Schema) []string {
	t.Helper()
	rows, err := f.tryRead(t, Scan{Schema: schema})
	require.NoError(t, err)
	return rows
}

// readRows also checks that the batches keep the package's promises, and that no memory leaks.
func readRows(t testing.TB, reader *Reader, scan Scan) (rows []string, err error) {
	t.Helper()
	allocator := newCheckedAllocator()
	defer allocator.AssertSize(t, 0)
	scan.Allocator = allocator
	for batch, err := range reader.Read(t.Context(), scan) {
		if err != nil {
			return rows, err
		}
		require.Positive(t, batch.NumRows())
		for _, column := range batch.Columns() {
			requireCleanNulls(t, column.Data())
		}
		rows = append(rows, rowsOf(t, batch)...)
	}
	return rows, nil
}

func newCheckedAllocator() *memory.CheckedAllocator {
	return memory.NewCheckedAllocator(dirtyAllocator{memory.DefaultAllocator})
}

// dirtyAllocator hands out memory as a pool would, with something in it.
type dirtyAllocator struct{ memory.Allocator }

func (a dirtyAllocator) Allocate(size int) []byte {
	b := a.Allocator.Allocate(size)
	memory.Set(b, 0xa5)
	return b
}

func requireCleanNulls(t testing.TB, data arrow.ArrayData) {
	require.Zero(t, data.Offset())
	for i := 0; i < data.Len() && data.DataType().ID() != arrow.NULL && data.NullN() > 0; i++ {
		if !isSet(data, i) && !isBlank(data, i) {
			t.Fatalf("the null in slot %d of a %s array has content", i, data.DataType())
		}
	}
	for _, child := range data.Children() {
		requireCleanNulls(t, child)
	}
}

func isBlank(data arrow.ArrayData, i int) bool {
	switch dataType := data.DataType().(type) {
	case *arrow.BooleanType:
		return bytesOf(data, 1)[i/8]>>(i%8)&1 == 0
	case arrow.FixedWidthDataType:
		return strings.Trim(string(bytesOf(data, 1)[i*dataType.Bytes():][:dataType.Bytes()]), "\x00") == ""
	case *arrow.StructType:
		for _, child := range data.Children() {
			if child.DataType().ID() != arrow.NULL && isSet(child, i) {
				return false
			}
		}
		return true
	default:
		offsets := arrow.GetData[int32](bytesOf(data, 1))
		return offsets[i] == offsets[i+1]
	}
}

// rowsOf spells each row as a JSON array of its columns.
func rowsOf(t testing.TB, batch arrow.RecordBatch) []string {
	rows := make([]string, batch.NumRows())
	for i := range rows {
		values := make([]any, batch.NumCols())
		for c, column := range batch.Columns() {
			values[c] = valueAt(column, i)
		}
		text, err := json.Marshal(values)
		require.NoError(t, err)
		rows[i] = string(text)
	}
	return rows
}

// valueAt gives a struct as its fields, a map as its entries, and a date or time as its number.
func valueAt(column arrow.Array, i int) any {
	if column.DataType().ID() == arrow.NULL || column.IsNull(i) {
		return nil
	}
	parts := []any{}
	switch column := column.(type) {
	case *array.Struct:
		for f := range column.NumField() {
			parts = append(parts, valueAt(column.Field(f), i))
		}
		return parts
	case array.ListLike:
		for at, end := column.ValueOffsets(i); at < end; at++ {
			parts = append(parts, valueAt(column.ListValues(), int(at)))
		}
		return parts
	case *array.Decimal128:
		return column.Value(i).BigInt()
	case *array.Date32, *array.Int32:
		return valuesOf[int32](column.Data())[i]
	case *array.Timestamp, *array.Time64, *array.Int64:
		return valuesOf[int64](column.Data())[i]
	case *array.Binary, *array.FixedSizeBinary:
		return fmt.Sprintf("%x", column.GetOneForMarshal(i))
	case *array.Float32, *array.Float64:
		return column.ValueStr(i)
	default:
		return column.GetOneForMarshal(i)
	}
}

// schemaOf makes a schema of fields, such as field(1, "id", `"long"`).
func schemaOf(t testing.TB, fields ...string) *change.Schema {
	t.Helper()
	var schema change.Schema
	require.NoError(t, json.Unmarshal([]byte(structOf(fields...)), &schema))
	return &schema
}

// field takes the name of a primitive type or the JSON of a nested one, and then more attributes.
func field(id int, name, fieldType string, more ...string) string {
	return fmt.Sprintf(`{%s}`, strings.Join(append(more, fmt.Sprintf(`"id": %d, "name": %q, "required": false, "type": %s`, id, name, quoted(fieldType))), ", "))
}

func quoted(fieldType string) string {
	if fieldType[0] == '{' {
		return fieldType
	}
	return `"` + fieldType + `"`
}

func structOf(fields ...string) string {
	return `{"type": "struct", "fields": [` + strings.Join(fields, ", ") + `]}`
}

func listOf(id int, element string) string {
	return fmt.Sprintf(`{"type": "list", "element-id": %d, "element-required": false, "element": %s}`, id, quoted(element))
}

func mapOf(keyID int, key, value string) string {
	return fmt.Sprintf(`{"type": "map", "key-id": %d, "key": %s, "value-id": %d, "value-required": false, "value": %s}`,
		keyID, quoted(key), keyID+1, quoted(value))
}

// batchOf makes a batch from a JSON array of objects, in arrow-go's spelling.
func batchOf(t testing.TB, schema *change.Schema, rows string) arrow.RecordBatch {
	t.Helper()
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema.Arrow(), strings.NewReader(rows))
	require.NoError(t, err)
	return batch
}

func requireRefusal(t testing.TB, err error, reason change.Reason, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	require.ErrorContains(t, err, fixturePath)
	require.Equal(t, reason, change.ReasonOf(err))
}
