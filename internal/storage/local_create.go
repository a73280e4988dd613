package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/feedd/feedd/internal/storage/fsync"
)

// Create writes a hidden file and then gives it its name, so that no reader sees a part of it.
func (local) Create(ctx context.Context, path string, content io.ReadSeeker, exclusive bool) error {
	if err := checkLocal(ctx, path); err != nil {
		return err
	}
	name := LocalPath(path)
	dir := filepath.Dir(name)
	if err := makeFolders(dir); err != nil {
		return localError("write", path, err)
	}
	file, unlock, err := createHidden(dir)
	if err != nil {
		return localError("write", path, err)
	}
	defer unlock()
	hidden := file.Name()
	defer func() { _ = os.Remove(hidden) }()
	if err := writeAndClose(file, content); err != nil {
		return localError("write", path, err)
	}
	publish := os.Rename
	if exclusive {
		publish = os.Link
	}
	err = publish(hidden, name)
	if exclusive && errors.Is(err, fs.ErrExist) {
		return existsError(path)
	}
	if err == nil {
		err = fsync.Dir(dir)
	}
	if err != nil {
		return localError("write", path, err)
	}
	return nil
}

func writeAndClose(file *os.File, content io.ReadSeeker) error {
	_, err := content.Seek(0, io.SeekStart)
	if err == nil {
		_, err = io.Copy(file, content)
	}
	if err == nil {
		err = file.Sync()
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	return err
}

// makeFolders syncs the parent of each folder that it makes, or a crash could lose the folder with the file in it.
func makeFolders(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeFolders(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return fsync.Dir(parent)
}
