package filter

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/feedd/feedd/change"
)

const maxPatternLength = 1000

// bindLike makes a set of a pattern such as 'abc%'. Any other needs a regular expression too.
func (t *test) bindLike(column change.Column, n *node, want bool) error {
	text := n.values[0]
	switch {
	case t.family != texts:
		return errorAt(n.column.position, "column %q has the type %s, and LIKE takes only strings", column.FullName(), column.Type)
	case utf8.RuneCountInString(text.text) > maxPatternLength:
		return errorAt(text.position, "the pattern is longer than the limit of %d characters", maxPatternLength)
	}
	prefix, rest := splitPattern([]rune(text.text), n.escape)
	switch {
	case n.op == opLike && rest == "":
		t.values = union(span{prefix, prefix + "\x00"})
	case n.op == opLike && rest == ".*":
		t.values = union(withPrefix(prefix))
	default:
		flags := "(?s)"
		if n.op == opILike {
			flags = "(?is)"
		}
		pattern, err := regexp.Compile(flags + "^" + regexp.QuoteMeta(prefix) + rest + "$")
		if err != nil {
			return errorAt(text.position, "the pattern cannot be used: %w", err)
		}
		t.pattern, t.unlike, t.values = pattern, !want, set{fromStart: true}
		if want && n.op == opLike {
			t.values = union(withPrefix(prefix))
		}
		return nil
	}
	if !want {
		t.values = t.values.complement()
	}
	return nil
}

// splitPattern returns the text before the first wildcard, and the rest as a regular expression.
func splitPattern(pattern []rune, escape rune) (prefix, rest string) {
	if escape == 0 {
		escape = '\\'
	}
	var plain, expression strings.Builder
	for i := 0; i < len(pattern); i++ {
		escaped := pattern[i] == escape && i+1 < len(pattern) && strings.ContainsRune("%_"+string(escape), pattern[i+1])
		if escaped {
			i++
		}
		switch r := pattern[i]; {
		case r == '%' && !escaped:
			if !strings.HasSuffix(expression.String(), ".*") {
				expression.WriteString(".*")
			}
		case r == '_' && !escaped:
			expression.WriteString(".")
		case expression.Len() == 0:
			plain.WriteRune(r)
		default:
			expression.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	return plain.String(), expression.String()
}
