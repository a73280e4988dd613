package orc

import (
	"cmp"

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
	{name: "zlib", expand: codec.ExpandDeflate},
	{name: "snappy", expand: codec.ExpandSnappy},
	{name: "lzo", expand: codec.ExpandLZO},
	{name: "lz4", expand: codec.ExpandLZ4},
	{name: "zstd", expand: unzstd.Fill},
	{name: "brotli", expand: codec.ExpandBrotli},
}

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
