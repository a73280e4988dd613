package terminal

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"
)

// style is the parameter of an ANSI colour sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
	bright style = "1;33"
)

// visible spells out whatever a terminal would obey or hide: control characters,
// direction marks and other invisible formatting, and bytes that are not UTF-8.
func visible(text string) string {
	var out strings.Builder
	for i, r := range text {
		switch {
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\r':
			out.WriteString(`\r`)
		case r == '\t':
			out.WriteString(`\t`)
		case r < ' ' || r == 0x7f || r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD"):
			fmt.Fprintf(&out, `\x%02x`, text[i])
		case r < utf8.RuneSelf || isJoiner(r) || !unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp):
			out.WriteRune(r)
		case r > 0xffff:
			fmt.Fprintf(&out, `\U%08x`, r)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}

// isJoiner knows the two formatting characters that emoji and ordinary Persian or Indic text need.
func isJoiner(r rune) bool { return r == '\u200c' || r == '\u200d' }

// ruler measures text in columns. It ignores the locale, so that output is the same everywhere.
func ruler() *runewidth.Condition { return &runewidth.Condition{StrictEmojiNeutral: true} }

func widthOf(text string) int {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return ruler().StringWidth(text)
		}
	}
	return len(text)
}

func clip(text string, width int) string {
	if widthOf(text) <= width {
		return text
	}
	return ruler().Truncate(text, width, "…")
}

// count spells a number with its noun, as in "1 insert" and "12,000 inserts".
func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}
