package filter

import (
	"regexp"
	"testing"

	"pgregory.net/rapid"
)

func TestPiecesMatchAsTheExpressionDoes(t *testing.T) {
	text := func(t *rapid.T, label string, alphabet ...string) (joined string) {
		for _, part := range rapid.SliceOfN(rapid.SampledFrom(alphabet), 0, 5).Draw(t, label) {
			joined += part
		}
		return joined
	}
	rapid.Check(t, func(t *rapid.T) {
		prefix, rest, pieces := splitPattern([]rune(text(t, "pattern", "%", "%", "%", "k", "k", "K", "é", "_", `\%`, "\ufffd", ".", "*")), 0)
		for flags, ignoreCase := range map[string]bool{"(?s)": false, "(?is)": true} {
			expression := regexp.MustCompile(flags + "^" + regexp.QuoteMeta(prefix) + rest + "$")
			p := newPattern(expression, pieces, ignoreCase)
			for range 30 {
				// U+212A is a capital K too.
				if value := text(t, "value", "k", "k", "K", "\u212a", "é", "É", "%", "\xc3", ".", "*", "\n"); p.matches(value) != expression.MatchString(value) {
					t.Fatalf("%q and %s disagree on %q", pieces, expression, value)
				}
			}
		}
	})
}
