package sources

import (
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/server/config"
)

// Owners gives each served name to one table: that of the entry with the name, or else the first that a pattern finds.
type Owners struct {
	// ByName has the tables that are to be served.
	ByName map[string]Source

	settings config.Config
	// named has the entries that are not patterns, by their spelling.
	named map[string][]Source
}

// NewOwners gives their names to the entries that are not patterns.
func NewOwners(settings config.Config, entries []Source) *Owners {
	o := &Owners{ByName: map[string]Source{}, settings: settings, named: map[string][]Source{}}
	for _, entry := range entries {
		if !entry.IsPattern() {
			o.ByName[entry.Name], o.named[entry.Spelling()] = entry, append(o.named[entry.Spelling()], entry)
		}
	}
	return o
}

// Free reports whether a table that a pattern has found may be added to ByName. The error says that another table has its name.
func (o *Owners) Free(found Source) (bool, error) {
	isFound := func(other Source) bool { return SameTable(o.settings, other, found) }
	switch first, taken := o.ByName[found.Name]; {
	// Serving it under a second name would get round what its own entry withholds.
	case slices.ContainsFunc(o.named[found.Spelling()], isFound):
		return false, nil
	case !taken || isFound(first):
		return !taken, nil
	case SameCatalog(o.settings, first, found):
		return false, change.Errorf(change.Conflict, "tables %q and %q of %s would both be served as %q, and only the first is: give the second an entry with another name",
			first.Table.Quoted(), found.Table.Quoted(), found.Origin, found.Name)
	default:
		return false, change.Errorf(change.Conflict, "table %q is in both %s and %s, and only the first is served: give one entry a prefix", found.Name, first.Origin, found.Origin)
	}
}
