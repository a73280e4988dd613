// Package fsync makes changes to a local folder durable.
package fsync

import (
	"errors"
	"os"
	"runtime"
)

// Dir writes a folder's entries to disk, so that a file that was created, renamed or removed in it stays so after a crash.
func Dir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // Windows cannot sync a folder.
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
