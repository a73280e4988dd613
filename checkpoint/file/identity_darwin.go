package file

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// identity tells a file from any copy of it, which may have the same time of birth, or else the same inode's number.
func identity(f *os.File) string {
	var stat unix.Stat_t
	if unix.Fstat(int(f.Fd()), &stat) != nil {
		return ""
	}
	return fmt.Sprintf("%d-%d.%d", stat.Ino, stat.Btim.Sec, stat.Btim.Nsec)
}
