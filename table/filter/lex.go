package filter

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/feedd/feedd/change"
)

type tokenKind int

const (
	endToken tokenKind = iota
	wordToken
	quotedNameToken
	stringToken
	// numberToken is anything that starts like a number, so that a date needs no quotes.
	numberToken
	symbolToken
)

type token struct {
	kind tokenKind
	// text is without quotes and escapes.
	text string
	// position counts characters from 1.
	position int
}

// is reports whether the token is the given keyword or symbol.
func (t token) is(text string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) && strings.EqualFold(t.text, text)
}

func (t token) String() string {
	if t.kind == endToken {
		return "the end"
	}
	return fmt.Sprintf("%.60q", t.text)
}

func errorAt(position int, format string, args ...any) error {
	return change.Errorf(change.InvalidArgument, "the filter is wrong at position %d: %w", position, fmt.Errorf(format, args...))
}

// lex splits the text into tokens, the last of which is the end.
func lex(text string) ([]token, error) {
	var tokens []token
	for position := 1; ; {
		rest := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
		position += utf8.RuneCountInString(text[:len(text)-len(rest)])
		if rest == "" {
			return append(tokens, token{kind: endToken, position: position}), nil
		}
		next, size, err := firstToken(rest)
		if err != nil {
			return nil, errorAt(position, "%w", err)
		}
		next.position = position
		tokens = append(tokens, next)
		position += utf8.RuneCountInString(rest[:size])
		text = rest[size:]
	}
}

func firstToken(text string) (token, int, error) {
	first, _ := utf8.DecodeRuneInString(text)
	switch {
	case first == '\'':
		return quoted(stringToken, text)
	case first == '"' || first == '`':
		return quoted(quotedNameToken, text)
	case first == '_' || unicode.IsLetter(first):
		return run(wordToken, text, inWord)
	case isDigit(first) || first == '-' || first == '+' || first == '.' && len(text) > 1 && isDigit(rune(text[1])):
		return run(numberToken, text, func(r rune) bool { return inWord(r) || strings.ContainsRune(".:+-", r) })
	case strings.ContainsRune("‘’“”", first):
		return token{}, 0, fmt.Errorf("%q is a typographic quote: write ' around text and \" around a name", first)
	case first == '&' || first == '|':
		return token{}, 0, fmt.Errorf("%q is not an operator: write AND or OR", first)
	}
	for _, symbol := range []string{"<=", ">=", "<>", "!=", "==", "=", "<", ">", "(", ")", ",", "."} {
		if strings.HasPrefix(text, symbol) {
			return token{kind: symbolToken, text: symbol}, len(symbol), nil
		}
	}
	return token{}, 0, fmt.Errorf("%q has no meaning here: put a name that holds it in double quotes, and text in single quotes", first)
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

func inWord(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

func run(kind tokenKind, text string, belongs func(rune) bool) (token, int, error) {
	size := len(text) - len(strings.TrimLeftFunc(text, belongs))
	return token{kind: kind, text: text[:size]}, size, nil
}

// quoted reads up to the closing quote. A doubled quote stands for itself.
func quoted(kind tokenKind, text string) (token, int, error) {
	quote := text[:1]
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] != quote[0]:
		case strings.HasPrefix(text[i+1:], quote):
			i++
		default:
			return token{kind: kind, text: strings.ReplaceAll(text[1:i], quote+quote, quote)}, i + 1, nil
		}
	}
	return token{}, 0, fmt.Errorf("the %s here is never closed; write it twice to have one inside quotes", quote)
}
