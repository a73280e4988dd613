// Package unzstd decompresses Zstandard blocks for every file format, with one decoder for the process.
package unzstd

import (
	"errors"
	"runtime"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// ErrNoRoom says that a block holds more than the caller made room for.
var ErrNoRoom = errors.New("it is longer than there is room for")

// The decoder owns a channel, so it is made at start-up. One that was made on first use,
// inside a testing/synctest bubble, would end the process at its next use outside.
var decoder, errDecoder = zstd.NewReader(nil,
	zstd.WithDecoderConcurrency(2*runtime.GOMAXPROCS(0)), zstd.WithDecodeAllCapLimit(true))

// Fill decompresses src into dst and returns the size. It is faster if dst has spare capacity, which it may overwrite.
func Fill(dst, src []byte) (int, error) {
	if errDecoder != nil {
		return 0, errDecoder
	}
	out, err := decoder.DecodeAll(src, dst[:0])
	switch {
	case len(out) > len(dst) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return 0, ErrNoRoom
	case err != nil:
		return 0, err
	case len(out) > 0 && &out[0] != &dst[0]:
		copy(dst, out)
	}
	return len(out), nil
}

// Expand decompresses a block of unknown size, up to a limit. It overwrites buffer, which may be nil, if that has room.
func Expand(buffer, src []byte, limit int) ([]byte, error) {
	if errDecoder != nil {
		return nil, errDecoder
	}
	// Four bytes yield at most 128 KiB, so a block that asks for more room than that misstates its size.
	const mostRatio = 1 << 15
	// The decoder may report a lack of room as damage, in a step that starts less than lastStep from the end.
	const growth, lastStep = 4, 129 << 10
	for room := growth * (len(src) + 1); ; room = growth * cap(buffer) {
		buffer = slices.Grow(buffer[:0], min(room, limit+2*lastStep))
		out, err := decoder.DecodeAll(src, buffer)
		switch short := errors.Is(err, zstd.ErrDecoderSizeExceeded) || len(out)+lastStep > cap(buffer); {
		case len(out) > limit:
			return nil, ErrNoRoom
		case err == nil || !short:
			return out, err
		case cap(buffer)/mostRatio > len(src)+lastStep/mostRatio:
			return nil, err
		case cap(buffer) >= limit+2*lastStep:
			return nil, ErrNoRoom
		}
	}
}
