// Package withhold binds a table's withhold setting to field IDs, keeps that binding, and refuses the table while it is in doubt.
//
// A name stands for every field that has had it, which the metadata tells only until old schemas are removed.
// An ID stands for a field of one table, and means another once the table is created again. What has been
// bound therefore stays bound, and what cannot be known has to be pinned in the setting, as "ID@UUID".
package withhold

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

const replaceIt = "replace that entry with the field that it means"

// Fields has the field IDs that each entry of the setting stands for.
type Fields [][]int

// Fold returns an entry in the spelling by which it is compared.
func Fold(entry string) string { return strings.ToLower(strings.TrimSpace(entry)) }

// Named returns the fields of a schema that an entry names, by name or by ID.
func Named(schema *change.Schema, entry string) (ids []int) {
	entry = strings.TrimSpace(entry)
	for column := range schema.Columns() {
		if strings.EqualFold(column.FullName(), entry) || strconv.Itoa(column.ID) == entry {
			ids = append(ids, column.ID)
		}
	}
	return ids
}

// pinOf takes an entry such as "3@UUID" apart.
func pinOf(entry string) (id int, table uuid.UUID, is bool) {
	number, rest, _ := strings.Cut(entry, "@")
	id, idErr := strconv.Atoi(number)
	table, tableErr := uuid.Parse(rest)
	return id, table, idErr == nil && tableErr == nil
}

// IsPin reports whether an entry has the form "ID@UUID".
func IsPin(entry string) bool {
	_, _, is := pinOf(entry)
	return is
}

// bound is what one entry has stood for in one table.
type bound struct {
	IDs []int `json:"field_ids"`
	// Names are those that the fields have had.
	Names []string `json:"names"`
	// Seen is the ID up to which all schemas have been looked through.
	Seen int `json:"seen_schema_id"`
}

// binder binds entries in one version of a table.
type binder struct {
	version *table.Table
	// own is what is on record for the table. Others is that of earlier tables with its name, and nil for each of the first release.
	own    map[string]bound
	others []map[string]bound
	// recorded says that there would be a record of any earlier table.
	recorded bool
	// pinned are the IDs that are known to be meant for this table, and byID all that the setting has.
	pinned, byID []int
}

// bind returns what the entries stand for now, and notes that in own.
func (b *binder) bind(entries []string) (fields Fields, _ error) {
	for _, entry := range entries {
		if id, table, is := pinOf(entry); is && table == b.version.UUID() {
			b.pinned = append(b.pinned, id)
		} else if is {
			return nil, b.doubt(fmt.Sprintf("%q is a field of another table, so this one was created again", entry), replaceIt, id)
		} else if id, err := strconv.Atoi(entry); err == nil {
			b.byID = append(b.byID, id)
		}
	}
	for _, entry := range entries {
		now, err := b.bindOne(entry)
		if err != nil {
			return nil, err
		}
		b.own[entry], fields = now, append(fields, now.IDs)
	}
	return fields, nil
}

func (b *binder) bindOne(entry string) (now bound, _ error) {
	before, known := b.own[entry]
	id, notID := strconv.Atoi(entry)
	pin, _, isPin := pinOf(entry)
	now, sought := before, entry
	if isPin {
		sought = strconv.Itoa(pin)
	}
	if isPin && pin <= b.version.LastColumnID() {
		now.IDs = append(slices.Clip(now.IDs), pin) // its schemas may all be gone
	}
	now = b.extend(now, sought)
	// Where IDs go back with a branch, a field may return under another. Its names are followed to the end, so that binding again adds nothing.
	for had := 0; b.version.HasCatalogHistory() && (isPin || notID == nil) && had < len(now.Names); {
		had = len(now.Names)
		now = b.extend(now, now.Names...)
	}
	if !known {
		before.Seen = -1
	}
	settled := slices.Concat(b.pinned, b.byID)
	// A name that its field has given up may have been another's in between.
	if len(Named(b.version.Schema(), entry)) > 0 {
		settled = append(settled, before.IDs...)
	}
	switch isOpen := func(id int) bool { return !slices.Contains(settled, id) }; {
	case len(now.IDs) == 0:
		return now, change.Errorf(change.InvalidArgument, "withhold: the table never had a column %q: correct the name, or give the field's ID", entry)
	case isPin:
	case notID == nil && slices.Contains(now.IDs, id):
		if !known && !slices.Contains(b.pinned, id) {
			return now, b.checkID(entry, now)
		}
	case slices.ContainsFunc(now.IDs, isOpen) && lacksSchemas(b.version, before.Seen):
		return now, b.doubt(fmt.Sprintf("old schemas have been removed, in which another column may have been named %q", entry),
			"add every field that has had that name", now.IDs...)
	}
	return now, nil
}

// extend adds the fields that have a name or an ID in any schema, and all their names.
func (b *binder) extend(to bound, sought ...string) bound {
	ids := slices.Clone(to.IDs)
	for _, schema := range b.version.Schemas() {
		to.Seen = max(to.Seen, schema.ID)
		for _, name := range sought {
			ids = append(ids, Named(schema, name)...)
		}
	}
	to.IDs = slices.Compact(slices.Sorted(slices.Values(ids)))
	to.Names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(to.Names, NamesOf(b.version, to.IDs...)))))
	return to
}

// checkID refuses a bare ID that may have been meant for an earlier table, in which it was another column.
func (b *binder) checkID(entry string, now bound) error {
	if !b.recorded {
		return b.doubt(fmt.Sprintf("only a server's checkpoints tell whether field %s is of this table or of an earlier one", entry), replaceIt, now.IDs...)
	}
	for _, other := range b.others {
		was, had := other[entry]
		if other == nil || had && !slices.ContainsFunc(was.Names, func(name string) bool { return slices.Contains(now.Names, name) }) {
			likely := now.IDs
			for _, name := range was.Names {
				if ids := Named(b.version.Schema(), name); len(ids) > 0 {
					likely = ids
				}
			}
			return b.doubt(fmt.Sprintf("the table was created again, and field %s may have been another column before", entry), replaceIt, likely...)
		}
	}
	return nil
}

// NamesOf returns the names that fields have in any of the version's schemas, folded.
func NamesOf(version *table.Table, ids ...int) (names []string) {
	for _, schema := range version.Schemas() {
		for column := range schema.Columns() {
			if slices.Contains(ids, column.ID) && !slices.Contains(names, Fold(column.FullName())) {
				names = append(names, Fold(column.FullName()))
			}
		}
	}
	return names
}

// lacksSchemas reports whether a schema with an ID above the given one has been removed. Writers number them from 0 up.
func lacksSchemas(version *table.Table, after int) bool {
	// Schemas from before the first commit hold no rows.
	snapshots := version.Snapshots()
	if len(snapshots) == 0 && version.LastSequenceNumber() == 0 && version.FormatVersion() > 1 {
		return false
	}
	if len(snapshots) > 0 && !snapshots[0].Parent.Valid && snapshots[0].Sequence == 1 && !version.HasCatalogHistory() {
		after = max(after, snapshots[0].Schema.ID)
	}
	for _, schema := range version.Schemas() {
		if schema.ID > after+1 {
			return true
		}
		after = max(after, schema.ID)
	}
	return false
}
