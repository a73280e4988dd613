package protobuf

import (
	"bufio"
	"encoding/binary"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/internal/parallel"
)

// Stream writes each event's message after its length, as a varint.
type Stream struct {
	out      *bufio.Writer
	messages Messages
	head     []byte
	shares   parallel.Shares
}

// NewStream returns a stream that writes to out.
func NewStream(out *bufio.Writer) *Stream { return &Stream{out: out} }

// Write adds the message that [Messages.Append] makes of the event.
func (s *Stream) Write(e change.Event) (err error) {
	var changes [][]byte
	if e.IsRows() {
		changes, err = s.encodeRows(e)
	} else {
		s.head, err = s.messages.Append(s.head[:0], e)
	}
	if err != nil {
		return err
	}
	// The buffer keeps its first error, so the last write reports it.
	_, _ = s.out.Write(binary.AppendUvarint(s.out.AvailableBuffer(), uint64(len(s.head)+sizeOf(changes))))
	_, err = s.out.Write(s.head)
	for _, piece := range changes {
		_, err = s.out.Write(piece)
	}
	return err
}

// encodeRows sets the message's head, and returns the pieces that follow it.
func (s *Stream) encodeRows(e change.Event) ([][]byte, error) {
	if err := s.messages.prepare(e.Step); err != nil {
		return nil, err
	}
	changes, err := s.shares.Encode(0, e.Len(), func(_ int, dst []byte, from, to int) ([]byte, error) {
		return s.messages.appendChanges(dst, e, from, to)
	})
	head, rows := s.messages.openRows(s.head[:0], e, 0, e.Len())
	s.head = setLength(head, rows, sizeOf(changes))
	return changes, err
}

func sizeOf(pieces [][]byte) (size int) {
	for _, piece := range pieces {
		size += len(piece)
	}
	return size
}

// Flush passes on what is buffered.
func (s *Stream) Flush() error { return s.out.Flush() }

// Close flushes, and leaves the output open.
func (s *Stream) Close() error { return s.Flush() }
