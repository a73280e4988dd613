package avro

import (
	"context"
	"errors"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/avrofile"
	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// errStopped says that the caller wants no more batches.
var errStopped = errors.New("stopped")

// scan reads the selected rows, forwards.
type scan struct {
	*file
	yield func(stored.Batch, error) bool
	// root is the record of a row.
	root                  *column
	batchRows, batchBytes int

	// unread holds the groups not yet loaded, and blocks what is left of the last, which is in held.
	unread       []blockGroup
	held, blocks []byte
	// records is the current block, which ends before the row blockEnd. The decoder is at row.
	records       []byte
	decoder       *avrofile.Decoder
	row, blockEnd int64
}

func (f *file) Read(ctx context.Context, request stored.Request) iter.Seq2[stored.Batch, error] {
	return func(yield func(stored.Batch, error) bool) {
		s := &scan{file: f, yield: yield, batchRows: request.BatchRows, unread: f.groups}
		row := &stored.Field{Type: change.Type{Kind: change.Struct}, Handle: origin{schema: f.schema}}
		s.root = newColumn(stored.Column{Field: row, Children: request.Columns}, request.Allocator, &s.batchBytes)
		defer func() {
			s.root.release()
			buffer.Put(s.held)
		}()
		if err := s.run(ctx, request.Rows); err != nil && !errors.Is(err, errStopped) {
			yield(stored.Batch{}, err)
		}
	}
}

func (s *scan) run(ctx context.Context, rows stored.Selection) error {
	for run := range rows.Runs() {
		for row := run.First; row < run.End(); row++ {
			if err := s.readRow(ctx, row); err != nil {
				return err
			}
			if s.root.children[0].length == s.batchRows || s.batchBytes >= stored.BatchBytes {
				if err := s.emit(); err != nil {
					return err
				}
			}
		}
	}
	return s.emit()
}

func (s *scan) readRow(ctx context.Context, row int64) error {
	if row >= s.blockEnd {
		if err := s.loadBlock(ctx, row); err != nil {
			return err
		}
	}
	for ; s.row < row && s.decoder.Err() == nil; s.row++ {
		s.decoder.Skip(s.schema)
	}
	s.root.readFields(s.decoder)
	if s.row++; s.row == s.blockEnd && s.decoder.Len() > 0 {
		return stored.Damaged("a block has bytes after its last row")
	}
	return s.decoder.Err()
}

// loadBlock decompresses the block that holds a row, which is past the current one.
func (s *scan) loadBlock(ctx context.Context, row int64) (err error) {
	if err := s.loadGroup(ctx, row); err != nil {
		return err
	}
	var block avrofile.Block
	for row >= s.blockEnd {
		if block, s.blocks, err = s.header.NextBlock(s.blocks); err != nil {
			return err
		}
		s.row, s.blockEnd = s.blockEnd, s.blockEnd+block.Count
	}
	s.records, err = avrofile.Decompress(s.header.Codec, block.Data, s.records, stored.MaxBlockBytes)
	s.decoder = avrofile.NewDecoder(s.records)
	return err
}

// loadGroup reads the group that holds a row, unless that is the current one.
func (s *scan) loadGroup(ctx context.Context, row int64) error {
	if len(s.unread) == 0 || row < s.unread[0].First {
		return ctx.Err()
	}
	for row >= s.unread[0].End() {
		s.unread = s.unread[1:]
	}
	next := s.unread[0]
	s.held = buffer.Resize(s.held, int(next.size))
	s.unread, s.blocks, s.blockEnd = s.unread[1:], s.held, next.First
	return s.source.ReadAt(ctx, s.held, next.offset)
}

func (s *scan) emit() error {
	batch := stored.Batch{Rows: s.root.children[0].length, Columns: make([]arrow.ArrayData, len(s.root.children))}
	if batch.Rows == 0 {
		return nil
	}
	defer batch.Release()
	for i, child := range s.root.children {
		batch.Columns[i] = child.finish()
	}
	if s.batchBytes = 0; !s.yield(batch, nil) {
		return errStopped
	}
	return nil
}
