//go:build unix

package storage

import (
	"os"

	"github.com/gofrs/flock"
)

// lock takes a file's lock, which ends with the process. Unlock may be called even if it was not taken.
func lock(name string, wait bool) (unlock func(), locked bool) {
	held := flock.New(name, flock.SetFlag(os.O_RDWR))
	if wait {
		locked = held.Lock() == nil
	} else {
		locked, _ = held.TryLock()
	}
	return func() { _ = held.Unlock() }, locked
}
