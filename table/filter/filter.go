// Package filter evaluates SQL-like conditions on rows, and on what manifests say about files.
//
// [Parse] reads the text. [Expr.Bind] ties its names to field IDs and turns each
// condition into the set of values for which it is true, with every NOT pushed
// into those sets. What is left is ANDs and ORs of "this column is in that set",
// which keeps exactly the rows for which SQL's three-valued logic says TRUE.
// [Filter.Matches] looks values up in the sets, and [Filter.MayMatchStats] asks
// whether a file's range of values meets them: it never rules out a matching row.
package filter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
)

// Filter is a condition bound to field IDs. It is immutable; [Filter.For] fits it to another version of its table's schema.
type Filter struct {
	root *clause
}

// clause is one test, or else all or any of its parts.
type clause struct {
	test  *test
	any   bool
	parts []*clause
}

// test is true for the rows whose field is in a set.
type test struct {
	fieldID int
	// The test holds where the written condition, with its values read in typ, has the wanted truth value.
	written *node
	want    bool
	typ     change.Type

	family family
	values set
	null   bool
	// pattern, if set, must also match the value; or must not, if unlike.
	pattern *pattern
	unlike  bool

	// scaled holds values again in each unit that the family's columns count in.
	scaled map[int64]cuts[int64]
	// hashes holds the bucket hashes of the values by unit, if the set is a list of them.
	hashes map[int64][]uint32
}

// holds evaluates the clause from the answers to its tests.
func (c *clause) holds(answer func(*test) bool) bool {
	if c.test != nil {
		return answer(c.test)
	}
	for _, part := range c.parts {
		if part.holds(answer) == c.any {
			return c.any
		}
	}
	return !c.any
}

// FieldIDs returns the fields that the filter reads, in ascending order.
func (f *Filter) FieldIDs() []int {
	ids := f.root.appendFieldIDs(nil)
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (c *clause) appendFieldIDs(ids []int) []int {
	if c.test != nil {
		return append(ids, c.test.fieldID)
	}
	for _, part := range c.parts {
		ids = part.appendFieldIDs(ids)
	}
	return ids
}

// String returns a canonical form: two filters with the same one keep the same rows, whatever becomes of their
// columns. It does not depend on names, types or the order of ANDs and ORs. Cursors hold its digest, so it must never change.
func (f *Filter) String() string { return f.root.String() }

func (c *clause) String() string {
	if c.test != nil {
		return c.test.String()
	}
	parts := make([]string, len(c.parts))
	for i, part := range c.parts {
		parts[i] = part.String()
	}
	slices.Sort(parts)
	name := "all"
	if c.any {
		name = "any"
	}
	return name + "(" + strings.Join(parts, " ") + ")"
}

func (t *test) String() string {
	n := t.written
	values := make([]string, len(n.values))
	for i, value := range n.values {
		values[i] = value.canonical()
	}
	slices.Sort(values)
	name := map[operator]string{opIn: "in", opLess: "less", opGreater: "greater", opIsNull: "null", opIs: "is", opLike: "like", opILike: "ilike"}[n.op]
	if !t.want {
		name = "not-" + name
	}
	if n.escape != 0 {
		name += fmt.Sprintf("-%x", n.escape)
	}
	return fmt.Sprintf("%d:%s{%s}", t.fieldID, name, strings.Join(slices.Compact(values), ","))
}

// canonical gives two constants one spelling only if no type tells them apart.
func (c constant) canonical() string {
	switch c.kind {
	case textConstant:
		return fmt.Sprintf("'%x'", c.text)
	case hexConstant:
		return fmt.Sprintf("x'%x'", strings.ToLower(c.text))
	}
	if number, ok := parseExact(c.text); ok {
		return number.RatString()
	}
	return strings.ToLower(c.text)
}
