package spool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/feedd/feedd/change"
)

const (
	pageSize   = 64 << 10
	filePrefix = "feedd-spool-"
)

// ErrDisk is in the chain of every error of a [Disk].
var ErrDisk = errors.New("temporary storage")

// Disk is one temporary file of bounded size, handed out in pages. The file is made on first use.
// Unless the disk is durable, it is unlinked at once, so that not even a crash leaves it behind.
type Disk struct {
	dir   string
	limit int64
	// path is set if the disk is durable.
	path string
	// Reclaim, if set, is asked to free pages when there are none. It reports whether it did.
	Reclaim func() bool

	mu     sync.Mutex
	file   *os.File
	closed bool
	pages  int64
	free   []int64
}

// NewDisk returns a disk of at most limit bytes in the folder dir.
func NewDisk(dir string, limit int64) *Disk { return &Disk{dir: dir, limit: limit} }

// Limit returns the most bytes that the disk takes.
func (d *Disk) Limit() int64 { return d.limit }

// Used returns the bytes in pages that are taken.
func (d *Disk) Used() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return (d.pages - int64(len(d.free))) * pageSize
}

// Close closes the file, and removes it unless the disk is durable.
func (d *Disk) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed || d.file == nil {
		d.closed = true
		return nil
	}
	d.closed = true
	err := d.file.Close()
	if !d.isDurable() {
		_ = os.Remove(d.file.Name()) // still there only on Windows
	}
	return err
}

// write stores up to a page of data, and returns its offset.
func (d *Disk) write(data []byte) (int64, error) {
	offset, ok, err := d.take()
	for err == nil && !ok {
		if d.Reclaim == nil || !d.Reclaim() {
			return 0, change.Errorf(change.Unsupported,
				"the step needs more than the %s of %w allowed in %s: allow more, or choose fewer columns or rows",
				humanize.IBytes(uint64(max(d.limit, 0))), ErrDisk, d.dir)
		}
		offset, ok, err = d.take()
	}
	if err != nil {
		return 0, d.failed(err)
	}
	if _, err := d.file.WriteAt(data, offset); err != nil {
		d.release(offset)
		return 0, d.failed(err)
	}
	return offset, nil
}

func (d *Disk) read(into []byte, offset int64) error {
	if _, err := d.file.ReadAt(into, offset); err != nil {
		return d.failed(err)
	}
	return nil
}

func (d *Disk) failed(err error) error {
	reason := change.InvalidArgument
	if errors.Is(err, syscall.ENOSPC) {
		reason = change.Unavailable
	}
	return &change.Error{Reason: reason, Err: fmt.Errorf(
		"%w in %s failed (%s): make room there, name another folder, or allow more memory", ErrDisk, d.dir, err.Error())}
}

func (d *Disk) take() (offset int64, ok bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch last := len(d.free) - 1; {
	case d.closed:
		return 0, false, os.ErrClosed
	case last >= 0:
		offset, d.free = d.free[last], d.free[:last]
		return offset, true, nil
	case (d.pages+1)*pageSize > d.limit:
		return 0, false, nil
	case d.file == nil:
		if d.file, err = d.create(); err != nil {
			return 0, false, err
		}
	}
	d.pages++
	return (d.pages - 1) * pageSize, true, nil
}

func (d *Disk) release(offset int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.free = append(d.free, offset)
	if int64(len(d.free)) == d.pages && d.file.Truncate(0) == nil {
		d.free, d.pages = nil, 0
	}
}

// create also sweeps up after crashes on Windows, where an open file cannot be
// removed. For the same reason the sweep cannot harm a process that is still running.
func (d *Disk) create() (*os.File, error) {
	dir := d.dir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if d.isDurable() {
		return os.OpenFile(d.path, os.O_RDWR|os.O_CREATE, 0o600)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filePrefix) && entry.Type().IsRegular() {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	file, err := os.CreateTemp(dir, filePrefix)
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name())
	return file, nil
}
