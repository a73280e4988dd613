package subject

import (
	"crypto/sha256"
	"encoding/hex"
	"unicode"
	"unicode/utf8"

	"github.com/feedd/feedd/change"
)

// Escape turns any text into one token. Letters, digits, '-' and '_' stay, and other bytes become %XX.
func Escape(text string) string { return string(appendEscaped(nil, []byte(text))) }

func appendEscaped(dst, text []byte) []byte {
	switch string(text) {
	case "":
		return append(dst, empty...)
	case Absent:
		return append(dst, "%5F"...)
	}
	const digits = "0123456789ABCDEF"
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if isPlain(r) {
			dst = append(dst, text[:size]...)
		} else {
			for _, b := range text[:size] {
				dst = append(dst, '%', digits[b>>4], digits[b&15])
			}
		}
		text = text[size:]
	}
	return dst
}

// isPlain must never change its answer, so it uses fixed ranges and not Unicode's growing tables.
func isPlain(r rune) bool {
	if r < utf8.RuneSelf {
		return r == '_' || r == '-' || unicode.IsLetter(r) || unicode.IsDigit(r)
	}
	return r >= 0xC0 && r <= 0x52F || // Latin, Greek, Cyrillic
		r >= 0x3041 && r <= 0x30FF || // kana
		r >= 0x4E00 && r <= 0x9FFF || // Han
		r >= 0xAC00 && r <= 0xD7A3 // Hangul
}

// unescape is the inverse of [Escape].
func unescape(token string) (string, error) {
	var text []byte
	for i := 0; i < len(token) && token != empty; i++ {
		if token[i] != '%' {
			text = append(text, token[i])
			continue
		}
		decoded, _ := hex.DecodeString(token[i+1 : min(i+3, len(token))]) // The comparison below catches bad digits.
		text = append(text, decoded...)
		i += 2
	}
	if Escape(string(text)) != token {
		return "", change.Errorf(change.InvalidArgument, "%q is not a subject token that feedd writes", token)
	}
	return string(text), nil
}

// AppendRoute adds the token for a routing value: its escaped text, or "%%" and a hash if that passes 128 bytes.
func AppendRoute(dst, value []byte) []byte {
	if out := appendEscaped(dst, value); len(out)-len(dst) <= maxRouteToken {
		return out
	}
	sum := sha256.Sum256(value)
	return hex.AppendEncode(append(dst, "%%"...), sum[:16])
}
