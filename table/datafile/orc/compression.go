package orc

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"

	"github.com/feedd/feedd/internal/format/unzstd"
	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/codec"
	"github.com/feedd/feedd/table/datafile/stored"
)

const (
	chunkHeaderBytes  = 3
	defaultChunkBytes = 256 << 10
	// maxChunkBytes is what a chunk's header can state.
	maxChunkBytes = 1 << 23
)

// compression says how a file's streams are cut into chunks. Unlike a Parquet page, a chunk does not state its expanded size.
type compression struct {
	name string
	// expand fills the start of dst, and returns the size. It is nil if the streams are plain bytes, without chunks.
	expand     func(dst, src []byte) (int, error)
	chunkBytes int
}

// codecs are in the order of their numbers in the format.
var codecs = [...]compression{
	{name: "none"},
	{name: "zlib", expand: expandDeflate},
	{name: "snappy", expand: expandSnappy},
	{name: "lzo", expand: codec.ExpandLZO},
	{name: "lz4", expand: func(dst, src []byte) (int, error) { return lz4.UncompressBlock(src, dst) }},
	{name: "zstd", expand: unzstd.Fill},
	{name: "brotli", expand: func(dst, src []byte) (int, error) { return drain(dst, brotli.NewReader(bytes.NewReader(src))) }},
}

var errChunkTooLong = errors.New("it expands to more than the file's chunk size")

func newCompression(codec, chunkBytes int64) (compression, error) {
	switch {
	case codec >= int64(len(codecs)):
		return compression{}, stored.Unsupported("it has the unknown codec number %d; rewrite it with zlib or zstd", codec)
	case codec == 0:
		chunkBytes = 64 << 10 // how much is taken at a time
	case chunkBytes > maxChunkBytes:
		return compression{}, stored.Damaged("it states chunks of %d bytes, more than the format allows", chunkBytes)
	}
	c := codecs[codec]
	c.chunkBytes = cmp.Or(int(chunkBytes), defaultChunkBytes)
	return c, nil
}

func (c compression) chunked() bool { return c.expand != nil }

// parseChunkHeader returns the length of what follows, and whether that was left as it is.
func parseChunkHeader(header []byte) (length int, original bool) {
	word := int(header[0]) | int(header[1])<<8 | int(header[2])<<16
	return word >> 1, word&1 == 1
}

// expandChunk returns a chunk's content. It reuses or recycles dst, which is from package buffer or nil.
func (c compression) expandChunk(dst, chunk []byte, original bool) ([]byte, error) {
	if !original {
		// Most chunks of a wide file are small, so only the scratch space has the full size.
		scratch := buffer.Get(c.chunkBytes)
		defer buffer.Put(scratch)
		n, err := c.expand(scratch, chunk)
		if err != nil {
			return dst[:0], stored.Damaged("a %s chunk cannot be decompressed: %s", c.name, err.Error())
		}
		chunk = scratch[:n]
	}
	dst = buffer.Resize(dst, len(chunk))
	copy(dst, chunk)
	return dst, nil
}

// expandAll returns the content of a footer or an index.
func (c compression) expandAll(raw []byte, limit int) (content []byte, err error) {
	if !c.chunked() {
		return raw, nil
	}
	var chunk []byte
	defer func() { buffer.Put(chunk) }()
	for len(raw) > 0 {
		if len(raw) < chunkHeaderBytes {
			return nil, cutShort()
		}
		length, original := parseChunkHeader(raw)
		if raw = raw[chunkHeaderBytes:]; length > len(raw) {
			return nil, cutShort()
		}
		if chunk, err = c.expandChunk(chunk, raw[:length], original); err != nil {
			return nil, err
		}
		if len(content)+len(chunk) > limit {
			return nil, footerTooLarge()
		}
		content, raw = append(content, chunk...), raw[length:]
	}
	return content, nil
}

func expandSnappy(dst, src []byte) (int, error) {
	if n, err := s2.DecodedLen(src); err != nil || n > len(dst) {
		return 0, cmp.Or(err, errChunkTooLong)
	}
	out, err := s2.Decode(dst, src)
	return len(out), err
}

var inflaters sync.Pool

func expandDeflate(dst, src []byte) (int, error) {
	reader, ok := inflaters.Get().(io.Reader)
	if !ok {
		reader = flate.NewReader(nil)
	}
	defer inflaters.Put(reader)
	if err := reader.(flate.Resetter).Reset(bytes.NewReader(src), nil); err != nil {
		return 0, err
	}
	return drain(dst, reader)
}

// drain reads to the end of a reader. Unlike [io.ReadFull], it tells that end from a stream that is cut short.
func drain(dst []byte, reader io.Reader) (size int, err error) {
	for err == nil && size <= len(dst) {
		room := dst[size:]
		if len(room) == 0 {
			room = make([]byte, 1)
		}
		var n int
		n, err = reader.Read(room)
		size += n
	}
	switch {
	case size > len(dst):
		return 0, errChunkTooLong
	case errors.Is(err, io.EOF):
		return size, nil
	default:
		return 0, err
	}
}
