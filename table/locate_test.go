package table

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

func TestLocateFindsTheNewestVersion(t *testing.T) {
	const absent = "absent"
	three := []string{"v1.metadata.json", "v2.metadata.json", "v3.metadata.json"}
	var many []string
	for version := range 3 * maxProbes {
		many = append(many, fmt.Sprintf("v%d.metadata.json", version+1))
	}
	for name, c := range map[string]struct {
		hint string
		// files ends with the newest.
		files []string
	}{
		"no hint":                 {absent, three},
		"empty hint":              {"", three},
		"stale hint":              {"1", three},
		"very stale hint":         {"1", many},
		"hint from the future":    {"9", three},
		"hint of a lost file":     {"1", three[1:]},
		"hint that is a name":     {"v2.metadata.json\n", three},
		"hint from Notepad":       {"\ufeff2\r\n", three},
		"hint that is nonsense":   {"\x00\xff", three},
		"gzip in either order":    {"1", []string{"v1.metadata.json", "v2.gz.metadata.json", "v3.metadata.json.gz"}},
		"beyond 32 bits":          {"1700000000000", []string{"v1700000000000.metadata.json", "v9.metadata.json", "v1700000000001.metadata.json"}},
		"ten after nine":          {absent, []string{"v9.metadata.json", "v10.metadata.json"}},
		"a catalog's names":       {"00001-a", []string{"00001-a.metadata.json", "00002-b.gz.metadata.json"}},
		"unfinished commits":      {absent, []string{"11111111-2222-4333-8444-555555555555.metadata.json", ".v3.metadata.json", "v2.metadata.json"}},
		"registered in a catalog": {"2", []string{"v1.metadata.json", "v2.metadata.json", "00000-a.metadata.json"}},
		"rivals of one version":   {absent, []string{"00002-z.metadata.json", "00002-a.metadata.json"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "metadata")
			require.NoError(t, os.Mkdir(dir, 0o700))
			for i, file := range c.files {
				require.NoError(t, os.WriteFile(filepath.Join(dir, file), metadataWith(t, edits{"last-updated-ms": fmt.Sprint(i + 1)}), 0o600))
			}
			if c.hint != absent {
				require.NoError(t, os.WriteFile(filepath.Join(dir, "version-hint.text"), []byte(c.hint), 0o600))
			}
			for _, known := range []string{"", filepath.Join(dir, c.files[0])} {
				for _, folder := range []string{filepath.Dir(dir), filepath.Dir(dir) + "/", dir} {
					poller := NewFolder(folder)
					found, err := poller.Newest(t.Context(), known, Options{})
					if err == nil && known != "" { // only a poll that finds no next version lists the folder
						found, err = poller.Newest(t.Context(), found, Options{})
					}
					require.NoError(t, err)
					assert.Equal(t, filepath.Join(dir, c.files[len(c.files)-1]), found)
				}
			}
		})
	}
}

func TestAStaleHintBeforeAGapHidesNoVersion(t *testing.T) {
	dir := t.TempDir()
	for _, version := range []int{1, 2, 4, 5, 6} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("v%d.metadata.json", version)), nil, 0o600))
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "version-hint.text"), []byte("2"), 0o600))
	found, err := NewFolder(dir).Newest(t.Context(), "", Options{})
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(dir, "v6.metadata.json"), found)
}

func TestATableMadeAnewWinsOverAnOldOnesHigherNumbers(t *testing.T) {
	dir := t.TempDir()
	write := func(name string, table, millis int) {
		text := metadataWith(t, edits{"last-updated-ms": fmt.Sprint(millis), "table-uuid": fmt.Sprintf(`"00000000-0000-4000-8000-%012d"`, table)})
		require.NoError(t, os.WriteFile(filepath.Join(dir, name+".metadata.json"), text, 0o600))
	}
	// As in a copy, the files' own times say nothing. The new table's clock runs backwards.
	write("00001-new", 2, 50)
	write("00000-new", 2, 60)
	for version := range 4 {
		write(fmt.Sprintf("%05d-old", version), 1, 10+version)
	}
	opened, err := Open(t.Context(), dir, Options{})
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(dir, "00001-new.metadata.json"), opened.MetadataLocation())
	assert.True(t, opened.IsGuess())
	_, err = Open(t.Context(), dir, Options{NoGuess: true})
	assert.ErrorContains(t, err, "--catalog")
}

func TestVersionsThatAreTimesAreFoundAtOnce(t *testing.T) {
	for _, hinted := range []bool{true, false} {
		dir := t.TempDir()
		folder, known := NewFolder(dir), ""
		for _, version := range []string{"1772323200000000000", "1772323261000000000"} {
			want := filepath.Join(dir, "v"+version+".metadata.json")
			require.NoError(t, os.WriteFile(want, metadataWith(t, nil), 0o600))
			if hinted {
				require.NoError(t, os.WriteFile(filepath.Join(dir, "version-hint.text"), []byte(version), 0o600))
			}
			var err error
			known, err = folder.Newest(t.Context(), known, Options{NoGuess: true})
			require.NoError(t, err)
			assert.Equal(t, want, known)
		}
	}
}

func TestNoTable(t *testing.T) {
	for _, location := range []string{t.TempDir(), filepath.Join(t.TempDir(), "none"), filepath.Join(t.TempDir(), "v1.metadata.json")} {
		_, err := Open(t.Context(), location, Options{})
		assert.Equal(t, change.NotFound, change.ReasonOf(err))
		assert.ErrorContains(t, err, location)
	}
}
