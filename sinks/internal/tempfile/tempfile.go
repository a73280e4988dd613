// Package tempfile makes files that go with the process, however that ends.
package tempfile

import (
	"cmp"
	"os"
)

// File has no name, where the system allows that of an open file.
type File struct {
	*os.File
	named bool
}

// New makes a file in dir, and dir too if need be. An empty dir is the system's folder for temporary files.
func New(dir string) (*File, error) {
	dir = cmp.Or(dir, os.TempDir())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "feedd-sink-")
	if err != nil {
		return nil, err
	}
	return &File{File: file, named: os.Remove(file.Name()) != nil}, nil
}

// Discard closes and removes the file.
func (f *File) Discard() {
	_ = f.Close()
	if f.named {
		_ = os.Remove(f.Name())
	}
}
