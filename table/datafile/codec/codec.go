// Package codec decompresses blocks whose size is stated in advance.
//
// The stated size is believed only as far as the compressed bytes could produce it, and must turn out exact.
package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"

	"github.com/feedd/feedd/internal/format/unzstd"
	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// Codec is a way to compress.
type Codec struct {
	name string
	// ratio is the most that a byte can expand to.
	ratio int
	// fill decompresses into dst, which has room past its end, and returns the size.
	fill func(dst, src []byte) (int, error)
}

// Slack is how many bytes of capacity, with unspecified content, follow a decompressed block.
// They let decoders copy in whole words.
const Slack = 64

// The codecs.
var (
	Snappy = &Codec{"snappy", 32, fillSnappy}
	Gzip   = &Codec{"gzip", 1032, fillGzip}
	Zstd   = &Codec{"zstd", 1 << 15, unzstd.Fill}
	Brotli = &Codec{"brotli", 1 << 22, fillBrotli}
	LZ4    = &Codec{"lz4", 255, fillLZ4}
	// HadoopLZ4 is LZ4 in Hadoop's framing, or without it, as some writers meant by the same name.
	HadoopLZ4 = &Codec{"lz4", 255, fillHadoopLZ4}
	HadoopLZO = &Codec{"lzo", 256, fillHadoopLZO}
)

var errTooLong = errors.New("it is longer than it states")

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
	n, err := c.fill(dst, src)
	if err == nil && n != size {
		err = fmt.Errorf("it holds %d bytes and states %d", n, size)
	}
	if err != nil {
		return dst, stored.Damaged("a %s block cannot be decompressed: %s", c.name, err.Error())
	}
	return dst, nil
}

func fillSnappy(dst, src []byte) (int, error) {
	if n, err := s2.DecodedLen(src); err != nil || n != len(dst) {
		return n, err
	}
	out, err := s2.Decode(dst, src)
	return len(out), err
}

var gzipReaders sync.Pool

func fillGzip(dst, src []byte) (int, error) {
	reader, ok := gzipReaders.Get().(*gzip.Reader)
	if !ok {
		reader = new(gzip.Reader)
	}
	defer gzipReaders.Put(reader)
	if err := reader.Reset(bytes.NewReader(src)); err != nil {
		return 0, err
	}
	return fillFrom(dst, reader)
}

func fillBrotli(dst, src []byte) (int, error) {
	return fillFrom(dst, brotli.NewReader(bytes.NewReader(src)))
}

// fillFrom reads on to the end of the stream, where its checksum is.
func fillFrom(dst []byte, reader io.Reader) (int, error) {
	n, err := io.ReadFull(reader, dst)
	if err != nil {
		return n, err
	}
	switch _, err = io.ReadFull(reader, dst[n:n+1]); {
	case err == nil:
		return n, errTooLong
	case errors.Is(err, io.EOF):
		return n, nil
	default:
		return n, err
	}
}

func fillLZ4(dst, src []byte) (int, error) { return lz4.UncompressBlock(src, dst) }

func fillHadoopLZ4(dst, src []byte) (int, error) {
	const frameMagic = "\x04\x22\x4d\x18"
	switch {
	case fillHadoopBlocks(dst, src, fillLZ4):
		return len(dst), nil
	case bytes.HasPrefix(src, []byte(frameMagic)):
		return fillFrom(dst, lz4.NewReader(bytes.NewReader(src)))
	default:
		return fillLZ4(dst, src)
	}
}

func fillHadoopLZO(dst, src []byte) (int, error) {
	if !fillHadoopBlocks(dst, src, ExpandLZO) {
		return 0, errLZO
	}
	return len(dst), nil
}

// fillHadoopBlocks reads blocks that each state their size, and then hold chunks that each state their compressed size.
func fillHadoopBlocks(dst, src []byte, fill func(dst, src []byte) (int, error)) bool {
	next := func(limit int) (int, bool) {
		if len(src) < 4 {
			return 0, false
		}
		n := int(binary.BigEndian.Uint32(src))
		src = src[4:]
		return n, n <= limit
	}
	for len(src) > 0 {
		left, ok := next(len(dst))
		if !ok {
			return false
		}
		for left > 0 {
			size, ok := next(len(src) - 4)
			if !ok {
				return false
			}
			n, err := fill(dst[:left], src[:size])
			if err != nil {
				return false
			}
			dst, src, left = dst[n:], src[size:], left-n
		}
	}
	return len(dst) == 0
}
