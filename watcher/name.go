package watcher

import (
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
)

// Name is a table's name within its catalog.
type Name struct {
	Namespace []string
	Table     string
}

// ParseName splits text at its dots. A part that has a dot of its own goes in backquotes.
func ParseName(text string) (Name, error) {
	parts, quoted := []string{""}, false
	for _, r := range strings.TrimSpace(text) {
		switch {
		case r == '`':
			quoted = !quoted
		case r == '.' && !quoted:
			parts = append(parts, "")
		default:
			parts[len(parts)-1] += string(r)
		}
	}
	if quoted || slices.Contains(parts, "") {
		return Name{}, change.Errorf(change.InvalidArgument, "%q is not a table's name: write it as namespace.table", text)
	}
	last := len(parts) - 1
	return Name{Namespace: parts[:last:last], Table: parts[last]}, nil
}

// Parts returns the namespace's levels and then the table.
func (n Name) Parts() []string { return append(slices.Clone(n.Namespace), n.Table) }

// String joins the parts with dots.
func (n Name) String() string { return strings.Join(n.Parts(), ".") }

// Quoted returns the name as [ParseName] reads it.
func (n Name) Quoted() string {
	parts := n.Parts()
	for i, part := range parts {
		if strings.Contains(part, ".") {
			parts[i] = "`" + part + "`"
		}
	}
	return strings.Join(parts, ".")
}

// Equal reports whether both have the same parts.
func (n Name) Equal(other Name) bool {
	return n.Table == other.Table && slices.Equal(n.Namespace, other.Namespace)
}
