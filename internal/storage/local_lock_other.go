//go:build !unix

package storage

// lock has nothing to do on Windows, where a file that is open cannot be removed.
func lock(string, bool) (unlock func(), locked bool) { return func() {}, true }
