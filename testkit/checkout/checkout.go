// Package checkout tells tests and benchmarks where the repository is.
package checkout

import (
	"os"
	"path/filepath"
	"testing"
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

// Shared returns a path under the folder of conformance tables, which lies beside the repository.
// It skips the test in a clone without that folder, and fails it if only the path is missing.
func Shared(t testing.TB, path ...string) string {
	t.Helper()
	shared := filepath.Join(Root(), "..", "shared")
	if _, err := os.Stat(shared); err != nil {
		t.Skip("the conformance tables are not in ../shared")
	}
	full := filepath.Join(shared, filepath.Join(path...))
	if _, err := os.Stat(full); err != nil {
		t.Fatal(err)
	}
	return full
}
