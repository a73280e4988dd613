package file

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// identity tells a file from any copy of it. An inode's number is used again, so its time of birth counts too, where the file system keeps that.
func identity(f *os.File) string {
	var stat unix.Statx_t
	if unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil {
		return ""
	}
	return fmt.Sprintf("%d-%d.%d", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}
