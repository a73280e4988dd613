// Package codec decompresses the blocks of Parquet and ORC files.
//
// A size that is stated in advance is believed only as far as the compressed bytes could produce it, and must turn out exact.
package codec

import (
	"fmt"

	"github.com/feedd/feedd/internal/format/unzstd"
	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// Codec is a way to compress.
type Codec struct {
	name string
	// ratio is the most that a byte can expand to.
	ratio int
	// expand decompresses into dst, and returns the size.
	expand func(dst, src []byte) (int, error)
}

// Slack is how many bytes of capacity, with unspecified content, follow a decompressed block.
// They let decoders copy in whole words.
const Slack = 64

// The codecs.
var (
	Snappy = &Codec{"snappy", 32, ExpandSnappy}
	Gzip   = &Codec{"gzip", 1032, expandGzip}
	Zstd   = &Codec{"zstd", 1 << 15, unzstd.Fill}
	Brotli = &Codec{"brotli", 1 << 22, ExpandBrotli}
	LZ4    = &Codec{"lz4", 255, ExpandLZ4}
	// HadoopLZ4 is LZ4 in Hadoop's framing, or without it, as some writers meant by the same name.
	HadoopLZ4 = &Codec{"lz4", 255, expandHadoopLZ4}
	HadoopLZO = &Codec{"lzo", 256, expandHadoopLZO}
)

// Decompress returns the size bytes that src holds. It reuses or recycles dst, which is from package buffer or nil.
func (c *Codec) Decompress(dst, src []byte, size int) ([]byte, error) {
	switch {
	case size < 0 || size/c.ratio > len(src):
		return dst, stored.Damaged("a %s block of %d bytes cannot hold the %d that it states", c.name, len(src), size)
	case size > stored.MaxBlockBytes:
		return dst, stored.Unsupported("a block of %d MiB is past the limit of %d MiB; rewrite the file with smaller pages",
			size>>20, stored.MaxBlockBytes>>20)
	}
	dst = buffer.Resize(dst, size+Slack)[:size]
	if size == 0 {
		return dst, nil
	}
	n, err := c.expand(dst, src)
	if err == nil && n != size {
		err = fmt.Errorf("it holds %d bytes and states %d", n, size)
	}
	if err != nil {
		return dst, stored.Damaged("a %s block cannot be decompressed: %s", c.name, err.Error())
	}
	return dst, nil
}
