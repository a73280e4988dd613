package textfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func read(t *testing.T, saved string) (string, error) {
	path := filepath.Join(t.TempDir(), "feedd.yaml")
	require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
	text, err := Read(path)
	return string(text), err
}

func TestEverySavedFormReadsAlike(t *testing.T) {
	for _, saved := range []string{
		"aé\n", "\ufeffaé\r\n", "aé\r",
		"\xff\xfea\x00\xe9\x00\r\x00\n\x00", "\xfe\xff\x00a\x00\xe9\x00\n",
	} {
		text, err := read(t, saved)
		require.NoError(t, err)
		require.Equal(t, "aé\n", text, "%q", saved)
	}
}

func TestAnotherEncodingIsNotGuessed(t *testing.T) {
	for _, saved := range []string{"caf\xe9\n", "a\x00\n\x00", "\x00a\x00\n"} {
		_, err := read(t, saved)
		require.ErrorContains(t, err, "save it as UTF-8", "%q", saved)
	}
}
