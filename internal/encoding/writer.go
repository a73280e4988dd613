package encoding

import (
	"bufio"
	"io"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/debezium"
	"github.com/feedd/feedd/internal/encoding/jsonl"
	"github.com/feedd/feedd/internal/encoding/protobuf"
	"github.com/feedd/feedd/internal/encoding/terminal"
)

// bufferSize is the capacity of a pipe on Linux. Larger writes bypass the buffer.
const bufferSize = 64 << 10

// Writer encodes a feed. It is for one goroutine, and keeps no batch once Write returns.
type Writer interface {
	Write(change.Event) error
	// Flush passes on all that the format lets a reader use before the end. Call it when the feed goes quiet.
	Flush() error
	// Close completes the output, but does not close the stream it was given.
	Close() error
}

// Options adjust a [Writer].
type Options struct {
	// Color and Width, in columns, are for the table format. Zero means no limit to the width.
	Color bool
	Width int
	// Schema gives its columns to the output of a feed that turns out to have no events at all. It may be nil.
	Schema *change.Schema
}

// NewWriter returns a writer to one stream. Where the format allows a stream
// only one schema, rows of a second are refused with [change.Unsupported].
func NewWriter(format Format, out io.Writer, options Options) (Writer, error) {
	format, err := ParseFormat(string(format))
	if err != nil {
		return nil, err
	}
	switch format {
	case Table:
		return terminal.NewWriter(out, options.Color, options.Width), nil
	case JSONL:
		return newLineWriter(out, func() Messages { return new(jsonl.Encoder) }), nil
	case Debezium:
		return envelopeWriter{newLineWriter(out, func() Messages { return new(debezium.Encoder) })}, nil
	case Protobuf:
		return protobuf.NewStream(bufio.NewWriterSize(out, bufferSize)), nil
	default:
		return newRowWriter(format, out, options), nil
	}
}

// envelopeWriter leaves out the events that have no Debezium envelope, on which that format's readers would fail.
type envelopeWriter struct{ *lineWriter }

func (w envelopeWriter) Write(e change.Event) error {
	if e.Op == change.OpSchema || e.Op == change.OpCommit {
		return nil
	}
	return w.lineWriter.Write(e)
}
