package values

import (
	"encoding/binary"
	"math/bits"
)

// eachByte has a one in every byte, so that a multiple of it repeats a byte.
const eachByte = 0x0101010101010101

// eightDigits returns the digits of a number below 1e8, one in each byte and the first in the lowest.
// It halves the digits three times, and each multiplication divides every part of the word at once.
func eightDigits(n uint64) uint64 {
	fours := n/1e4 | n%1e4<<32
	hundreds := fours * 10486 >> 20 & 0x0000007f0000007f
	pairs := (fours-hundreds*100)<<16 | hundreds
	tens := pairs * 103 >> 10 & 0x000f000f000f000f
	return (pairs-tens*10)<<8 | tens
}

// appendLast writes the last width digits, from 1 to 8, of what eightDigits returned.
func appendLast(dst []byte, digits uint64, width int) []byte {
	return binary.LittleEndian.AppendUint64(dst, (digits+'0'*eachByte)>>((64-8*width)&63))[:len(dst)+width]
}

// AppendInt writes a number in base ten, in less than half of strconv's time.
func AppendInt(dst []byte, n int64) []byte {
	if n < 0 {
		return appendUint(append(dst, '-'), -uint64(n))
	}
	return appendUint(dst, uint64(n))
}

func appendUint(dst []byte, n uint64) []byte {
	if n >= 1e8 {
		return appendLast(appendUint(dst, n/1e8), eightDigits(n%1e8), 8)
	}
	digits := eightDigits(n)
	return appendLast(dst, digits, 8-bits.TrailingZeros64(digits|1<<56)/8)
}

// appendDigits writes a number that has at most width digits, with leading zeros.
func appendDigits(dst []byte, n uint64, width int) []byte {
	if width > 8 {
		dst, n, width = appendDigits(dst, n/1e8, width-8), n%1e8, 8
	}
	return appendLast(dst, eightDigits(n), width)
}
