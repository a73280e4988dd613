package codec

import (
	"bytes"
	"encoding/binary"

	"github.com/pierrec/lz4/v4"
)

func expandHadoopLZ4(dst, src []byte) (int, error) {
	const frameMagic = "\x04\x22\x4d\x18"
	switch {
	case expandHadoopBlocks(dst, src, ExpandLZ4):
		return len(dst), nil
	case bytes.HasPrefix(src, []byte(frameMagic)):
		return drain(dst, lz4.NewReader(bytes.NewReader(src)))
	default:
		return ExpandLZ4(dst, src)
	}
}

func expandHadoopLZO(dst, src []byte) (int, error) {
	if !expandHadoopBlocks(dst, src, ExpandLZO) {
		return 0, errLZO
	}
	return len(dst), nil
}

// expandHadoopBlocks reads blocks that each state their size, and then hold chunks that each state their compressed size.
func expandHadoopBlocks(dst, src []byte, expand func(dst, src []byte) (int, error)) bool {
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
			n, err := expand(dst[:left], src[:size])
			if err != nil {
				return false
			}
			dst, src, left = dst[n:], src[size:], left-n
		}
	}
	return len(dst) == 0
}
