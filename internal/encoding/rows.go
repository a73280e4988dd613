package encoding

import (
	"bufio"
	"cmp"
	"io"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/arrowipc"
	"github.com/feedd/feedd/internal/encoding/avro"
	"github.com/feedd/feedd/internal/encoding/csv"
	"github.com/feedd/feedd/internal/encoding/parquet"
)

// rowBufferSize lets the buffers of a full Arrow batch go out without a copy.
const rowBufferSize = 8 << 10

// rowFile is one file of a format that holds only rows. A batch may be a single truncate, without images.
type rowFile interface {
	Write(*change.Step, change.Batch) error
	Flush() error
	Close() error
}

func newRowFile(format Format, out io.Writer, schema *change.Schema) (rowFile, error) {
	switch format {
	case Arrow:
		return arrowipc.NewStream(out, schema)
	case Avro:
		return avro.NewFile(out, schema)
	case Parquet:
		return parquet.NewFile(out, schema)
	default:
		return csv.NewFile(out, schema)
	}
}

// rowWriter starts a file at the first row of each schema, so a schema without rows costs no file.
type rowWriter struct {
	format Format
	buffer *bufio.Writer
	file   rowFile
	// schema is the open file's, or before the first file the latest that was seen.
	schema *change.Schema
	begun  bool
}

func newRowWriter(format Format, out io.Writer, options Options) *rowWriter {
	return &rowWriter{format: format, buffer: bufio.NewWriterSize(out, rowBufferSize), schema: cmp.Or(options.Schema, new(change.Schema))}
}

func (w *rowWriter) Write(e change.Event) error {
	batch := e.Batch
	if e.Op == change.OpTruncate {
		batch = change.Batch{Ops: []change.Op{change.OpTruncate}}
	}
	if w.file != nil && batch.Len() > 0 && !SameShape(w.schema, e.Step.Schema) {
		// The file ends either way, so that what it holds can be read.
		if err := cmp.Or(w.finish(), w.admit(e.Step)); err != nil {
			return err
		}
	}
	if w.file == nil {
		w.schema = e.Step.Schema
	}
	if batch.Len() == 0 {
		return nil
	}
	if w.file == nil {
		if err := w.start(); err != nil {
			return err
		}
	}
	return w.file.Write(e.Step, batch)
}

// admit refuses a step that needs a second file, which only Arrow can put on one stream.
func (w *rowWriter) admit(step *change.Step) error {
	if w.format == Arrow {
		return nil
	}
	return change.Errorf(change.Unsupported,
		"the schema of table %s changes at snapshot %s, and one %s file has one schema: use --output DIR for a file per schema, or go on with --from %s",
		step.Table, step.To(), w.format, step.Start)
}

func (w *rowWriter) start() error {
	w.begun = true
	file, err := newRowFile(w.format, w.buffer, w.schema)
	if err != nil {
		return err
	}
	w.file = file
	return nil
}

func (w *rowWriter) finish() error {
	file := w.file
	w.file = nil
	return cmp.Or(file.Close(), w.buffer.Flush())
}

func (w *rowWriter) Flush() error {
	if w.file == nil {
		return nil
	}
	return cmp.Or(w.file.Flush(), w.buffer.Flush())
}

func (w *rowWriter) Close() error {
	if !w.begun {
		if err := w.start(); err != nil {
			return err
		}
	}
	if w.file == nil {
		return nil
	}
	return w.finish()
}
