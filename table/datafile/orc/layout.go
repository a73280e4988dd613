package orc

import (
	"context"

	"github.com/feedd/feedd/table/datafile/stored"
)

// The kinds of stream, by their numbers in the format. Those after the row index are never read.
const (
	presentStream    = 0
	dataStream       = 1
	lengthStream     = 2
	dictionaryStream = 3
	secondaryStream  = 5
	indexStream      = 6
)

// layout is a stripe's footer.
type layout struct {
	columns []columnLayout
	// zone names the time zone of the writer.
	zone string
}

type columnLayout struct {
	// streams is by kind. One that the stripe lacks is empty.
	streams [indexStream + 1]extent
	// version2 says how integers are encoded.
	dictionary, version2 bool
	dictionarySize       int64
}

func (f *file) layoutOf(ctx context.Context, s *stripe) (*layout, error) {
	if known := s.layout.Load(); known != nil {
		return known, nil
	}
	messages, err := f.readMessages(ctx, s.trailer)
	if err != nil {
		return nil, err
	}
	l := &layout{columns: make([]columnLayout, len(f.fields))}
	offset, encodings := s.index.offset, 0
	m := message{rest: messages[0]}
	for m.next() {
		switch m.number {
		case 1:
			offset, m.broken = l.addStream(m.content, offset)
			m.broken = m.broken || offset > s.trailer.offset
		case 2:
			m.broken = encodings == len(l.columns) || !l.columns[encodings].parseEncoding(m.content)
			encodings++
		case 3:
			l.zone = string(m.content)
		}
	}
	if m.broken || encodings != len(l.columns) {
		return nil, stored.Damaged("the footer of the stripe at byte %d is malformed", s.index.offset)
	}
	s.layout.Store(l)
	return l, nil
}

// addStream returns where the stream ends, which is where the next one starts.
func (l *layout) addStream(content []byte, offset int64) (end int64, broken bool) {
	var kind, column int64
	at := extent{offset: offset}
	m := message{rest: content}
	for m.next() {
		switch m.number {
		case 1:
			kind = m.integer()
		case 2:
			column = m.integer()
		case 3:
			at.length = m.integer()
		}
	}
	if column >= int64(len(l.columns)) {
		return 0, true
	}
	if kind <= indexStream {
		l.columns[column].streams[kind] = at
	}
	return at.end(), m.broken
}

func (c *columnLayout) parseEncoding(content []byte) bool {
	var encoding int64
	m := message{rest: content}
	for m.next() {
		switch m.number {
		case 1:
			encoding = m.integer()
		case 2:
			c.dictionarySize = m.integer()
		}
	}
	c.dictionary, c.version2 = encoding&1 != 0, encoding&2 != 0
	return !m.broken && encoding <= 3
}
