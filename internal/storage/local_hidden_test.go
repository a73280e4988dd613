package storage

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatAKilledWriterLeftIsRemoved(t *testing.T) {
	dir := t.TempDir()
	living, unlock, err := createHidden(dir)
	require.NoError(t, err)
	defer unlock()
	defer func() { require.NoError(t, living.Close()) }()
	left, other := filepath.Join(dir, ".feedd-LEFT.tmp"), filepath.Join(dir, ".other.tmp")
	for _, name := range []string{left, other} {
		require.NoError(t, os.WriteFile(name, []byte("half"), 0o600))
	}

	cleaned.Delete(dir) // as in a new process
	require.NoError(t, local{}.Create(t.Context(), filepath.Join(dir, "file"), strings.NewReader("whole"), true))
	names, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	require.ElementsMatch(t, []string{living.Name(), other, filepath.Join(dir, "file")}, names)
}
