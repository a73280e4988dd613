//go:build !linux

package main

import (
	"io/fs"
	"os"
)

// unread returns the bytes that wait in a pipe, which macOS and the BSDs give as its size.
func unread(out *os.File) (int, error) {
	info, err := out.Stat()
	if err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return 0, err
	}
	return int(info.Size()), nil
}
