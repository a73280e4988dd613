package encoding

import (
	"cmp"
	"io"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/internal/parallel"
)

// roundRows bounds the rows whose text is in memory at once.
const roundRows = parallel.MaxShares * parallel.ShareRows

// lineWriter puts each row and each other event on a line, and passes on only whole lines.
type lineWriter struct {
	out      io.Writer
	encoders [parallel.MaxShares]Messages
	shares   parallel.Shares
	pending  []byte
}

func newLineWriter(out io.Writer, newEncoder func() Messages) *lineWriter {
	w := &lineWriter{out: out}
	for i := range w.encoders {
		w.encoders[i] = newEncoder()
	}
	return w
}

func (w *lineWriter) Write(e change.Event) error {
	for from := 0; from < e.Len(); from += roundRows {
		pieces, err := w.shares.Encode(from, min(from+roundRows, e.Len()), func(share int, dst []byte, from, to int) ([]byte, error) {
			return appendLines(dst, w.encoders[share], e, from, to)
		})
		for _, lines := range pieces {
			if err := w.add(lines); err != nil {
				return err
			}
		}
		if err != nil {
			return cmp.Or(w.Flush(), err)
		}
	}
	return nil
}

// appendLines adds rows [from, to), or an event without rows. A line that failed halfway is left out.
func appendLines(dst []byte, encoder Messages, e change.Event, from, to int) (longer []byte, err error) {
	for row := from; row < to; row++ {
		if e.IsRows() {
			longer, err = encoder.AppendRow(dst, e, row)
		} else {
			longer, err = encoder.Append(dst, e)
		}
		if err != nil {
			return dst, err
		}
		dst = append(longer, '\n')
	}
	return dst, nil
}

func (w *lineWriter) add(lines []byte) error {
	if len(w.pending)+len(lines) > bufferSize {
		if err := w.Flush(); err != nil {
			return err
		}
	}
	if len(lines) > bufferSize {
		_, err := w.out.Write(lines)
		return err
	}
	w.pending = append(w.pending, lines...)
	return nil
}

func (w *lineWriter) Flush() (err error) {
	if len(w.pending) > 0 {
		_, err = w.out.Write(w.pending)
	}
	w.pending = w.pending[:0]
	return err
}

func (w *lineWriter) Close() error { return w.Flush() }
