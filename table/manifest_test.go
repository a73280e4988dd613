package table

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/avrofile"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// avroOf returns a container of one block. Each value is an int or a string.
func avroOf(schema string, records ...[]any) []byte {
	encode := func(out []byte, values ...any) []byte {
		for _, value := range values {
			if text, ok := value.(string); ok {
				out = append(binary.AppendVarint(out, int64(len(text))), text...)
			} else {
				out = binary.AppendVarint(out, int64(value.(int)))
			}
		}
		return out
	}
	var block []byte
	for _, record := range records {
		block = encode(block, record...)
	}
	sync := strings.Repeat("s", avrofile.SyncSize)
	header := append(encode([]byte("Obj\x01"), 1, "avro.schema", schema, 0), sync...)
	return append(encode(header, len(records), string(block)), sync...)
}

// bareEntries has no field IDs, and few of the optional fields. Its records are a status, a
// sequence number, a content, a path, a row count, and then the extra fields. A union is 0, or 1 and a value.
func bareEntries(extra string) string {
	return `{"type":"record","name":"e","fields":[{"name":"status","type":"int"},{"name":"sequence_number","type":["null","long"]},
		{"name":"data_file","type":{"type":"record","name":"f","fields":[{"name":"content","type":"int"},
		{"name":"file_path","type":"string"},{"name":"record_count","type":"long"}` + extra + `]}}]}`
}

func TestEntriesInheritFromEachListThatNamesThem(t *testing.T) {
	content := avroOf(bareEntries(`,{"name":"first_row_id","type":["null","long"]}`),
		[]any{1, 0, 0, "added", 10, 0}, []any{2, 1, 3, 0, "deleted", 99, 0},
		[]any{0, 1, 4, 0, "numbered", 99, 1, 7}, []any{0, 1, 5, 0, "upgraded", 1, 0})
	decoded, err := new(recordReader).decodeManifest(content, Manifest{Sequence: 8, FirstRowID: -1}, Spec{})
	require.NoError(t, err)
	describe := func(files []File) (text string) {
		for _, file := range files {
			text += fmt.Sprintln(file.Path, file.Sequence, file.FirstRowID)
		}
		return text
	}
	assert.Equal(t, "added 9 100\nnumbered 4 7\nupgraded 5 110\n", describe(decoded.under(inheritance{9, 100})))
	assert.Equal(t, "added 8 -1\nnumbered 4 -1\nupgraded 5 -1\n", describe(decoded.under(inheritance{8, -1})))
}

func TestEntriesThatAreRefused(t *testing.T) {
	plain, byDay := bareEntries(""), Spec{Fields: []SpecField{{ID: 1000, Name: "day", Transform: "day"}}}
	const nullPartition = `,{"name":"partition","type":["null",{"type":"record","name":"p","fields":[{"name":"day","type":"int"}]}]}`
	for says, c := range map[string]struct {
		content []byte
		spec    Spec
	}{
		"unknown status 5":       {content: avroOf(plain, []any{5, 0, 0, "f", 1})},
		"unknown content type 3": {content: avroOf(plain, []any{1, 0, 3, "f", 1})},
		"no equality_ids":        {content: avroOf(plain, []any{1, 0, 2, "f", 1})},
		"no path":                {content: avroOf(plain, []any{1, 0, 0, "", 1})},
		"bytes after":            {content: avroOf(plain, []any{1, 0, 0, "f", 1, 1})},
		"lacks its data file":    {content: avroOf(bareEntries(`,{"name":"file_format","type":"string"}`), []any{1, 0, 1, "f", 1, "Puffin"})},
		"encrypted tables":       {content: []byte("AGS1 and ciphertext")},
		"no data_file":           {content: avroOf(`"int"`)},
		`lack the field "day"`:   {avroOf(plain, []any{1, 0, 0, "f", 1}), byDay},
		"has no partition":       {avroOf(bareEntries(nullPartition), []any{1, 0, 0, "f", 1, 0}), byDay},
	} {
		_, err := new(recordReader).decodeManifest(c.content, unstatedManifest(), c.spec)
		assert.ErrorContains(t, err, says)
	}
}

// A file that is encrypted says so itself, and Iceberg reads one that is not whatever its entry holds.
func TestKeyMetadataAloneIsNoEncryption(t *testing.T) {
	content := avroOf(bareEntries(`,{"name":"key_metadata","type":"bytes"}`), []any{1, 0, 0, "f", 1, "key"})
	decoded, err := new(recordReader).decodeManifest(content, unstatedManifest(), Spec{})
	require.NoError(t, err)
	assert.Len(t, decoded.files, 1)
}

// written returns a table's head, and its manifests' files.
func written(t testing.TB, w *tw.Writer) (head *Snapshot, files []File, err error) {
	table, err := Open(t.Context(), w.Dir(), Options{})
	require.NoError(t, err)
	head, manifests := table.byID[w.Head()], NewManifests(1<<20)
	list, err := manifests.List(t.Context(), head)
	for i := 0; i < len(list) && err == nil; i++ {
		var more []File
		more, err = manifests.Files(t.Context(), head, list[i])
		files = append(files, more...)
	}
	return head, files, err
}

func TestPartitionsAreEqualAcrossWidening(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "n int, f float, d decimal(4, 2), s string", PartitionBy: []string{"n", "f", "d", "s"}})
	row := tw.Row{"n": -1, "f": "NaN", "d": "-1.28", "s": ""}
	w.Append(row)
	w.WidenColumn("n", "long")
	w.WidenColumn("f", "double")
	w.WidenColumn("d", "decimal(20, 2)")
	w.Append(row, tw.Row{"n": -1, "f": "NaN", "d": "-1.28"})
	_, files, err := written(t, w)
	require.NoError(t, err)
	assert.Equal(t, files[0].Partition.Key(), files[2].Partition.Key())
	assert.NotEqual(t, files[0].Partition.Key(), files[1].Partition.Key(), "null is not the empty string")
	assert.Equal(t, Stats{Lower: []byte{0x80}, Upper: []byte{0x80}, Values: 1, NaNs: -1}, files[2].Stats(3))
	assert.Equal(t, Stats{Values: 1, NaNs: 1}, files[2].Stats(2))
	assert.Equal(t, Stats{Values: -1, Nulls: -1, NaNs: -1}, files[2].Stats(9))
}

// sampleFiles returns the paths of a manifest list and of its first manifest.
func sampleFiles(t testing.TB, version int) (*tw.Writer, []string) {
	w := tw.New(t, tw.Options{Columns: "id int key, s string", PartitionBy: []string{"id"}, Version: version, Seed: 1})
	w.Append(tw.Row{"id": 1, "s": "a"}, tw.Row{"id": 2})
	if version > 1 {
		w.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 1)), tw.Upsert(tw.Row{"id": 2}))
	}
	head, _, err := written(t, w)
	require.NoError(t, err)
	list, err := NewManifests(1<<20).List(t.Context(), head)
	require.NoError(t, err)
	return w, []string{head.ManifestList(), list[0].Path}
}

func TestADamagedFileIsNamed(t *testing.T) {
	w, paths := sampleFiles(t, 3)
	for _, path := range paths {
		whole, err := os.ReadFile(path)
		require.NoError(t, err)
		header, err := avrofile.ParseHeader(whole)
		require.NoError(t, err)
		for name, content := range map[string][]byte{
			"empty": {}, "only a header": whole[:header.Size], "cut short": whole[:len(whole)-1],
			"zeros": make([]byte, len(whole)), "huge count": append(bytes.Clone(whole[:header.Size]), 0xfe, 0xff, 0xff, 0xff, 0xff, 0x7f),
			"missing": nil,
		} {
			require.NoError(t, os.WriteFile(path, content, 0o600))
			if content == nil {
				require.NoError(t, os.Remove(path))
			}
			_, _, err := written(t, w)
			assert.ErrorContains(t, err, path, name)
			assert.Equal(t, change.Damaged, change.ReasonOf(err), name)
		}
		require.NoError(t, os.WriteFile(path, whole, 0o600))
	}
}

func FuzzManifests(f *testing.F) {
	for version := 1; version <= 3; version++ {
		_, paths := sampleFiles(f, version)
		for _, path := range paths {
			content, err := os.ReadFile(path)
			require.NoError(f, err)
			f.Add(content)
		}
	}
	f.Add(avroOf(bareEntries(""), []any{1, 0, 0, "f", 1}))
	f.Fuzz(func(t *testing.T, content []byte) {
		var reader recordReader
		_, _, _ = reader.decodeList(content)
		for _, spec := range []Spec{{}, {Fields: []SpecField{{ID: 1000, Transform: "identity"}}}} {
			decoded, err := reader.decodeManifest(content, unstatedManifest(), spec)
			if err != nil {
				continue
			}
			for _, file := range decoded.files {
				file.Stats(1)
				require.Len(t, file.Partition.Values, len(spec.Fields))
			}
		}
	})
}
