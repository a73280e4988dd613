package stored

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Decimal reads a big-endian two's complement number of any length. It reports false if that needs more than 128 bits.
func Decimal(b []byte) (decimal128.Num, bool) {
	if len(b) == 0 {
		return decimal128.Num{}, true
	}
	sign := int64(int8(b[0])) >> 63
	for ; len(b) > 16; b = b[1:] {
		if b[0] != byte(sign) || int64(int8(b[1]))>>63 != sign {
			return decimal128.Num{}, false
		}
	}
	if len(b) <= 8 {
		return decimal128.New(sign, uint64(shiftIn(sign, b))), true
	}
	return decimal128.New(shiftIn(sign, b[:len(b)-8]), binary.BigEndian.Uint64(b[len(b)-8:])), true
}

func shiftIn(n int64, b []byte) int64 {
	for _, digit := range b {
		n = n<<8 | int64(digit)
	}
	return n
}
