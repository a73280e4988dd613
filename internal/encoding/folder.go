package encoding

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage/fsync"
)

const filePrefix = "changes-"

// FolderWriter writes files named changes-0000000001 and so on. A file has a hidden name until it is complete,
// and then never changes, so the folder always holds exactly the events up to [FolderWriter.Kept].
// After an error, nothing more may be written.
type FolderWriter struct {
	format  Format
	dir     string
	options Options // its Schema is the open file's, or else the latest
	number  int
	begun   bool
	// file and writer are nil between files.
	file          *os.File
	writer        Writer
	written, kept change.Cursor
}

// NewFolderWriter creates the folder if need be. The numbers go on from the files already there, so
// nothing is overwritten. A format with one schema to a file starts the next when the schema changes.
func NewFolderWriter(format Format, dir string, options Options) (*FolderWriter, error) {
	format, err := ParseFormat(string(format))
	if err != nil {
		return nil, err
	}
	made := os.MkdirAll(dir, 0o777)
	entries, listed := os.ReadDir(dir)
	if err := cmp.Or(made, listed); err != nil {
		return nil, change.Errorf(change.InvalidArgument, "the output folder cannot be used (%w): name a folder that can be written to", err)
	}
	w := &FolderWriter{format: format, dir: dir, options: options}
	for _, entry := range entries {
		digits, ours := strings.CutPrefix(strings.TrimSuffix(entry.Name(), format.Extension()), filePrefix)
		if number, err := strconv.Atoi(digits); ours && err == nil {
			w.number = max(w.number, number)
		}
	}
	return w, nil
}

// Kept returns the place up to which the complete files hold the feed, or zero if they hold nothing of it.
func (w *FolderWriter) Kept() change.Cursor { return w.kept }

// Write adds the event to the open file. If that fails, the file is given up, since it may hold half a row.
func (w *FolderWriter) Write(e change.Event) error {
	isChange := e.Op == change.OpTruncate || e.Batch.Len() > 0
	if w.file != nil && isChange && w.format.OnlyRows() && !SameShape(w.options.Schema, e.Step.Schema) {
		if err := w.Flush(); err != nil {
			return err
		}
	}
	if w.file == nil {
		w.options.Schema = e.Step.Schema
	}
	if !isChange && (w.format.OnlyRows() || w.format == Debezium) {
		// The format leaves the event out, so it costs no file, and begins no step there.
		if e.Op == change.OpCommit {
			w.written = e.Cursor()
		}
		if w.file == nil {
			w.kept = w.written
		}
		return nil
	}
	if w.file == nil {
		if err := w.begin(); err != nil {
			return w.fail(err)
		}
	}
	if err := w.writer.Write(e); err != nil {
		return w.fail(err)
	}
	w.written = e.Cursor()
	return nil
}

// Flush completes the open file, if there is one. The next event starts another.
func (w *FolderWriter) Flush() error {
	if w.file == nil {
		return nil
	}
	if err := cmp.Or(w.writer.Close(), w.file.Sync(), w.file.Close()); err != nil {
		return w.fail(err)
	}
	if err := os.Rename(w.file.Name(), filepath.Join(w.dir, w.name())); err != nil {
		return w.fail(err)
	}
	w.file, w.writer, w.kept = nil, nil, w.written
	_ = fsync.Dir(w.dir) // the file is complete, and not every file system can sync a folder
	return nil
}

// Close completes the open file. A feed without changes gets one that is empty.
func (w *FolderWriter) Close() error {
	if !w.begun {
		if err := w.begin(); err != nil {
			return w.fail(err)
		}
	}
	return w.Flush()
}

// Discard removes the open file, if there is one.
func (w *FolderWriter) Discard() {
	if w.file != nil {
		_, _ = w.file.Close(), os.Remove(w.file.Name())
	}
	w.file, w.writer = nil, nil
}

func (w *FolderWriter) fail(err error) error {
	w.Discard()
	if _, ofFile := errors.AsType[*fs.PathError](err); ofFile {
		return fmt.Errorf("the output folder cannot be written to (%w): make room, or name another", err)
	}
	return err
}

func (w *FolderWriter) name() string {
	return fmt.Sprintf("%s%010d%s", filePrefix, w.number, w.format.Extension())
}

// begin takes the next free number. The hidden file reserves it, so no other run's file is replaced.
func (w *FolderWriter) begin() (err error) {
	w.begun = true
	for w.file == nil {
		w.number++
		w.file, err = os.OpenFile(filepath.Join(w.dir, "."+w.name()+".partial"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if _, err := os.Lstat(filepath.Join(w.dir, w.name())); err == nil {
			w.Discard()
		}
	}
	w.writer, err = NewWriter(w.format, w.file, w.options)
	return err
}
