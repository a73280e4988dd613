package codec

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"

	"github.com/klauspost/compress/flate"
)

// Each function here decompresses src into the start of dst, and returns the size. It fails if dst is too short.

var errTooLong = errors.New("it expands to more than the file states")

// A reader costs more to set up than a small block costs to decode.
var gzipReaders, inflaters sync.Pool

// ExpandSnappy decodes a bare Snappy block.
func ExpandSnappy(dst, src []byte) (int, error) {
	if n, err := s2.DecodedLen(src); err != nil || n > len(dst) {
		return 0, cmp.Or(err, errTooLong)
	}
	out, err := s2.Decode(dst, src)
	return len(out), err
}

// ExpandLZ4 decodes a bare LZ4 block.
func ExpandLZ4(dst, src []byte) (int, error) { return lz4.UncompressBlock(src, dst) }

// ExpandBrotli decodes a Brotli stream.
func ExpandBrotli(dst, src []byte) (int, error) {
	return drain(dst, brotli.NewReader(bytes.NewReader(src)))
}

// ExpandDeflate decodes a deflate stream that has no header.
func ExpandDeflate(dst, src []byte) (int, error) {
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

func expandGzip(dst, src []byte) (int, error) {
	reader, ok := gzipReaders.Get().(*gzip.Reader)
	if !ok {
		reader = new(gzip.Reader)
	}
	defer gzipReaders.Put(reader)
	if err := reader.Reset(bytes.NewReader(src)); err != nil {
		return 0, err
	}
	return drain(dst, reader)
}

// drain reads to the end of a stream, where its checksum is. Unlike [io.ReadFull], it tells that end from one that is cut short.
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
		return 0, errTooLong
	case errors.Is(err, io.EOF):
		return size, nil
	default:
		return 0, err
	}
}
