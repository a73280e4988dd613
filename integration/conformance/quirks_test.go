//go:build servers

package conformance

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/table"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

type object = map[string]any

const everyDeleteStory = "backfill +1 +2 +3; commit -1; commit -2; commit +4"

func everyDelete(t *testing.T, dir string, options tw.Options) *tw.Writer {
	options.Columns = "id int"
	w := tw.NewIn(t, dir, options)
	w.Commit(insert(1, 2, 3))
	w.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 1)))
	w.Commit(tw.DeleteKeys([]string{"id"}, tw.Row{"id": 2}))
	w.Commit(insert(4))
	return w
}

func editMetadata(t *testing.T, w *tw.Writer, edit func(doc object, snapshots []object)) {
	content, err := os.ReadFile(w.MetadataFile())
	require.NoError(t, err)
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	var doc object
	require.NoError(t, decoder.Decode(&doc))
	var snapshots []object
	for _, snapshot := range doc["snapshots"].([]any) {
		snapshots = append(snapshots, snapshot.(object))
	}
	edit(doc, snapshots)
	content, err = json.MarshalIndent(doc, "", "\t")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(w.MetadataFile(), content, 0o600))
}

func writeGzip(t *testing.T, path string, content []byte) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(content)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	require.NoError(t, os.WriteFile(path, packed.Bytes(), 0o600))
}

func TestMetadataAsOtherWritersLeaveIt(t *testing.T) {
	for name, edit := range map[string]func(doc object, s object){
		"no summaries":          func(_, s object) { delete(s, "summary") },
		"no schema IDs":         func(_, s object) { s["schema-id"] = nil },
		"no refs or logs":       func(doc, _ object) { doc["refs"], doc["snapshot-log"], doc["metadata-log"] = nil, nil, nil },
		"only refs":             func(doc, _ object) { delete(doc, "current-snapshot-id") },
		"all called append":     func(_, s object) { s["summary"] = object{"operation": "append", "added-records": 0} },
		"a clock stuck at zero": func(_, s object) { s["timestamp-ms"] = 0 },
		"unknown keys":          func(doc, s object) { doc["x"], s["y"] = []any{object{"}": "]"}}, 1.5 },
		"file URLs":             func(_, s object) { s["manifest-list"] = "file:" + s["manifest-list"].(string) },
		"a parent of -1": func(_, s object) {
			if s["parent-snapshot-id"] == nil {
				s["parent-snapshot-id"] = -1
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := everyDelete(t, t.TempDir(), tw.Options{})
			editMetadata(t, w, func(doc object, snapshots []object) {
				for _, snapshot := range snapshots {
					edit(doc, snapshot)
				}
			})
			assert.Equal(t, everyDeleteStory, story(t, w.Dir()))
		})
	}
}

func TestPathsAreNotURLs(t *testing.T) {
	for _, scheme := range []string{"", "file:", "file://"} {
		dir := filepath.Join(t.TempDir(), "a%20b c+é#?")
		w := everyDelete(t, dir, tw.Options{Location: scheme + dir})
		assert.Equal(t, everyDeleteStory, story(t, w.Dir()), scheme)
		assert.Equal(t, everyDeleteStory, story(t, scheme+w.MetadataFile()), scheme)
	}
}

func TestACopyWithMixedSchemes(t *testing.T) {
	w := everyDelete(t, t.TempDir(), tw.Options{Location: "s3a://lake/db/t", Version: 3})
	editMetadata(t, w, func(doc object, snapshots []object) {
		doc["location"] = "s3://lake/db/t/"
		snapshots[1]["manifest-list"] = strings.Replace(snapshots[1]["manifest-list"].(string), "s3a:", "s3n:", 1)
	})
	// Should a path escape its relocation, it must reach no real store.
	nowhere := "s3.endpoint=http://" + rig.FreeAddr(t)
	assert.Equal(t, everyDeleteStory, story(t, w.Dir(), "--property", nowhere))
	assert.Equal(t, everyDeleteStory, story(t, "s3://lake/db/t", "--relocate", "s3://lake/db/t="+w.Dir(), "--property", nowhere))
}

func TestGzippedMetadata(t *testing.T) {
	for _, name := range []string{"v6.gz.metadata.json", "v6.metadata.json.gz"} {
		w := everyDelete(t, t.TempDir(), tw.Options{})
		content, err := os.ReadFile(w.MetadataFile())
		require.NoError(t, err)
		writeGzip(t, filepath.Join(w.Dir(), "metadata", name), content)
		require.NoError(t, os.Truncate(w.MetadataFile(), 0))
		assert.Equal(t, everyDeleteStory, story(t, w.Dir()), name)
	}
}

func TestManifestsListedInTheSnapshot(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int", Version: 1, PartitionBy: []string{"truncate[10](id)"}})
	w.Commit(insert(1, 2))
	w.PartitionBy("id")
	w.Commit(insert(3))
	w.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 1)))
	w.Commit(tw.Compact())
	opened, err := table.Open(t.Context(), w.Dir(), table.Options{})
	require.NoError(t, err)
	editMetadata(t, w, func(_ object, snapshots []object) {
		for i, snapshot := range snapshots {
			list, err := table.NewManifests(1<<20).List(t.Context(), opened.Snapshots()[i])
			require.NoError(t, err)
			var paths []string
			for _, manifest := range list {
				paths = append(paths, manifest.Path)
			}
			require.NoError(t, os.Remove(snapshot["manifest-list"].(string)))
			snapshot["manifests"], snapshot["manifest-list"] = paths, nil
		}
	})
	assert.Equal(t, "backfill +1 +2; commit +3; commit -1; commit", story(t, w.Dir()))
	copied := filepath.Join(t.TempDir(), "copy")
	require.NoError(t, os.Rename(w.Dir(), copied))
	verifies(t, copied)
}

func TestWrongCountsAndSizes(t *testing.T) {
	for _, stated := range []int64{-1, 0, 1, 1 << 40} {
		for version := 2; version <= 3; version++ {
			w, wrong := tw.New(t, tw.Options{Columns: "id int", Version: version}), tw.Misstate(stated, stated)
			w.Commit(insert(1, 2, 3, 4), wrong)
			w.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 3, 4)), wrong)
			w.Commit(tw.DeleteKeys([]string{"id"}, tw.Row{"id": 2}), insert(5, 6), wrong)
			w.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 6)), wrong)
			w.Commit(tw.Compact(), wrong)
			assert.Equal(t, "backfill +1 +2 +3 +4; commit -3 -4; commit +5 +6 -2; commit -6; commit", story(t, w.Dir()), "%d in version %d", stated, version)
		}
	}
}

func TestAPuffinFileNamedParquet(t *testing.T) {
	w := everyDelete(t, t.TempDir(), tw.Options{Version: 3})
	// A name of the same length leaves the uncompressed manifests whole.
	rename := strings.NewReplacer("-deletes.puffin", "-delete.parquet").Replace
	puffin := w.Files(tw.PositionDeletes)[0].Path
	require.NoError(t, os.Rename(puffin, rename(puffin)))
	manifests, err := filepath.Glob(filepath.Join(w.Dir(), "metadata", "*.avro"))
	require.NoError(t, err)
	for _, path := range manifests {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, []byte(rename(string(content))), 0o600))
	}
	assert.Equal(t, everyDeleteStory, story(t, w.Dir()))

	content, err := os.ReadFile(rename(puffin))
	require.NoError(t, err)
	content[30]++
	require.NoError(t, os.WriteFile(rename(puffin), content, 0o600))
	assert.Regexp(t, `-delete.parquet.*checksum`, refusal(t, w.Dir()))
}

func TestEveryDamagedFileIsNamed(t *testing.T) {
	w := everyDelete(t, t.TempDir(), tw.Options{Version: 3})
	paths := []string{w.MetadataFile()}
	for _, pattern := range []string{"data/*", "metadata/*.avro"} {
		more, err := filepath.Glob(filepath.Join(w.Dir(), pattern))
		require.NoError(t, err)
		paths = append(paths, more...)
	}
	for _, path := range paths {
		whole, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, content := range [][]byte{whole[:20], bytes.Repeat([]byte{0xff}, len(whole))} {
			require.NoError(t, os.WriteFile(path, content, 0o600))
			assert.Contains(t, refusal(t, w.Dir()), path)
		}
		require.NoError(t, os.Remove(path))
		assert.Contains(t, refusal(t, w.MetadataFile()), path)
		require.NoError(t, os.WriteFile(path, whole, 0o600))
	}
}

func TestWhatIsUnsupportedIsRefusedByName(t *testing.T) {
	future, _ := counting(t, 1)
	future.Upgrade(4)
	assert.Contains(t, refusal(t, future.Dir()), "format version 4")
	encrypted, _ := counting(t, 1)
	encrypted.SetProperty("encryption.key-id", "k")
	assert.Contains(t, refusal(t, encrypted.Dir()), "encrypted")
}
