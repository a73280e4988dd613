// Package writable tells, without writing, whether a local path could be written.
package writable

import (
	"os"
	"path/filepath"

	"github.com/feedd/feedd/change"
)

// Check tries the path, or if it does not exist, the nearest folder above it that does.
func Check(path string) error {
	nearest := filepath.Clean(path)
	_, err := os.Stat(nearest)
	for os.IsNotExist(err) && nearest != filepath.Dir(nearest) {
		nearest = filepath.Dir(nearest)
		_, err = os.Stat(nearest)
	}
	if err == nil {
		err = access(nearest)
	}
	if err != nil {
		return change.Errorf(change.Denied, "%q cannot be written (%w): name a path that feedd may write", path, err)
	}
	return nil
}
