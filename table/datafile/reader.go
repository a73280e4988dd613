package datafile

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile/avro"
	"github.com/feedd/feedd/table/datafile/orc"
	"github.com/feedd/feedd/table/datafile/parquet"
	"github.com/feedd/feedd/table/datafile/stored"
)

// Reader is an open file. It is safe for concurrent use.
type Reader struct {
	table   *table.Table
	entry   *table.File
	storage *preloadable
	file    stored.File
}

// Range is a range of rows.
type Range = stored.Range

// Open reads a file's footer. Neither the size nor the row count in the manifest is trusted.
func Open(ctx context.Context, t *table.Table, f *table.File) (*Reader, error) {
	source, err := t.Store().Open(ctx, f.Path, f.Size)
	if err != nil {
		return nil, err
	}
	r := &Reader{table: t, entry: f, storage: &preloadable{File: source}}
	err = r.guard(func() (err error) {
		if r.file, err = openFormat(ctx, f.Format, r.storage); err != nil {
			return err
		}
		return r.checkRows()
	})
	if err != nil {
		return nil, errors.Join(err, source.Close())
	}
	return r, nil
}

func (r *Reader) checkRows() error {
	switch rows := r.file.Rows(); {
	case rows > stored.MaxRows:
		return stored.Unsupported("its %d rows are past the limit of %d; rewrite it as smaller files", rows, stored.MaxRows)
	case r.storage.Size() == 0 && r.entry.Rows > 0:
		return stored.Damaged("it is empty, and its manifest states %d rows", r.entry.Rows)
	// Avro has no footer, so a file that ends between two blocks looks whole. Writers misstate either figure, but not both.
	case r.entry.Format == table.Avro && rows < r.entry.Rows && r.storage.Size() < r.entry.Size:
		return stored.Damaged("it is cut short, with %d of the %d rows that its manifest states", rows, r.entry.Rows)
	}
	return nil
}

func openFormat(ctx context.Context, format table.Format, source storage.File) (stored.File, error) {
	switch format {
	case table.Avro:
		return avro.Open(ctx, source)
	case table.ORC:
		return orc.Open(ctx, source)
	case table.Parquet:
		return parquet.Open(ctx, source)
	default:
		return nil, stored.Unsupported("%q is not a format of data files that feedd reads", format)
	}
}

// Rows returns the true count of the file's rows.
func (r *Reader) Rows() int64 { return r.file.Rows() }

// Segments cuts the rows into ranges that are cheap to read on their own. They depend on the file's bytes alone.
func (r *Reader) Segments() []Range { return r.file.Segments() }

// Close closes the file. Batches that were retained stay valid.
func (r *Reader) Close() error { return r.storage.Close() }

// guard runs a decoder, and returns its error or panic as an error that names the file.
func (r *Reader) guard(decode func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = decoderPanic(cause)
		}
		err = r.named(err)
	}()
	return decode()
}

func decoderPanic(cause any) error {
	return stored.Damaged("its content stopped the decoder (%v)", cause)
}

func (r *Reader) named(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	path := strconv.Quote(r.table.Resolve(r.entry.Path))
	switch reason := change.ReasonOf(err); {
	case strings.Contains(err.Error(), path):
		return err
	case reason == change.Damaged || reason == "":
		return change.Errorf(change.Damaged, "%s file %s is damaged: %w; restore it, or start from a snapshot that does not need it",
			r.entry.Format, path, err)
	default:
		return fmt.Errorf("cannot read %s file %s: %w", r.entry.Format, path, err)
	}
}
