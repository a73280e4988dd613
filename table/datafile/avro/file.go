// Package avro decodes Avro data and delete files into Arrow buffers.
//
// An Avro file has no footer, so Open walks its blocks to count the rows. A scan
// holds a few MiB of the file at a time, and decompresses only blocks with a selected row.
package avro

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"github.com/feedd/feedd/internal/format/avrofile"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

const (
	maxHeaderBytes = 64 << 20
	// A group of blocks ends with the block that takes it past this size.
	groupBytes = 2 << 20
	// Open reads this much at a time. On a local disk it is cheap to skip from block to block.
	localWindowBytes  = 4 << 10
	remoteWindowBytes = 8 << 20

	encryptedMagic = "AGS1"
)

type file struct {
	source storage.File
	header avrofile.Header
	schema *avrofile.Schema
	fields []*stored.Field
	groups []blockGroup
	rows   int64
}

// blockGroup is a run of whole blocks, which are read from storage together.
type blockGroup struct {
	stored.Range
	offset, size int64
}

// Open reads a file's header, and finds its blocks.
func Open(ctx context.Context, source storage.File) (stored.File, error) {
	f, w := &file{source: source}, window{source: source}
	defer func() { buffer.Put(w.data) }()
	if err := f.readHeader(ctx, &w); err != nil {
		return nil, err
	}
	var err error
	if f.schema, err = avrofile.ParseSchema(f.header.Schema); err != nil {
		return nil, err
	}
	if f.schema.Kind != avrofile.Record {
		return nil, stored.Damaged("its rows are not records")
	}
	f.fields = describeFields(f.schema)
	return f, f.findBlocks(ctx, &w)
}

func (f *file) readHeader(ctx context.Context, w *window) error {
	for size := int64(localWindowBytes); ; size *= 4 {
		data, err := w.from(ctx, 0, size)
		if err != nil {
			return err
		}
		if bytes.HasPrefix(data, []byte(encryptedMagic)) {
			return stored.Encrypted()
		}
		f.header, err = avrofile.ParseHeader(data)
		switch {
		case err == nil:
			f.header.Schema, f.header.Sync, f.header.Metadata = bytes.Clone(f.header.Schema), bytes.Clone(f.header.Sync), nil
			return nil
		case !errors.Is(err, avrofile.ErrShort) || size >= f.source.Size():
			return err
		case size >= maxHeaderBytes:
			return stored.Unsupported("its header is past the limit of %d MiB", maxHeaderBytes>>20)
		}
	}
}

func (f *file) findBlocks(ctx context.Context, w *window) error {
	for end := int64(f.header.Size); ; {
		data, err := w.from(ctx, end-avrofile.SyncSize, avrofile.SyncSize+2*binary.MaxVarintLen64)
		if err != nil {
			return err
		}
		d := avrofile.NewDecoder(data)
		if !bytes.Equal(d.Fixed(avrofile.SyncSize), f.header.Sync) {
			return stored.Damaged("a block does not end with the file's sync marker")
		}
		if end == f.source.Size() {
			return nil
		}
		rows, size := d.Long(), d.Long()
		switch overhead := int64(d.Offset()); {
		case d.Err() != nil || rows < 0 || size < 0 || size > f.source.Size()-end-overhead:
			return stored.Damaged("it is cut short")
		case size > stored.MaxBlockBytes:
			return stored.Unsupported("a block is past the limit of %d MiB; rewrite the file with smaller blocks", stored.MaxBlockBytes>>20)
		case rows > stored.MaxRows-f.rows:
			return stored.Unsupported("it is past the limit of %d rows; rewrite it as smaller files", stored.MaxRows)
		default:
			f.addBlock(end, overhead+size, rows)
			end += overhead + size
		}
	}
}

func (f *file) addBlock(offset, size, rows int64) {
	if len(f.groups) == 0 || f.groups[len(f.groups)-1].size >= groupBytes {
		f.groups = append(f.groups, blockGroup{Range: stored.Range{First: f.rows}, offset: offset})
	}
	last := &f.groups[len(f.groups)-1]
	last.size, last.Rows, f.rows = last.size+size, last.Rows+rows, f.rows+rows
}

func (f *file) Rows() int64 { return f.rows }

func (f *file) Fields() []*stored.Field { return f.fields }

func (f *file) Segments() (segments []stored.Range) {
	for _, group := range f.groups {
		if group.Rows > 0 {
			segments = append(segments, group.Range)
		}
	}
	return segments
}

// window is the part of a file that was read last.
type window struct {
	source storage.File
	data   []byte
	offset int64
}

// from returns at least size bytes from an offset within the file, or all that there are.
func (w *window) from(ctx context.Context, offset, size int64) ([]byte, error) {
	left := w.source.Size() - offset
	if offset < w.offset || offset+min(size, left) > w.offset+int64(len(w.data)) {
		if size = max(size, localWindowBytes); w.source.Remote() {
			size = max(size, remoteWindowBytes)
		}
		w.data, w.offset = buffer.Resize(w.data, int(min(size, left))), offset
		if err := w.source.ReadAt(ctx, w.data, offset); err != nil {
			return nil, err
		}
	}
	return w.data[offset-w.offset:], nil
}
