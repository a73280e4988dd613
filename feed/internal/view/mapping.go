package view

import "github.com/feedd/feedd/table"

// mappedName is a column's name in an imported file, below the field with an ID or at the topLevel.
type mappedName struct {
	parent int
	name   string
}

// Remapped reports whether an edit of the name mapping may give old rows other values in a later version. What writers
// do as a schema evolves is none: a field gains its new name, or a name passes to a new field, which [Imports.TakesOn] looks into.
func Remapped(older, later *table.Table) bool {
	was, is := flatten(older.NameMapping(), topLevel, map[mappedName]int{}), flatten(later.NameMapping(), topLevel, map[mappedName]int{})
	if len(was)+len(is) == 0 {
		return false
	}
	before, after := placesOf(older.Schema()), placesOf(later.Schema())
	stays := func(id int) bool { return before[id].Field != nil && after[id].Field != nil }
	for name, id := range was {
		if now, mapped := is[name]; stays(id) && (!mapped || now != id && before[now].Field != nil) {
			return true
		}
	}
	for name, id := range is {
		if then, mapped := was[name]; stays(id) && (!mapped || then != id) && name.name != after[id].Name {
			return true
		}
	}
	return false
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
