package served

import (
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/server/sources"
)

// Unlisted returns the error for a table that is not served while a pattern that covers it cannot be listed, or nil.
// Subscribers give up on a table that does not exist, and this one may.
func (s *Set) Unlisted(name string) error {
	mayHaveIt := func(p Problem) bool {
		return change.ReasonOf(p.Err) == change.Unavailable && slices.ContainsFunc(s.entries.Load().sources, func(entry sources.Source) bool {
			return entry.Name == p.Name && entry.Covers(name)
		})
	}
	if !slices.ContainsFunc(s.Problems(), mayHaveIt) {
		return nil
	}
	return change.Errorf(change.Unavailable, "table %.200q is not served, and a catalog that may have it is out of reach: try again later", name)
}

// NotServed is the error for a name that no served table has.
func NotServed(name string) error {
	return change.Errorf(change.NotFound, "table %.200q is not served: feedd status lists those that are", name)
}
