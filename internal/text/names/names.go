// Package names matches the names that people type against the names that exist.
package names

import (
	"slices"
	"strings"
	"unicode"

	"github.com/feedd/feedd/change"
)

// Column finds the field that a typed name means. Dots reach into structs. An
// exact spelling wins; another letter case will do if only one field has it.
func Column(schema *change.Schema, name string) (change.Column, error) {
	var exact, otherCase []change.Column
	var known []string
	for column := range schema.Columns() {
		if column.Repeated {
			continue
		}
		full := column.FullName()
		known = append(known, full)
		switch {
		case full == name && len(column.Path) == 1:
			return column, nil
		case full == name:
			exact = append(exact, column)
		case strings.EqualFold(full, strings.TrimSpace(name)):
			otherCase = append(otherCase, column)
		}
	}
	if len(exact) == 0 {
		exact = otherCase
	}
	switch len(exact) {
	case 0:
		return change.Column{}, change.Errorf(change.InvalidArgument, "there is no column %q%s", name, Suggestion(name, known))
	case 1:
		return exact[0], nil
	default:
		return change.Column{}, change.Errorf(change.InvalidArgument,
			"column %q could be %q or %q: spell it exactly", name, exact[0].FullName(), exact[1].FullName())
	}
}

// Suggestion returns the end of an error's sentence that offers the nearest known name, or "" if none is known.
func Suggestion(name string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	return `: the nearest is "` + printable(nearest(name, known)) + `"`
}

func printable(name string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r >= 0x7f && r < 0xa0 {
			return '?'
		}
		return r
	}, name)
}

// nearest returns the known name with the fewest edits from name, ignoring letter case.
// People shorten names, so leaving out a name's start and end counts as one edit.
func nearest(name string, known []string) string {
	var best string
	var fewest []int
	for _, candidate := range known {
		typed, meant := folded(name), folded(candidate)
		whole := distance(typed, meant, false)
		if edits := []int{min(whole, 1+distance(typed, meant, true)), whole}; fewest == nil || slices.Compare(edits, fewest) < 0 {
			best, fewest = candidate, edits
		}
	}
	return best
}

// IsTypo reports whether name is within two keystrokes of a known one. Other digits are no typo: they make the next of a series.
func IsTypo(name string, known []string) bool {
	lettersOf := func(text string) string { return strings.Join(strings.FieldsFunc(text, unicode.IsDigit), "") }
	return slices.ContainsFunc(known, func(meant string) bool {
		// In a short name, two keystrokes make another word.
		allowed := min(2, (len(meant)-strings.LastIndexByte(meant, '.'))/3)
		return distance(folded(name), folded(meant), false) <= allowed && lettersOf(name) != lettersOf(meant)
	})
}

// folded also cuts long names, which would make the distance quadratic in the input.
func folded(name string) []rune {
	runes := []rune(strings.ToLower(name))
	return runes[:min(len(runes), 128)]
}

// distance counts the edits from a to b, or to whichever part of b is nearest.
func distance(a, b []rune, toPart bool) int {
	row := make([]int, len(b)+1)
	if !toPart {
		for j := range row {
			row[j] = j
		}
	}
	for i, x := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j, y := range b {
			if x != y {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	if toPart {
		return slices.Min(row)
	}
	return row[len(b)]
}
