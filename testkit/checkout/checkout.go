// Package checkout tells tests and benchmarks where the repository is.
package checkout

import (
	"os"
	"path/filepath"
)

// Tests may change their folder later.
var started, _ = os.Getwd()

// Root returns the nearest folder with a go.mod, at or above the one in which the process started.
func Root() string {
	for dir := started; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return started
}
