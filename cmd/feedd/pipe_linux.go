package main

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// unread returns the bytes that wait in a pipe or a socket, and an error if nobody is left to read them.
func unread(out *os.File) (int, error) {
	info, err := out.Stat()
	if err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return 0, err
	}
	fd, request := int(out.Fd()), uint(unix.TIOCINQ)
	if info.Mode()&fs.ModeSocket != 0 {
		request = unix.TIOCOUTQ
	}
	waiting, err := unix.IoctlGetInt(fd, request)
	// A socket drops what its closed peer has not read, and says so by an error.
	state := []unix.PollFd{{Fd: int32(fd)}}
	if _, _ = unix.Poll(state, 0); state[0].Revents&unix.POLLERR != 0 && (waiting > 0 || request == unix.TIOCOUTQ) {
		return waiting, &fs.PathError{Op: "write", Path: out.Name(), Err: unix.EPIPE}
	}
	return waiting, err
}
