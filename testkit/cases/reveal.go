package cases

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Copy returns the case in a temporary folder, where a test may damage it.
func (c *Case) Copy(t testing.TB) *Case {
	t.Helper()
	dir := filepath.Join(t.TempDir(), c.Name)
	require.NoError(t, os.CopyFS(dir, os.DirFS(c.Dir)))
	return LoadDir(t, dir)
}

// Revealer plays a table's life in a temporary folder, one metadata version at a time.
type Revealer struct {
	// Case is the copy. Its Dir is the table to watch, and its Versions exist only once revealed.
	*Case
	// Revealed counts the versions that exist.
	Revealed int

	t testing.TB
}

// Reveal copies the table with only its first version, and without a version hint.
func (c *Case) Reveal(t testing.TB) *Revealer {
	t.Helper()
	r := &Revealer{Case: c.Copy(t), t: t}
	require.NoError(t, os.RemoveAll(filepath.Join(filepath.Dir(r.Metadata), "version-hint.text")))
	for _, version := range r.Versions {
		require.NoError(t, os.Rename(version, hidden(version)))
	}
	r.Next()
	return r
}

// Next commits the next version atomically, and reports whether there was one.
func (r *Revealer) Next() bool {
	r.t.Helper()
	if r.Revealed == len(r.Versions) {
		return false
	}
	version := r.Versions[r.Revealed]
	require.NoError(r.t, os.Rename(hidden(version), version))
	r.Revealed++
	return true
}

func hidden(version string) string { return version + ".hidden" }
