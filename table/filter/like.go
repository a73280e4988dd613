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
	prefix, rest, pieces := splitPattern([]rune(text.text), n.escape)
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
		expression, err := regexp.Compile(flags + "^" + regexp.QuoteMeta(prefix) + rest + "$")
		if err != nil {
			return errorAt(text.position, "the pattern cannot be used: %w", err)
		}
		t.pattern, t.unlike, t.values = newPattern(expression, pieces, n.op == opILike), !want, set{fromStart: true}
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
// If the only wildcard is %, it also returns the pieces of text around them.
func splitPattern(pattern []rune, escape rune) (prefix, rest string, pieces []string) {
	if escape == 0 {
		escape = '\\'
	}
	var plain, expression strings.Builder
	pieces, onlyPercent := []string{""}, true
	for i := 0; i < len(pattern); i++ {
		escaped := pattern[i] == escape && i+1 < len(pattern) && strings.ContainsRune("%_"+string(escape), pattern[i+1])
		if escaped {
			i++
		}
		switch r := pattern[i]; {
		case r == '%' && !escaped:
			if pieces = append(pieces, ""); !strings.HasSuffix(expression.String(), ".*") {
				expression.WriteString(".*")
			}
		case r == '_' && !escaped:
			expression.WriteString(".")
			onlyPercent = false
		default:
			if pieces[len(pieces)-1] += string(r); expression.Len() == 0 {
				plain.WriteRune(r)
			} else {
				expression.WriteString(regexp.QuoteMeta(string(r)))
			}
		}
	}
	if !onlyPercent {
		pieces = nil
	}
	return plain.String(), expression.String(), pieces
}

// pattern matches by searching for its pieces where it can, which is some twenty times faster than its expression.
type pattern struct {
	expression *regexp.Regexp
	// pieces may be nil. They are lower-case ASCII if case is ignored.
	pieces     []string
	ignoreCase bool
}

func newPattern(expression *regexp.Regexp, pieces []string, ignoreCase bool) *pattern {
	p := &pattern{expression: expression, ignoreCase: ignoreCase}
	// To an expression, each byte that is not UTF-8 is the replacement character.
	if all := strings.Join(pieces, ""); strings.ContainsRune(all, utf8.RuneError) || ignoreCase && !isASCII(all) {
		return p
	}
	for _, piece := range pieces {
		if ignoreCase {
			piece = strings.ToLower(piece)
		}
		p.pieces = append(p.pieces, piece)
	}
	return p
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func (p *pattern) matches(value string) bool {
	if p.pieces == nil || p.ignoreCase && !isASCII(value) {
		return p.expression.MatchString(value)
	}
	if p.ignoreCase {
		value = strings.ToLower(value)
	}
	value, found := strings.CutPrefix(value, p.pieces[0])
	last := len(p.pieces) - 1
	if last == 0 {
		return found && value == ""
	}
	for i := 1; i < last && found; i++ {
		_, value, found = strings.Cut(value, p.pieces[i])
	}
	return found && strings.HasSuffix(value, p.pieces[last])
}
