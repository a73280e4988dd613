package storage

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// A file has a hidden name while it is written, and its writer holds a lock on it.
const hiddenPrefix, hiddenSuffix = ".feedd-", ".tmp"

// cleaned holds the folders from which this process has removed what killed writers left.
var cleaned sync.Map

// removeAbandoned removes the hidden files that no writer holds. It does what it can: none of them is in anybody's way.
func removeAbandoned(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !strings.HasPrefix(entry.Name(), hiddenPrefix) || !strings.HasSuffix(entry.Name(), hiddenSuffix) {
			continue
		}
		name := filepath.Join(dir, entry.Name())
		if unlock, locked := lock(name, false); locked {
			_ = os.Remove(name)
			unlock()
		}
	}
}

// createHidden returns a new, locked file in a folder. The lock outlasts the file's closing.
func createHidden(dir string) (file *os.File, unlock func(), err error) {
	if _, done := cleaned.LoadOrStore(dir, true); !done {
		removeAbandoned(dir)
	}
	for {
		name := filepath.Join(dir, hiddenPrefix+rand.Text()+hiddenSuffix)
		if file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
			return nil, nil, err
		}
		// Where there are no locks, removeAbandoned gets none either.
		unlock, _ = lock(name, true)
		if _, err := os.Stat(name); !errors.Is(err, fs.ErrNotExist) {
			return file, unlock, nil
		}
		// Another writer took it for abandoned before it was locked.
		unlock()
		_ = file.Close()
	}
}
