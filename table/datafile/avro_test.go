package datafile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/hamba/avro/v2/ocf"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

const avroSchema = `{"type": "record", "name": "row", "fields": [
	{"field-id": 1, "name": "id", "type": "int"},
	{"field-id": 90, "name": "dropped", "type": {"type": "array", "items": "string"}},
	{"field-id": 2, "name": "note", "type": ["null", "string"]},
	{"field-id": 3, "name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
	{"field-id": 4, "name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
	{"field-id": 5, "name": "size", "type": {"type": "enum", "name": "size", "symbols": ["S", "XL"]}},
	{"field-id": 6, "name": "point", "type": ["null", {"type": "record", "name": "point", "fields": [
		{"field-id": 7, "name": "x", "type": "float"}, {"field-id": 8, "name": "on", "type": "boolean"},
		{"field-id": 9, "name": "code", "type": {"type": "fixed", "name": "code", "size": 2}}]}]},
	{"field-id": 10, "name": "counts", "type": {"type": "map", "key-id": 11, "value-id": 12, "values": {"type": "array", "element-id": 13, "items": "long"}}},
	{"field-id": 14, "name": "pairs", "type": {"type": "array", "logicalType": "map", "items": {"type": "record", "name": "pair", "fields": [
		{"field-id": 15, "name": "key", "type": "int"}, {"field-id": 16, "name": "value", "type": "double"}]}}}]}`

func avroTableSchema(t testing.TB) *change.Schema {
	return schemaOf(t, field(2, "note", "string"), field(1, "id", "long"), field(3, "at", "timestamptz"), field(4, "price", "decimal(9, 2)"),
		field(5, "size", "string"), field(6, "point", structOf(field(9, "code", "fixed[2]"), field(8, "on", "boolean"), field(7, "x", "double"))),
		field(10, "counts", mapOf(11, "string", listOf(13, "long"))), field(14, "pairs", mapOf(15, "int", "double")))
}

// writeAvro uses hamba's writer, and returns the rows as avroTableSchema has them.
func writeAvro(t testing.TB, rows, padding int, codec ocf.CodecName) (*fixture, []string) {
	var out bytes.Buffer
	encoder, err := ocf.NewEncoder(avroSchema, &out, ocf.WithCodec(codec), ocf.WithBlockLength(7),
		ocf.WithSchemaMarshaler(ocf.FullSchemaMarshaler), ocf.WithSyncBlock([16]byte{1, 2, 3}))
	require.NoError(t, err)
	want := make([]string, rows)
	for i := range rows {
		row := map[string]any{
			"id": i, "dropped": []string{strings.Repeat("p", padding)}, "note": nil, "at": time.UnixMilli(int64(-i)), "price": big.NewRat(int64(-i), 4),
			"size": "XL", "point": nil, "counts": map[string]any{}, "pairs": []any{map[string]any{"key": i, "value": 0.5}},
		}
		note, point, counts := "null", "null", "[]"
		if i%3 == 1 {
			row["note"], note = fmt.Sprint("n", i), fmt.Sprintf(`"n%d"`, i)
			row["counts"], counts = map[string]any{"k": []int64{1, int64(i)}}, fmt.Sprintf(`[["k",[1,%d]]]`, i)
		}
		if i%4 > 0 {
			row["point"] = map[string]any{"point": map[string]any{"x": float32(1.5), "on": i%4 == 1, "code": [2]byte{1, byte(i)}}}
			point = fmt.Sprintf(`["01%02x",%t,"1.5"]`, byte(i), i%4 == 1)
		}
		require.NoError(t, encoder.Encode(row))
		want[i] = fmt.Sprintf(`[%s,%d,%d,%d,"XL",%s,%s,[[%d,"0.5"]]]`, note, i, -1000*i, -25*i, point, counts, i)
	}
	require.NoError(t, encoder.Close())
	return newFixture(table.Avro, out.Bytes()), want
}

func TestAvroTypesAndCodecs(t *testing.T) {
	for _, codec := range []ocf.CodecName{ocf.Null, ocf.Deflate, ocf.Snappy, ocf.ZStandard} {
		f, want := writeAvro(t, 100, 1, codec)
		requireSelections(t, f, avroTableSchema(t), want)
	}
}

func TestLargeAvroFilesHaveSegments(t *testing.T) {
	f, want := writeAvro(t, 700, 10_000, ocf.Null)
	require.Len(t, f.open(t).Segments(), 4)
	for _, f.remote = range []bool{false, true} {
		requireSelections(t, f, avroTableSchema(t), want)
	}
}

// rawAvro makes a file of one uncompressed block, whose one field has the ID 1.
func rawAvro(fieldType string, rows int64, records []byte) *fixture {
	text := func(dst []byte, s string) []byte { return append(binary.AppendVarint(dst, int64(len(s))), s...) }
	sync := "0123456789abcdef"
	content := text(text([]byte("Obj\x01\x02"), "avro.schema"), `{"type": "record", "fields": [{"field-id": 1, "name": "c", "type": `+fieldType+`}]}`)
	content = binary.AppendVarint(append(content, "\x00"+sync...), rows)
	return newFixture(table.Avro, append(text(content, string(records)), sync...))
}

func TestAvroRefusals(t *testing.T) {
	endless := append(binary.AppendVarint(nil, 1<<50), 0)
	for text, c := range map[string]struct {
		file   *fixture
		as     string
		reason change.Reason
	}{
		"cut short":                {rawAvro(`"long"`, 3, []byte{2, 4}), "long", change.Damaged},
		"bytes after its last row": {rawAvro(`"long"`, 1, []byte{2, 4}), "long", change.Damaged},
		"out of range":             {rawAvro(`"int"`, 1, binary.AppendVarint(nil, 1<<31)), "int", change.Damaged},
		"a type that Iceberg lack": {rawAvro(`["int", "string"]`, 1, []byte{0, 2}), "int", change.Unsupported},
		"limit of 4294967295 rows": {rawAvro(`"null"`, 1<<40, nil), "int", change.Unsupported},
		"encrypted":                {newFixture(table.Avro, []byte("AGS1 and so on")), "int", change.Unsupported},
		"limit of 256 MiB":         {rawAvro(`{"type": "array", "items": "null"}`, 1, endless), listOf(2, "int"), change.Unsupported},
	} {
		t.Run(text, func(t *testing.T) {
			_, err := c.file.tryRead(t, Scan{Schema: schemaOf(t, field(1, "c", c.as))})
			requireRefusal(t, err, c.reason, text)
		})
	}
}
