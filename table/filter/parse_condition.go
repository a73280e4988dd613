package filter

import (
	"slices"
	"strings"
	"unicode/utf8"
)

type constantKind int

const (
	nullConstant constantKind = iota
	booleanConstant
	numberConstant
	textConstant
	hexConstant
)

// constant is a value as it was typed. The column that it meets gives it its type.
type constant struct {
	kind     constantKind
	text     string
	position int
}

func (p *parser) condition() (*node, error) {
	if value, ok := p.constant(); ok {
		return p.afterConstant(value)
	}
	column, err := p.name()
	if err != nil {
		return nil, err
	}
	if symbol, ok := p.comparator(); ok {
		value, err := p.value()
		return comparison(column, symbol, value), err
	}
	if p.accept("IS") {
		return p.negatable(column, p.afterIs)
	}
	if p.atEndOfCondition() {
		return &node{op: opIn, column: column, values: []constant{{booleanConstant, "TRUE", column.position}}}, nil
	}
	return p.negatable(column, p.membership)
}

func (p *parser) atEndOfCondition() bool {
	return p.peek().kind == endToken || slices.ContainsFunc([]string{"AND", "OR", ")"}, p.peek().is)
}

// afterConstant reads the rest of "30 < delay", or takes TRUE, FALSE or NULL as a condition.
func (p *parser) afterConstant(value constant) (*node, error) {
	symbol, ok := p.comparator()
	switch {
	case ok:
		column, err := p.name()
		mirrored := strings.NewReplacer("<>", "<>", "<", ">", ">", "<").Replace(symbol)
		return comparison(column, mirrored, value), err
	case value.kind == nullConstant:
		return &node{op: opUnknown}, nil
	case value.kind != booleanConstant:
		return nil, errorAt(value.position, "expected a column, but found the value %.60q: a name takes double quotes, or none", value.text)
	case strings.EqualFold(value.text, "TRUE"):
		return &node{op: opTrue}, nil
	default:
		return not(&node{op: opTrue}), nil
	}
}

func (p *parser) comparator() (string, bool) {
	if slices.ContainsFunc([]string{"=", "==", "!=", "<>", "<", "<=", ">", ">="}, p.peek().is) {
		return p.next().text, true
	}
	return "", false
}

func comparison(column name, symbol string, value constant) *node {
	n := &node{op: opIn, column: column, values: []constant{value}}
	switch symbol {
	case "<", ">=":
		n.op = opLess
	case ">", "<=":
		n.op = opGreater
	}
	if symbol == ">=" || symbol == "<=" || symbol == "!=" || symbol == "<>" {
		return not(n)
	}
	return n
}

func (p *parser) negatable(column name, rest func(name) (*node, error)) (*node, error) {
	if p.accept("NOT") {
		n, err := rest(column)
		return not(n), err
	}
	return rest(column)
}

func (p *parser) afterIs(column name) (*node, error) {
	switch word := p.peek(); {
	case p.accept("NULL"):
		return &node{op: opIsNull, column: column}, nil
	case p.accept("TRUE") || p.accept("FALSE"):
		return &node{op: opIs, column: column, values: []constant{{booleanConstant, word.text, word.position}}}, nil
	case p.accept("NAN"):
		return &node{op: opIs, column: column, values: []constant{{numberConstant, word.text, word.position}}}, nil
	default:
		return nil, p.expected("NULL, TRUE, FALSE or NAN")
	}
}

func (p *parser) membership(column name) (*node, error) {
	switch {
	case p.accept("IN"):
		return p.list(column)
	case p.accept("BETWEEN"):
		return p.between(column)
	case p.accept("LIKE"):
		return p.like(column, opLike)
	case p.accept("ILIKE"):
		return p.like(column, opILike)
	case p.peek().is("("):
		return nil, errorAt(column.position, "%.60q is used as a function, and filters have none", column)
	default:
		return nil, errorAt(p.peek().position, "expected a comparison, IN, BETWEEN, LIKE or IS after the column %.60q, but found %s; "+
			"a name with spaces or signs in it takes double quotes", column, p.peek())
	}
}

func (p *parser) list(column name) (*node, error) {
	if !p.accept("(") {
		return nil, p.expected(`"("`)
	}
	n := &node{op: opIn, column: column}
	for more := true; more; more = p.accept(",") {
		value, err := p.value()
		if err != nil {
			return nil, err
		}
		n.values = append(n.values, value)
	}
	if !p.accept(")") {
		return nil, p.expected(`"," or ")"`)
	}
	return n, nil
}

func (p *parser) between(column name) (*node, error) {
	low, err := p.value()
	if err != nil {
		return nil, err
	}
	if !p.accept("AND") {
		return nil, p.expected("AND")
	}
	high, err := p.value()
	return &node{op: opAnd, parts: []*node{comparison(column, ">=", low), comparison(column, "<=", high)}}, err
}

func (p *parser) like(column name, op operator) (*node, error) {
	pattern, err := p.value()
	n := &node{op: op, column: column, values: []constant{pattern}}
	if err != nil || !p.accept("ESCAPE") {
		return n, err
	}
	if p.peek().kind != stringToken || utf8.RuneCountInString(p.peek().text) != 1 {
		return nil, p.expected("one character in single quotes")
	}
	n.escape, _ = utf8.DecodeRuneInString(p.next().text)
	return n, nil
}

// value reads a constant where nothing else may stand.
func (p *parser) value() (constant, error) {
	if value, ok := p.constant(); ok {
		return value, nil
	}
	switch word := p.peek(); {
	case p.accept("NAN") || p.accept("INFINITY") || p.accept("INF"):
		return constant{numberConstant, word.text, word.position}, nil
	case (word.kind == wordToken || word.kind == quotedNameToken) && !p.atEndOfCondition():
		return constant{}, errorAt(word.position, "expected a value, but found the name %s: "+
			"text takes single quotes, and a column cannot be compared with another", word)
	default:
		return constant{}, p.expected("a value")
	}
}

func (p *parser) constant() (constant, bool) {
	first := p.peek()
	// DATE and the like are names too, unless text follows.
	prefixed := first.kind == wordToken && p.tokens[1].kind == stringToken
	var kind constantKind
	switch {
	case first.kind == stringToken:
		kind = textConstant
	case first.kind == numberToken:
		kind = numberConstant
	case first.is("TRUE") || first.is("FALSE"):
		kind = booleanConstant
	case first.is("NULL"):
		kind = nullConstant
	case prefixed && p.accept("X"):
		kind = hexConstant
	case prefixed && slices.ContainsFunc([]string{"DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_NTZ", "DECIMAL", "UUID"}, p.accept):
		kind = textConstant
	default:
		return constant{}, false
	}
	return constant{kind, p.next().text, first.position}, true
}
