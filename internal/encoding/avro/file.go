package avro

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"io"
	"slices"
	"sync"

	hamba "github.com/hamba/avro/v2"
	"github.com/klauspost/compress/flate"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/internal/parallel"
)

const (
	blockBytes = 256 << 10
	// fullBlocks is how many wait to be compressed together.
	fullBlocks = parallel.MaxShares
)

// File writes a container file of one schema, compressed with deflate, which every reader has.
// Its blocks depend on the rows and the flushes, and not on how the rows came batched.
// The library's container writer orders the header at random, and compresses on one core.
type File struct {
	out     *hamba.Writer
	records members
	marker  []byte
	shares  parallel.Shares
	// sizes has the bytes of each record of a batch.
	sizes []int
	// The blocks before open are full.
	blocks [fullBlocks]block
	open   int
}

type block struct {
	records []byte
	count   int64
	packed  bytes.Buffer
}

// compressors are too large for each block, or each of many small files, to have its own.
var compressors = sync.Pool{New: func() any {
	compressor, _ := flate.NewWriter(nil, flate.BestSpeed) // only a bad level fails
	return compressor
}}

func (b *block) compress() error {
	compressor := compressors.Get().(*flate.Writer)
	defer compressors.Put(compressor)
	b.packed.Reset()
	compressor.Reset(&b.packed)
	_, err := compressor.Write(b.records)
	return cmp.Or(err, compressor.Close())
}

// NewFile writes the header.
func NewFile(out io.Writer, schema *change.Schema) (*File, error) {
	text, avroErr := schemaText(schema, false)
	iceberg, icebergErr := json.Marshal(schema)
	if err := cmp.Or(avroErr, icebergErr); err != nil {
		return nil, change.Errorf(change.Damaged, "the schema cannot be written as JSON: %w", err)
	}
	digest := sha256.Sum256(text)
	f := &File{out: hamba.NewWriter(out, 1024), records: membersOf(schema.Fields), marker: digest[:16]}
	_, _ = f.out.Write([]byte("Obj\x01")) // it only buffers
	metadata := [][2]string{{"avro.schema", string(text)}, {"avro.codec", "deflate"}, {"feedd.schema", string(iceberg)}}
	f.out.WriteLong(int64(len(metadata)))
	for _, entry := range metadata {
		f.out.WriteString(entry[0])
		f.out.WriteString(entry[1])
	}
	f.out.WriteLong(0)
	return f, f.mark()
}

// mark ends the header or a block, and passes it on.
func (f *File) mark() error {
	_, _ = f.out.Write(f.marker)
	return f.out.Flush()
}

// Write adds a record for each row.
func (f *File) Write(step *change.Step, batch change.Batch) error {
	f.sizes = slices.Grow(f.sizes[:0], batch.Len())[:batch.Len()]
	pieces, failure := f.shares.Encode(0, batch.Len(), func(_ int, dst []byte, from, to int) (_ []byte, err error) {
		for row := from; row < to && err == nil; row++ {
			start := len(dst)
			dst, err = f.records.appendChange(dst, step, batch, row)
			f.sizes[row] = len(dst) - start
		}
		return dst, err
	})
	sizes := f.sizes
	for _, records := range pieces {
		for len(records) > 0 {
			b, size := &f.blocks[f.open], 0
			for ; size < len(records) && len(b.records)+size < blockBytes; b.count++ {
				size, sizes = size+sizes[0], sizes[1:]
			}
			if b.records, records = append(b.records, records[:size]...), records[size:]; len(b.records) < blockBytes {
				continue
			}
			if f.open++; f.open == fullBlocks {
				if err := f.Flush(); err != nil {
					return err
				}
			}
		}
	}
	return failure
}

// Flush ends the open block, and writes all that wait.
func (f *File) Flush() error {
	if f.open < fullBlocks && f.blocks[f.open].count > 0 {
		f.open++
	}
	blocks := f.blocks[:f.open]
	f.open = 0
	err := parallel.Each(len(blocks), func(i int) error { return blocks[i].compress() })
	for i := range blocks {
		b := &blocks[i]
		if err == nil {
			f.out.WriteLong(b.count)
			f.out.WriteBytes(b.packed.Bytes())
			err = f.mark()
		}
		b.records, b.count = b.records[:0], 0
	}
	return err
}

// Close ends the last block, and leaves the output open.
func (f *File) Close() error { return f.Flush() }
