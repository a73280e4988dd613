package datafile

import (
	"slices"

	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile/stored"
)

// topLevel stands in for the field ID of the struct that is a whole row.
const topLevel = stored.NoID

// isUnmapped reports whether neither the file nor the table gives an ID to any field of a struct.
func (r *Reader) isUnmapped(fields []*stored.Field) bool {
	return len(r.table.NameMapping()) == 0 && r.entry.Content != table.PositionDeletes &&
		!slices.ContainsFunc(fields, func(f *stored.Field) bool { return f.ID != stored.NoID })
}

// inferIDs identifies the fields of an unmapped struct as Iceberg's Java reader does: a Parquet data file's columns by
// position, and all else by name. Former names count too, so that a rename changes no row. It refuses what is in doubt,
// and a field that the table never had, which would give old rows values if it were added later.
func (r *Reader) inferIDs(parent int, fields []*stored.Field) (map[int]*stored.Field, error) {
	owners, known := r.namesWithin(parent)
	byPosition := parent == topLevel && r.entry.Format == table.Parquet && r.entry.Content == table.Data
	byID := map[int]*stored.Field{}
	for i, field := range fields {
		ids := owners[field.Name]
		if position := i + 1; byPosition {
			if agrees := slices.Contains(ids, position) || len(ids) == 0 && known[position]; !agrees {
				return nil, unidentified(field, "its name and its position are not those of one field of the table")
			}
			ids = []int{position}
		}
		switch {
		case len(ids) == 0:
			return nil, unidentified(field, "the table has no field of that name")
		case len(ids) > 1 || byID[ids[0]] != nil:
			return nil, unidentified(field, "the table's names have changed so that it could be several fields")
		case r.entry.Content == table.Data && r.entry.StatsLeaveOut(ids[0]) && r.mayPredate(ids[0]):
			return nil, unidentified(field, "the file may have had it before the table did")
		}
		byID[ids[0]] = field
	}
	return byID, nil
}

// mayPredate reports whether the file may be in a snapshot from before a field was added.
func (r *Reader) mayPredate(id int) bool {
	first := r.table.FirstSchemaWith(id)
	return slices.ContainsFunc(r.table.Snapshots(), func(s *table.Snapshot) bool { return s.Sequence >= r.entry.Sequence && s.Schema.ID < first.ID })
}

// namesWithin returns the fields that have had each name in a struct, in any schema, and all of their IDs.
func (r *Reader) namesWithin(parent int) (owners map[string][]int, known map[int]bool) {
	owners, known = map[string][]int{}, map[int]bool{}
	for _, schema := range r.table.Schemas() {
		fields := schema.Fields
		if parent != topLevel {
			column, _ := schema.Column(parent)
			fields = column.Type.Fields
		}
		for _, field := range fields {
			if known[field.ID] = true; !slices.Contains(owners[field.Name], field.ID) {
				owners[field.Name] = append(owners[field.Name], field.ID)
			}
		}
	}
	return owners, known
}

func unidentified(field *stored.Field, why string) error {
	return stored.Unsupported("its column %q has no field ID, and %s; set the table property schema.name-mapping.default", field.Name, why)
}
