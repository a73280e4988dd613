package file

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage/fsync"
)

// replace gives path the new content durably, or leaves it as it was. The content may tell its file's identity.
func (s *Store) replace(path string, content func(file string) ([]byte, error)) error {
	draft := path + draftSuffix
	f, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if s.lock == nil {
		chownLikeFolder(f, s.dir)
	}
	data, err := content(identity(f))
	if err == nil {
		_, err = s.write(f, data)
	}
	if err == nil {
		err = f.Sync()
	}
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // The next Open tries again.
		return err
	}
	return fsync.Dir(s.dir)
}

func remove(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fsync.Dir(filepath.Dir(path))
}

// removeDrafts clears away what a crash left. Drafts are never read, so failing to is harmless.
func removeDrafts(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), recordSuffix+draftSuffix) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func makeDir(dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return fsync.Dir(filepath.Dir(filepath.Clean(dir)))
}

// readAtMost cuts an oversized file short, which then fails its checksum.
func readAtMost(path string, limit int64) (data []byte, file string, _ error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, "", err
	}
	data, err = io.ReadAll(io.LimitReader(f, limit))
	file = identity(f)
	return data, file, errors.Join(err, f.Close())
}

func (s *Store) explain(action string, err error) error {
	switch {
	case err == nil || change.ReasonOf(err) != "":
		return err
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return change.Errorf(change.Unavailable, "cannot %s because the disk of %s is full: free some space there, and nothing is lost (%w)", action, s.dir, err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.ENOTDIR):
		return change.Errorf(change.Denied, "cannot %s (%w): make %s a writable folder, or choose another --data-dir", action, err, s.dir)
	default:
		return change.Errorf(change.Unavailable, "cannot %s (%w): check the disk of %s", action, err, s.dir)
	}
}
