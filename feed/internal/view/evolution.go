package view

import (
	"bytes"
	"context"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/literal"
	"github.com/feedd/feedd/table"
)

// CanCarryOver reports whether the rows of a snapshot, held in one shape, can be given the next without reading
// them again: every field that stays reads as it did, the filter keeps the same rows,
// and no new field has values in the snapshot's files.
func (im *Imports) CanCarryOver(ctx context.Context, held, next *Shape, snapshot *table.Snapshot) (bool, error) {
	switch held {
	case nil:
		return false, nil
	case next:
		return true, nil
	}
	// Fields that are not delivered count too, since filters and equality deletes read them.
	if !ReadsAlike(held.read, next.read) {
		return false, nil
	}
	if next.filter != nil && (held.filterErr != nil || !held.filter.KeepsSameRows(next.filter)) {
		return false, nil
	}
	// A field is new to a consumer when it is first delivered, even if a key or a filter had it read before.
	wasRead, wasDelivered, isDelivered := placesOf(held.read), placesOf(held.Delivered), placesOf(next.Delivered)
	var added []int
	for column := range next.read.Columns() {
		switch {
		case wasDelivered[column.ID].Field != nil:
		case isDelivered[column.ID].Field == nil:
			if wasRead[column.ID].Field == nil && takesOverName(column, next.read, snapshot.Table) {
				added = append(added, column.ID)
			}
		case has(held.Source, column.ID) || existedBefore(column.ID, held.Source, snapshot):
			return false, nil
		default:
			added = append(added, column.ID)
		}
	}
	found, err := im.haveValues(ctx, snapshot, next.read, added)
	return !found, err
}

// place is a field, and the ID of the one that it is part of, or topLevel.
type place struct {
	*change.Field
	parent int
}

const topLevel = -1

func placesOf(schema *change.Schema) map[int]place {
	places := map[int]place{}
	var add func(fields []change.Field, parent int)
	add = func(fields []change.Field, parent int) {
		for i := range fields {
			places[fields[i].ID] = place{&fields[i], parent}
			add(fields[i].Type.Fields, fields[i].ID)
		}
	}
	add(schema.Fields, topLevel)
	return places
}

// ReadsAlike reports whether a file gives the fields of both schemas the same values, but for widening.
// Schema evolution always does. REPLACE TABLE keeps a field's ID whatever it makes of the field.
func ReadsAlike(older, later *change.Schema) bool {
	newer := placesOf(later)
	for id, was := range placesOf(older) {
		if is, stays := newer[id]; stays && (was.parent != is.parent || !was.Type.WidensTo(is.Type) || !sameDefault(was.Field, is.Field)) {
			return false
		}
	}
	return true
}

// sameDefault compares values, not their spelling. A nested default follows its fields, so only its presence is compared.
func sameDefault(was, is *change.Field) bool {
	if bytes.Equal(was.InitialDefault, is.InitialDefault) {
		return true
	}
	a, errA := literal.FromJSON(was.Type, was.InitialDefault)
	b, errB := literal.FromJSON(is.Type, is.InitialDefault)
	if errA != nil || errB != nil || a.IsNull() != b.IsNull() {
		return false
	}
	return was.Type.Kind != is.Type.Kind || bytes.Equal(a.Bytes(), b.Bytes())
}

// takesOverName reports whether a new field has a former name of another in its schema.
// Imported files are read by name, so that one may lose its values to it.
func takesOverName(column change.Column, schema *change.Schema, version *table.Table) bool {
	if version.NameMapping() == nil {
		return false
	}
	for _, earlier := range version.Schemas() {
		for old := range earlier.Columns() {
			if old.ID < column.ID && slices.Equal(old.Path, column.Path) && has(schema, old.ID) {
				return true
			}
		}
	}
	return false
}

func existedBefore(id int, held *change.Schema, snapshot *table.Snapshot) bool {
	// The ID had been given out, and the metadata no longer has the schemas that would say when.
	first := snapshot.Table.FirstSchemaWith(id)
	if first == nil && id <= snapshot.Table.LastColumnID() || first != nil && first.ID < held.ID {
		return true
	}
	// A writer reuses the ID of an equal schema, so a later one may have come first.
	parents := map[int64]*table.Snapshot{}
	for _, other := range snapshot.Table.Snapshots() {
		parents[other.Ref.ID] = other
	}
	for checked := held; snapshot != nil; snapshot = parents[snapshot.Parent.ID] {
		if snapshot.Schema != checked && has(snapshot.Schema, id) {
			return true
		}
		if checked = snapshot.Schema; !snapshot.Parent.Valid {
			break
		}
		delete(parents, snapshot.Ref.ID)
	}
	return false
}
