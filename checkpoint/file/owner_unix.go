//go:build linux || darwin

package file

import (
	"os"
	"syscall"
)

// chownLikeFolder gives a file the owner of its folder, so that a server can read what root has edited. Others may not, and need not.
func chownLikeFolder(f *os.File, dir string) {
	if info, err := os.Stat(dir); err == nil {
		if owner, ok := info.Sys().(*syscall.Stat_t); ok {
			_ = f.Chown(int(owner.Uid), int(owner.Gid))
		}
	}
}
