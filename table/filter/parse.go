package filter

import (
	"strings"
	"unicode/utf8"

	"github.com/feedd/feedd/change"
)

// The limits of a filter.
const (
	maxBytes      = 256 << 10
	maxDepth      = 64
	maxConditions = 1000
)

// Expr is a filter that has been parsed, but not yet checked against a schema.
type Expr struct {
	root *node
}

type operator int

const (
	opAnd operator = iota
	opOr
	opNot
	opTrue
	opUnknown
	opIn
	opLess
	opGreater
	opIsNull
	// opIs is opIn, but false for a null rather than unknown.
	opIs
	opLike
	opILike
)

// node is a part of the syntax tree. Every other operator is spelled with these: a >= b is NOT a < b.
type node struct {
	op    operator
	parts []*node

	column name
	values []constant
	// escape is the character of LIKE's ESCAPE, or 0.
	escape rune
}

func not(n *node) *node { return &node{op: opNot, parts: []*node{n}} }

// name is a column as it was typed.
type name struct {
	path     []string
	position int
}

// Parse reads a filter. Its errors are [change.InvalidArgument], and give the position.
func Parse(text string) (*Expr, error) {
	if len(text) > maxBytes {
		return nil, change.Errorf(change.InvalidArgument, "the filter has %d bytes, and the limit is %d", len(text), maxBytes)
	}
	if !utf8.ValidString(text) {
		return nil, change.Errorf(change.InvalidArgument, "the filter is not UTF-8 text; write bytes as in X'00FF'")
	}
	tokens, err := lex(text)
	if err != nil {
		return nil, err
	}
	p := &parser{tokens: tokens}
	root, err := p.disjunction()
	if err != nil {
		return nil, err
	}
	if p.peek().kind != endToken {
		return nil, p.expected("AND, OR or the end")
	}
	return &Expr{root}, nil
}

type parser struct {
	tokens            []token
	depth, conditions int
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) next() token {
	first := p.tokens[0]
	if first.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	return first
}

func (p *parser) accept(text string) bool {
	found := p.peek().is(text)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expected(what string) error {
	return errorAt(p.peek().position, "expected %s, but found %s", what, p.peek())
}

func (p *parser) disjunction() (*node, error) { return p.chain("OR", opOr, p.conjunction) }

func (p *parser) conjunction() (*node, error) { return p.chain("AND", opAnd, p.factor) }

func (p *parser) chain(keyword string, op operator, operand func() (*node, error)) (*node, error) {
	var parts []*node
	for more := true; more; more = p.accept(keyword) {
		part, err := operand()
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	return &node{op: op, parts: parts}, nil
}

func (p *parser) factor() (*node, error) {
	if p.depth > maxDepth {
		return nil, errorAt(p.peek().position, "brackets and NOTs nest deeper than the limit of %d", maxDepth)
	}
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.accept("NOT"):
		inner, err := p.factor()
		return not(inner), err
	case p.accept("("):
		inner, err := p.disjunction()
		if err == nil && !p.accept(")") {
			err = p.expected(`AND, OR or ")"`)
		}
		return inner, err
	}
	if p.conditions++; p.conditions > maxConditions {
		return nil, errorAt(p.peek().position, "it has more conditions than the limit of %d; one IN can hold many values", maxConditions)
	}
	return p.condition()
}

func (p *parser) name() (name, error) {
	column := name{position: p.peek().position}
	for more := true; more; more = p.accept(".") {
		part := p.peek()
		if part.kind != wordToken && part.kind != quotedNameToken || len(column.path) == 0 && (part.is("AND") || part.is("OR")) {
			return name{}, p.expected("a column")
		}
		column.path = append(column.path, p.next().text)
	}
	return column, nil
}

func (n name) String() string { return strings.Join(n.path, ".") }
