package avrofile

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/unzstd"
)

// A three-byte Snappy copy yields at most 64 bytes.
const maxSnappyRatio = 22

// An inflater costs more to set up than a small block costs to decode.
var inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}

// Decompress returns a block's records. It overwrites buffer, which may be nil, if that has room,
// and never returns part of the block itself. More than limit bytes is [change.Unsupported].
func Decompress(codec string, block, buffer []byte, limit int) ([]byte, error) {
	switch codec {
	case "", "null":
		if len(block) > limit {
			return nil, tooLarge(limit)
		}
		return append(buffer[:0], block...), nil
	case "deflate":
		inflater := inflaters.Get().(io.Reader)
		defer inflaters.Put(inflater)
		if err := inflater.(flate.Resetter).Reset(bytes.NewReader(block), nil); err != nil {
			return nil, err
		}
		return drain(inflater, buffer, limit)
	case "zstandard", "zstd":
		return expandZstd(block, buffer, limit)
	case "snappy":
		return unsnappy(block, buffer, limit)
	case "bzip2":
		return drain(bzip2.NewReader(bytes.NewReader(block)), buffer, limit)
	default:
		return nil, change.Errorf(change.Unsupported, "its codec %q is none of deflate, zstandard, snappy and bzip2", codec)
	}
}

func tooLarge(limit int) error {
	return change.Errorf(change.Unsupported, "its records take more than the limit of %d bytes", limit)
}

func drain(from io.Reader, buffer []byte, limit int) ([]byte, error) {
	for out := buffer[:0]; ; {
		if len(out) == cap(out) {
			out = slices.Grow(out, min(max(len(out), 4096), limit-len(out)+1))
		}
		n, err := from.Read(out[len(out):cap(out)])
		out = out[:len(out)+n]
		switch {
		case len(out) > limit:
			return nil, tooLarge(limit)
		case err == io.EOF:
			return out, nil
		case err != nil:
			return nil, fmt.Errorf("a block does not decompress: %w", err)
		}
	}
}

func expandZstd(block, buffer []byte, limit int) ([]byte, error) {
	out, err := unzstd.Expand(buffer, block, limit)
	switch {
	case errors.Is(err, unzstd.ErrNoRoom):
		return nil, tooLarge(limit)
	case err != nil:
		return nil, fmt.Errorf("a block does not decompress: %w", err)
	}
	return out, nil
}

func unsnappy(block, buffer []byte, limit int) ([]byte, error) {
	if len(block) < crc32.Size {
		return nil, ErrShort
	}
	body, checksum := block[:len(block)-crc32.Size], block[len(block)-crc32.Size:]
	size, err := snappy.DecodedLen(body)
	switch {
	case err != nil || size > maxSnappyRatio*len(body):
		return nil, errors.New("a Snappy block states an impossible length")
	case size > limit:
		return nil, tooLarge(limit)
	}
	out, err := snappy.Decode(buffer[:cap(buffer)], body)
	if err != nil {
		return nil, fmt.Errorf("a block does not decompress: %w", err)
	}
	if crc32.ChecksumIEEE(out) != binary.BigEndian.Uint32(checksum) {
		return nil, errors.New("a block fails its checksum")
	}
	return out, nil
}
