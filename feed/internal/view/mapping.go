package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// markBits are the part of a cursor's digest that also says by which name mapping its rows were read.
// They are left as they are for a table without one, and were by the first release.
const markBits = 1<<24 - 1

// isMarked reports whether a cursor's digest is the given one, with any mark.
func isMarked(marked, digest uint64) bool { return (marked^digest)&^markBits == 0 }

// markOf returns the mark in a digest of the binding's, or 0.
func (b *Binding) markOf(digest uint64) uint64 {
	if isMarked(digest, b.checking) {
		return digest ^ b.checking
	}
	return digest ^ b.trusting
}

// Digest stands for the view in the cursors of a step that reads rows of the shape by a version's name mapping. It also says whether
// the step is a compaction that is checked, so one that has begun finishes as it began, whatever the reader that resumes it would choose.
func (s *Shape) Digest(compaction bool, version *table.Table) uint64 {
	if len(version.NameMapping()) == 0 {
		return s.binding.digest(compaction)
	}
	return s.binding.digest(compaction) ^ hashOf(deviations(version, s.Source))
}

// Remapped reports whether the version's name mapping may give other values to the rows that a reader holds at the cursor.
// Unmapped says that a cursor without a mark is known to come from a version without a mapping.
func (s *Shape) Remapped(at change.Cursor, version *table.Table, unmapped bool) bool {
	mark, now := s.binding.markOf(at.View), deviations(version, s.Source)
	if mark != 0 {
		return mark != hashOf(now)
	}
	// The first release may have read by this very mapping, so only what no writer leaves counts.
	return slices.ContainsFunc(now, func(d deviation) bool { return unmapped || d.taken })
}

// deviation is a name that a mapping gives a field besides its own, or the field's own name if the mapping lacks that.
type deviation struct {
	id   int
	name string
	// taken says that the field's own name is mapped to another field of the schema.
	taken bool
}

// hashOf goes into cursors, so the way that it is computed never changes. It is never 0.
func hashOf(list []deviation) uint64 {
	var text []byte
	for _, d := range list {
		text = fmt.Appendf(text, "%d=%q ", d.id, d.name)
	}
	return xxh3.Hash(text)%markBits + 1
}

// deviations returns how a version's mapping differs from reading a schema's fields by their names. What writers do as the
// schema evolves further changes nothing: a field gains its new name, or a name passes to a new field, which [Imports.CanCarryOver] looks into.
func deviations(version *table.Table, schema *change.Schema) (found []deviation) {
	if len(version.NameMapping()) == 0 {
		return nil
	}
	ids, places := flatten(version.NameMapping(), topLevel, map[mappedName]int{}), placesOf(schema)
	for id, field := range places {
		owner, mapped := ids[mappedName{field.parent, field.Name}]
		if taken := mapped && owner != id && places[owner].Field != nil; taken || !mapped {
			found = append(found, deviation{id, field.Name, taken})
		}
	}
	for name, id := range ids {
		renames := func(later *change.Schema) bool {
			if later.ID <= schema.ID {
				return false
			}
			column, ok := later.Column(id)
			return ok && column.Name == name.name
		}
		if field := places[id]; field.Field != nil && field.Name != name.name && !slices.ContainsFunc(version.Schemas(), renames) {
			found = append(found, deviation{id: id, name: name.name})
		}
	}
	slices.SortFunc(found, func(a, b deviation) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.name, b.name)) })
	return found
}

// mappedName is a column's name in an imported file, below the field with an ID or at the topLevel.
type mappedName struct {
	parent int
	name   string
}

func flatten(mapping table.NameMapping, parent int, into map[mappedName]int) map[mappedName]int {
	for _, field := range mapping {
		if field.ID == nil {
			continue
		}
		for _, name := range field.Names {
			into[mappedName{parent, name}] = *field.ID
		}
		flatten(field.Fields, *field.ID, into)
	}
	return into
}
