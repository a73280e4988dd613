package table

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestParseRelocation(t *testing.T) {
	for text, want := range map[string]Relocation{
		"s3://a/t=/copy":           {"s3://a/t", "/copy"},
		"s3://a/day=1=s3://b/d=1":  {"s3://a/day=1", "s3://b/d=1"},
		"/a/env=prod=./env=backup": {"/a/env=prod", "./env=backup"},
		"old=new":                  {"old", "new"},
	} {
		got, err := ParseRelocation(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"", "/a", "=/b", "/a="} {
		_, err := ParseRelocation(text)
		assert.Equal(t, change.InvalidArgument, change.ReasonOf(err), text)
	}
}

func TestTheLongestRuleMovesAPath(t *testing.T) {
	rules := []Relocation{{"s3://lake/t/", "/copy"}, {"s3n://lake/t/data", "/fast/"}, {"file:/old", "/new"}}
	for path, want := range map[string]string{
		"s3a://lake/t/metadata/a%20 b": "/copy/metadata/a%20 b",
		"s3://lake/t/data/f":           "/fast/f",
		"s3://lake/t2/f":               "s3://lake/t2/f",
		"file:///old/f":                "/new/f",
		"/old/f":                       "/new/f",
	} {
		got, _, _ := applyRules(path, rules)
		assert.Equal(t, want, got)
	}
}

func TestACopyReadsItsOwnFiles(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	w.Append(tw.Row{"id": 1})
	recorded := w.Files(tw.Data)[0].Path

	whole := filepath.Join(t.TempDir(), "100% a copy")
	require.NoError(t, os.CopyFS(whole, os.DirFS(w.Dir())))
	copied, err := Open(t.Context(), whole, Options{})
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(whole, "data", filepath.Base(recorded)), copied.Resolve(recorded))

	alone := filepath.Join(t.TempDir(), "saved.metadata.json")
	require.NoError(t, os.Link(w.MetadataFile(), alone))
	saved, err := Open(t.Context(), alone, Options{})
	require.NoError(t, err)
	assert.Equal(t, recorded, saved.Resolve(recorded), "a metadata file alone is no copy of the table")
}

func TestMetadataOutsideTheLocationIsNoCopy(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	w.Append(tw.Row{"id": 1})
	text, err := os.ReadFile(w.MetadataFile())
	require.NoError(t, err)
	text = regexp.MustCompile(`"location": ?"[^"]*"`).ReplaceAll(text, []byte(`"location": "/db.db/t"`))
	require.NoError(t, os.WriteFile(w.MetadataFile(), text, 0o600))
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(w.Dir(), link))
	for _, folder := range []string{w.Dir(), link} {
		opened, err := Open(t.Context(), folder, Options{})
		require.NoError(t, err)
		require.Equal(t, "/db.db/t", opened.Location())
		assert.Equal(t, "/db.db/t/f.parquet", opened.Resolve("/db.db/t/f.parquet"))
	}
}

func TestARemoteTableCannotNameLocalFiles(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "f"), []byte("x"), 0o600))
	remote, err := Parse(metadataWith(t, nil), "s3://lake/t/metadata/v1.metadata.json", Options{Relocate: []Relocation{{"s3://lake/data", dir}}})
	require.NoError(t, err)
	_, err = remote.Store().ReadAll(t.Context(), "s3://lake/data/f", 10)
	require.NoError(t, err)
	for _, path := range []string{dir + "/f", "file:" + dir + "/f", "s3://lake/data/../" + filepath.Base(dir) + "/f"} {
		_, err := remote.Store().ReadAll(t.Context(), path, 10)
		assert.Equal(t, change.Denied, change.ReasonOf(err), path)
	}
}
