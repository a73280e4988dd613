// Package orc reads ORC files, versions 0.11 and 0.12, into Arrow.
//
// A file is a list of stripes, and a stripe holds a few streams for each column.
// A read opens the streams of the columns it wants, jumps to its rows by the row
// index, and measures each run of rows before it decodes them, so that no length
// in the file sizes an allocation. Where readers differ, this one gives what
// Iceberg's Java reader does: a char has no padding, a timestamp is the writer's
// wall clock, and days are not moved between calendars.
package orc

import (
	"context"
	"sync/atomic"

	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table/datafile/stored"
)

const (
	magic = "ORC"
	// tailBytes holds the postscript, and most footers.
	tailBytes = 16 << 10
	// maxFooterBytes limits a file's or a stripe's footer and a column's row index, compressed or not.
	maxFooterBytes = 64 << 20
	// segmentRows is enough rows to pay for the chunks and dictionaries that neighbouring segments both decompress.
	segmentRows = 1 << 17
)

type file struct {
	source      storage.File
	compression compression
	// fields holds every column, by its number. The first is the root.
	fields  []*stored.Field
	stripes []*stripe
	rows    int64
	// stride is the rows of one entry of the row index, or 0 if there is none.
	stride int64
	// byJava says that the Java library wrote the file.
	byJava bool
}

type stripe struct {
	rows                 stored.Range
	index, data, trailer extent
	// layout is the trailer, once it has been read.
	layout atomic.Pointer[layout]
}

// extent is a range of the file's bytes.
type extent struct{ offset, length int64 }

func (e extent) end() int64 { return e.offset + e.length }

// Open reads a file's footer.
func Open(ctx context.Context, source storage.File) (stored.File, error) {
	if source.Size() == 0 { // as Hive leaves an empty bucket
		return &file{source: source, fields: []*stored.Field{{}}}, nil
	}
	tail := make([]byte, min(source.Size(), tailBytes))
	if err := source.ReadAt(ctx, tail, source.Size()-int64(len(tail))); err != nil {
		return nil, err
	}
	if len(tail) <= len(magic) || int(tail[len(tail)-1]) >= len(tail) {
		return nil, notORC()
	}
	f, postscriptBytes := &file{source: source}, int64(tail[len(tail)-1])
	footer, err := f.parsePostscript(ctx, tail[len(tail)-1-int(postscriptBytes):len(tail)-1])
	if err != nil {
		return nil, err
	}
	if footer.offset = source.Size() - 1 - postscriptBytes - footer.length; footer.offset < 0 {
		return nil, stored.Damaged("its footer is longer than the file")
	}
	messages, err := f.readMessages(ctx, footer)
	if err != nil {
		return nil, err
	}
	if err := f.parseFooter(messages[0], footer.offset); err != nil {
		return nil, err
	}
	return f, nil
}

func notORC() error { return stored.Damaged("it does not end as an ORC file does") }

// parsePostscript returns the footer's length.
func (f *file) parsePostscript(ctx context.Context, postscript []byte) (footer extent, err error) {
	var ending string
	var codec, chunkBytes int64
	var version []int64
	m := message{rest: postscript}
	for m.next() {
		switch m.number {
		case 1:
			footer.length = m.integer()
		case 2:
			codec = m.integer()
		case 3:
			chunkBytes = m.integer()
		case 4:
			version = m.appendIntegers(version)
		case 8000:
			ending = string(m.content)
		}
	}
	// The oldest files have the magic only at their start.
	if ending == "" {
		start := make([]byte, len(magic))
		if err := f.source.ReadAt(ctx, start, 0); err != nil {
			return footer, err
		}
		ending = string(start)
	}
	switch {
	case m.broken || ending != magic || footer.length == 0:
		return footer, notORC()
	case len(version) > 0 && version[0] != 0:
		return footer, stored.Unsupported("it has ORC's major version %d; rewrite it as version 0.12", version[0])
	}
	f.compression, err = newCompression(codec, chunkBytes)
	return footer, err
}

// parseFooter takes the stripes, which must lie in order before end, and the types.
func (f *file) parseFooter(footer []byte, end int64) (err error) {
	var types [][]byte
	var statedRows, stripesEnd int64
	f.byJava = true
	m := message{rest: footer}
	for m.next() {
		switch m.number {
		case 3:
			s, ok := parseStripe(m.content, f.rows)
			if !ok || s.index.offset < stripesEnd || s.trailer.end() > end {
				return stored.Damaged("its stripes overlap, or lie outside it")
			}
			if stripesEnd, f.rows = s.trailer.end(), s.rows.End(); f.rows > stored.MaxRows {
				return stored.Unsupported("it has more than the limit of %d rows; rewrite it as smaller files", stored.MaxRows)
			}
			if s.rows.Rows > 0 {
				f.stripes = append(f.stripes, s)
			}
		case 4:
			if types = append(types, m.content); len(types) > maxColumns {
				return stored.Unsupported("it has more than the limit of %d columns", maxColumns)
			}
		case 6:
			statedRows = m.integer()
		case 8:
			f.stride = m.integer()
		case 9:
			f.byJava = m.integer() == 0
		case 10:
			return stored.Encrypted()
		}
	}
	switch {
	case m.broken:
		return stored.Damaged("its footer is malformed")
	case statedRows != f.rows && statedRows != 0: // a writer may leave the count out
		return stored.Damaged("its stripes hold %d rows, and its footer states %d", f.rows, statedRows)
	}
	f.fields, err = parseTypes(types)
	return err
}

func parseStripe(content []byte, firstRow int64) (*stripe, bool) {
	s := &stripe{rows: stored.Range{First: firstRow}}
	numbered := []*int64{1: &s.index.offset, 2: &s.index.length, 3: &s.data.length, 4: &s.trailer.length, 5: &s.rows.Rows}
	m := message{rest: content}
	for m.next() {
		if int(m.number) < len(numbered) {
			*numbered[m.number] = m.integer()
		}
	}
	s.data.offset = s.index.end()
	s.trailer.offset = s.data.end()
	return s, !m.broken && (s.trailer.length > 0 || s.rows.Rows == 0)
}

// readMessages fetches parts of the file together, and decompresses each.
func (f *file) readMessages(ctx context.Context, parts ...extent) ([][]byte, error) {
	ranges, total := make([]storage.Range, len(parts)), int64(0)
	for i, part := range parts {
		if total += part.length; total > maxFooterBytes {
			return nil, footerTooLarge()
		}
		ranges[i] = storage.Range{Offset: part.offset, Into: make([]byte, part.length)}
	}
	if err := f.source.ReadRanges(ctx, ranges); err != nil {
		return nil, err
	}
	messages, room := make([][]byte, len(parts)), maxFooterBytes
	for i, r := range ranges {
		var err error
		if messages[i], err = f.compression.expandAll(r.Into, room); err != nil {
			return nil, err
		}
		room -= len(messages[i])
	}
	return messages, nil
}

func footerTooLarge() error {
	return stored.Unsupported("a footer or an index of it is past the limit of %d MiB; rewrite it as smaller files", maxFooterBytes>>20)
}

func (f *file) Rows() int64 { return f.rows }

func (f *file) Fields() []*stored.Field { return f.fields[0].Children }

// Segments are stripes, cut further at entries of the row index.
func (f *file) Segments() []stored.Range {
	var segments []stored.Range
	for _, s := range f.stripes {
		size := s.rows.Rows
		if f.stride > 0 && s.index.length > 0 {
			size = max(segmentRows/f.stride, 1) * f.stride
		}
		for first := s.rows.First; first < s.rows.End(); first += size {
			segments = append(segments, stored.Range{First: first, Rows: min(size, s.rows.End()-first)})
		}
	}
	return segments
}
