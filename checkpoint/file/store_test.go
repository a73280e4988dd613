package file

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/internal/codec"
)

var key = checkpoint.Key{Kind: "nats", Table: "db.flights"}

func TestOneServerHasTheFolderAndACommandMayEditBesideIt(t *testing.T) {
	dir := t.TempDir()
	first, err := Open(dir)
	require.NoError(t, err)
	_, err = first.Put(t.Context(), checkpoint.Record{Key: key})
	require.NoError(t, err)

	_, err = Open(dir)
	assert.Equal(t, change.Conflict, change.ReasonOf(err))
	reader, err := OpenBeside(dir)
	require.NoError(t, err)
	_, found, err := reader.Get(t.Context(), key)
	assert.True(t, found, err)
	assert.NoError(t, reader.Delete(t.Context(), key, 0))

	require.NoError(t, first.Close())
	assert.Error(t, first.Delete(t.Context(), key, 0), "it no longer has the lock")
	second, err := Open(dir)
	require.NoError(t, err)
	require.NoError(t, second.Close())
}

func TestFullDiskKeepsTheOldRecord(t *testing.T) {
	store, err := Open(t.TempDir())
	require.NoError(t, err)
	defer store.Close()
	revision, err := store.Put(t.Context(), checkpoint.Record{Key: key, State: []byte(`1`)})
	require.NoError(t, err)

	store.write = func(f *os.File, data []byte) (int, error) {
		written, _ := f.Write(data[:len(data)/2])
		return written, syscall.ENOSPC
	}
	next := checkpoint.Record{Key: key, State: []byte(`2`), Revision: revision}
	_, err = store.Put(t.Context(), next)
	assert.Equal(t, change.Unavailable, change.ReasonOf(err))
	assert.ErrorContains(t, err, "is full")
	record, _, err := store.Get(t.Context(), key)
	require.NoError(t, err)
	assert.Equal(t, `1`, string(record.State))

	store.write = (*os.File).Write
	_, err = store.Put(t.Context(), next)
	assert.NoError(t, err)
}

func TestDraftOfACrashIsIgnored(t *testing.T) {
	dir := t.TempDir()
	draft := filepath.Join(dir, codec.Name(key)+recordSuffix+draftSuffix)
	require.NoError(t, os.WriteFile(draft, []byte("feedd-check"), 0o600))
	store, err := Open(dir)
	require.NoError(t, err)
	defer store.Close()
	records, err := store.List(t.Context(), "")
	require.NoError(t, err)
	assert.Empty(t, records)
	assert.NoFileExists(t, draft)
}
