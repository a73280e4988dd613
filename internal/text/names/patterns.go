package names

import (
	"slices"
	"strings"
)

// Patterns choose tables by their dotted names. In a pattern "*" is any text,
// dots too, and "?" any one character. Letter case does not matter.
type Patterns struct {
	Include []string `yaml:"include" doc:"Patterns of the tables to take, such as sales.*; none means all."`
	Exclude []string `yaml:"exclude" doc:"Patterns of the tables to leave out, even if they are included."`
}

// IsPattern reports whether text has a wildcard, and so is more than one table's name.
func IsPattern(text string) bool { return strings.ContainsAny(text, "*?") }

// Match reports whether a table is included and not excluded.
func (p Patterns) Match(name string) bool {
	matches := func(pattern string) bool { return match(fold(pattern), fold(name)) }
	return (len(p.Include) == 0 || slices.ContainsFunc(p.Include, matches)) && !slices.ContainsFunc(p.Exclude, matches)
}

// Reaches reports whether a chosen table could lie in the namespace or below it.
func (p Patterns) Reaches(namespace []string) bool {
	prefix := fold(strings.Join(namespace, ".") + ".")
	includes := func(pattern string) bool { return mayStartWith(fold(pattern), prefix) }
	excludesAll := func(pattern string) bool { return strings.HasSuffix(pattern, "*") && match(fold(pattern), prefix) }
	return (len(p.Include) == 0 || slices.ContainsFunc(p.Include, includes)) && !slices.ContainsFunc(p.Exclude, excludesAll)
}

// Namespaces returns the namespace that each include names before its first wildcard, or nil if one names none.
func (p Patterns) Namespaces() [][]string {
	var namespaces [][]string
	for _, pattern := range p.Include {
		literal := strings.TrimSpace(pattern)
		if at := strings.IndexAny(literal, "*?"); at >= 0 {
			literal = literal[:at]
		}
		parts := strings.Split(literal, ".")
		if len(parts) == 1 {
			return nil
		}
		namespaces = append(namespaces, parts[:len(parts)-1])
	}
	return namespaces
}

func fold(text string) []rune {
	return []rune(strings.ToLower(strings.ReplaceAll(strings.TrimSpace(text), "`", "")))
}

func mayStartWith(pattern, prefix []rune) bool {
	for i, r := range prefix {
		switch {
		case i == len(pattern):
			return false
		case pattern[i] == '*':
			return true
		case pattern[i] != '?' && pattern[i] != r:
			return false
		}
	}
	return true
}

// match goes back only to the last star, which keeps it from taking exponential time.
func match(pattern, name []rune) bool {
	p, n, star, resume := 0, 0, -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, n
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p++
			n++
		case star >= 0:
			resume++
			p, n = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(string(pattern[p:]), "*") == ""
}
