//go:build servers

package stores

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/testkit/cases"
)

// checkFeeds copies tables into a store, and checks that the binary gives the same changes from there as from disk.
func checkFeeds(t *testing.T, server *rig.ObjectStore) {
	for _, c := range []*cases.Case{cases.Load(t, "dv_changes"), cases.LoadDir(t, rig.Shared(t, "conformance", "formats", "mixed_formats"))} {
		folder, store := storage.Join(server.Root, "a copy", filepath.Base(filepath.Dir(c.Dir)), filepath.Base(c.Dir)), open(server.Properties)
		require.NoError(t, fs.WalkDir(os.DirFS(c.Dir), ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(filepath.Join(c.Dir, path))
			if err != nil {
				return err
			}
			return store.Create(t.Context(), storage.Join(folder, path), bytes.NewReader(content), true)
		}))
		changes := func(table string) string {
			args := append([]string{"changes", table}, c.Args...)
			for name, value := range server.Properties {
				args = append(args, "--property", name+"="+value)
			}
			stdout, stderr, err := rig.Run(t, args...)
			require.NoError(t, err, stderr)
			return stdout
		}
		want := changes(c.Dir)
		require.Contains(t, want, `"op":"insert"`)
		require.Equal(t, want, changes(folder))
	}
}
