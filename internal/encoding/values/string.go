package values

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"unicode/utf8"
)

// AppendString writes a JSON string. Each byte that is not UTF-8 becomes U+FFFD.
// Control characters and Unicode's line separators are escaped, so that no reader splits the line there.
func AppendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	copied := 0
	for i := PlainBytes(s, '\\', '\\'); i < len(s); i += PlainBytes(s[i:], '\\', '\\') {
		r, size := utf8.DecodeRuneInString(s[i:])
		if r < 0xa0 || r == '\u2028' || r == '\u2029' || size == 1 {
			dst = appendEscape(append(dst, s[copied:i]...), r)
			copied = i + size
		}
		i += size
	}
	return append(append(dst, s[copied:]...), '"')
}

// PlainBytes counts the bytes at the start of s that are printable ASCII, and neither a quote nor one of two other characters.
func PlainBytes(s string, a, b byte) int {
	for n := 0; ; n += 8 {
		var word uint64
		// Past the end come zeros, which are not plain.
		switch left := uint(len(s) - n); {
		case left >= 8:
			word = binary.LittleEndian.Uint64([]byte(s[n : n+8]))
		case len(s) >= 8:
			word = binary.LittleEndian.Uint64([]byte(s[len(s)-8:])) >> (64 - 8*left)
		case left >= 4:
			word = uint64(binary.LittleEndian.Uint32([]byte(s[:4]))) | uint64(binary.LittleEndian.Uint32([]byte(s[left-4:][:4])))<<(8*left-32)
		case left > 0:
			word = uint64(s[0]) | uint64(s[left/2])<<(left/2*8) | uint64(s[left-1])<<(8*left-8)
		}
		// Each term sets the top bit of the first byte of its kind, and of no plain one before it.
		others := (word - ' '*eachByte) | (word + eachByte) | ((word ^ '"'*eachByte) - eachByte) |
			((word ^ uint64(a)*eachByte) - eachByte) | ((word ^ uint64(b)*eachByte) - eachByte)
		if others &= 0x80 * eachByte; others != 0 {
			return n + bits.TrailingZeros64(others)/8
		}
	}
}

func appendEscape(dst []byte, r rune) []byte {
	const digits = "0123456789abcdef"
	switch r {
	case '"', '\\':
		return append(dst, '\\', byte(r))
	case '\n':
		return append(dst, `\n`...)
	case '\r':
		return append(dst, `\r`...)
	case '\t':
		return append(dst, `\t`...)
	default:
		return append(dst, '\\', 'u', digits[r>>12&15], digits[r>>8&15], digits[r>>4&15], digits[r&15])
	}
}

// AppendValid writes s with U+FFFD for each byte that is not UTF-8.
func AppendValid(dst []byte, s string) []byte {
	if utf8.ValidString(s) {
		return append(dst, s...)
	}
	for _, r := range s {
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

// appendUUID writes 16 bytes in the usual five groups.
func appendUUID(dst, id []byte) []byte {
	start := 0
	for _, end := range [...]int{4, 6, 8, 10} {
		dst = append(hex.AppendEncode(dst, id[start:end]), '-')
		start = end
	}
	return hex.AppendEncode(dst, id[start:])
}
