package table

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

// edits replaces top-level values of a small metadata file with JSON text. An empty text removes the key.
type edits map[string]string

func metadataWith(t testing.TB, changes edits) []byte {
	texts := edits{
		"format-version": "2", "table-uuid": `"9c12d441-03fe-4693-9a96-a0705ddf69c1"`, "location": `"s3://lake/t"`,
		"current-schema-id": "0", "current-snapshot-id": "2",
		"schemas":         `[{"schema-id":0,"fields":[{"id":1,"name":"id","required":true,"type":"long"}]}]`,
		"partition-specs": `[{"spec-id":0,"fields":[]}]`,
		"snapshots": `[{"snapshot-id":1,"sequence-number":1,"timestamp-ms":1000,"manifest-list":"a"},
			{"snapshot-id":2,"parent-snapshot-id":1,"sequence-number":2,"timestamp-ms":2000,"manifest-list":"b","summary":{"operation":"append"}}]`,
	}
	maps.Copy(texts, changes)
	doc := map[string]json.RawMessage{}
	for key, text := range texts {
		if text != "" {
			doc[key] = json.RawMessage(text)
		}
	}
	text, err := json.Marshal(doc)
	require.NoError(t, err)
	return text
}

func parsed(t *testing.T, changes edits) *Table {
	t.Helper()
	table, err := Parse(metadataWith(t, changes), "v1.metadata.json", Options{})
	require.NoError(t, err)
	return table
}

func gzipped(t testing.TB, content []byte) []byte {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, err := writer.Write(content)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return out.Bytes()
}

func TestMetadataInAnyWrapping(t *testing.T) {
	plain := metadataWith(t, nil)
	for name, content := range map[string][]byte{
		"gzip":            gzipped(t, plain),
		"byte order mark": append([]byte("\ufeff"), plain...),
		"CRLF":            append(bytes.ReplaceAll(plain, []byte(",\""), []byte(",\r\n\"")), "\r\n"...),
	} {
		table, err := Parse(content, "v1.metadata.json", Options{})
		require.NoError(t, err, name)
		assert.Equal(t, "append", table.Snapshots()[1].Operation, name)
	}
}

func TestSpellingsOfNoSnapshot(t *testing.T) {
	for _, current := range []string{"", "null", "-1", "0"} {
		head, err := parsed(t, edits{"current-snapshot-id": current, "snapshots": ""}).History().Head(t.Context(), "")
		require.NoError(t, err)
		assert.Nil(t, head, current)
	}
	const minusOne = `[{"snapshot-id":-1,"manifest-list":"a"},{"snapshot-id":5,"parent-snapshot-id":-1,"manifest-list":"b"}]`
	table := parsed(t, edits{"current-snapshot-id": "-1", "snapshots": minusOne})
	assert.EqualValues(t, -1, table.Refs()[MainBranch].SnapshotID, "-1 is an ID if a snapshot has it")
	assert.True(t, table.Snapshots()[1].Parent.Valid)
}

func TestEarlyVersionOneMetadata(t *testing.T) {
	early := edits{
		"format-version": "1", "table-uuid": "", "schemas": "", "current-schema-id": "", "partition-specs": "",
		"schema":         `{"type":"struct","fields":[{"id":1,"name":"id","required":true,"type":"long"}]}`,
		"partition-spec": `[{"name":"b","transform":"Bucket[4]","source-id":1}]`,
		"snapshots":      `[{"snapshot-id":2,"timestamp-ms":5,"manifests":["m.avro"]}]`,
	}
	table := parsed(t, early)
	spec, _ := table.Spec(0)
	assert.Equal(t, []SpecField{{ID: 1000, SourceID: 1, Name: "b", Transform: "bucket[4]"}}, spec.Fields)
	assert.Same(t, table.Schema(), table.Snapshots()[0].Schema)
	early["location"] = `"s3a://lake/t/"`
	assert.Equal(t, table.UUID(), parsed(t, early).UUID(), "the location stands in for the UUID")
}

func TestMetadataThatIsRefused(t *testing.T) {
	deep := `"int"`
	for range change.MaxNesting + 10 {
		deep = `{"type":"struct","fields":[{"id":1,"name":"n","type":` + deep + `}]}`
	}
	for _, c := range []struct {
		edits  edits
		reason change.Reason
		says   string
	}{
		{edits{"format-version": "4", "schemas": "7"}, change.Unsupported, "format version 4"},
		{edits{"format-version": ""}, change.Damaged, "not Iceberg table metadata"},
		{edits{"view-uuid": `"x"`}, change.Unsupported, "a view"},
		{edits{"properties": `{"encryption.key-id":"k"}`}, change.Unsupported, "encrypted"},
		{edits{"encryption-keys": `[{"key-id":"k"}]`}, change.Unsupported, "encrypted"},
		{edits{"snapshots": `[{"snapshot-id":2,"key-id":"k","manifest-list":"a"}]`}, change.Unsupported, "encrypted"},
		{edits{"schemas": "[" + deep + "]"}, change.Unsupported, "limit of 100 levels"},
		{edits{"schemas": `[{"fields":[{"id":1,"name":"a","type":"interval"}]}]`}, change.Unsupported, `"interval"`},
		{edits{"partition-specs": `[{"fields":[{}` + strings.Repeat(",{}", 1000) + `]}]`}, change.Unsupported, "limit of 1000 fields"},
		{edits{"schemas": ""}, change.Damaged, "no schema"},
		{edits{"current-schema-id": "9"}, change.Damaged, "current schema, 9"},
		{edits{"current-snapshot-id": "9"}, change.Damaged, "current snapshot, 9"},
		{edits{"snapshots": `[{"snapshot-id":2}]`}, change.Damaged, "no manifest list"},
		{edits{"snapshots": `[{"snapshot-id":2,"parent-snapshot-id":2,"manifest-list":"a"}]`}, change.Damaged, "its own ancestor"},
		{edits{"snapshots": `[{"snapshot-id":2e3,"manifest-list":"a"}]`}, change.Damaged, "whole number"},
		{edits{"snapshots": `[{"snapshot-id":2,"manifest-list":"a"},{"snapshot-id":2,"manifest-list":"b"}]`}, change.Damaged, "two snapshots"},
	} {
		_, err := Parse(metadataWith(t, c.edits), "s3://lake/t/v1.metadata.json", Options{})
		require.ErrorContains(t, err, c.says)
		assert.ErrorContains(t, err, "s3://lake/t/v1.metadata.json")
		assert.Equal(t, c.reason, change.ReasonOf(err), c.says)
	}
}

func TestMetadataThatIsCutShortIsDamaged(t *testing.T) {
	plain := metadataWith(t, nil)
	for _, whole := range [][]byte{plain, gzipped(t, plain)} {
		for size := range whole {
			_, err := Parse(whole[:size], "v1.metadata.json", Options{})
			require.Equal(t, change.Damaged, change.ReasonOf(err), "%d bytes", size)
		}
	}
}

func TestTheNextVersionSharesItsSchemas(t *testing.T) {
	first := parsed(t, nil)
	second, err := Parse(metadataWith(t, edits{"current-snapshot-id": "1"}), "v2.metadata.json", Options{Previous: first})
	require.NoError(t, err)
	assert.Same(t, first.Schema(), second.Schema())
}

func FuzzMetadata(f *testing.F) {
	f.Add(metadataWith(f, nil))
	f.Add(gzipped(f, metadataWith(f, nil)))
	f.Add(metadataWith(f, edits{
		"refs": `{"t":{"snapshot-id":1,"type":"tag"}}`, "snapshot-log": `[{"timestamp-ms":1,"snapshot-id":2}]`,
		"properties": `{"schema.name-mapping.default":"[{\"field-id\":1,\"names\":[\"a\"]}]"}`,
	}))
	f.Add([]byte(strings.Repeat(`{"a":[`, 1000)))
	f.Fuzz(func(t *testing.T, content []byte) {
		table, err := Parse(content, "v1.metadata.json", Options{})
		if err != nil {
			require.NotEmpty(t, change.ReasonOf(err))
			return
		}
		for _, snapshot := range table.Snapshots() {
			snapshot.Summary()
			_, err := Later(t.Context(), table.History(), snapshot, table.Snapshots()[0])
			require.NoError(t, err)
		}
		for name := range table.Refs() {
			if _, err := table.History().At(t.Context(), name, time.UnixMilli(1500)); err != nil {
				require.NotEmpty(t, change.ReasonOf(err))
			}
		}
	})
}

func TestSchemasAreInTheOrderOfTheirIDs(t *testing.T) {
	var ids []int
	for _, schema := range parsed(t, edits{"schemas": `[{"schema-id":2,"fields":[]},{"schema-id":0,"fields":[]},{"schema-id":1,"fields":[]}]`}).Schemas() {
		ids = append(ids, schema.ID)
	}
	require.Equal(t, []int{0, 1, 2}, ids)
}
