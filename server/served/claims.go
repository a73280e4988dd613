package served

import (
	"maps"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/server/sources"
)

// claim is a table that a pattern has found. Earlier has the searches before its own.
type claim struct {
	sources.Source
	earlier []*search
}

// wanted gives each name to the entry that names a table so, or else to the table that has it now, or else to the first that a pattern finds.
func (s *Set) wanted() (map[string]sources.Source, []Problem) {
	wanted, named := map[string]sources.Source{}, map[string][]sources.Source{}
	for _, source := range s.entries.Load().sources {
		if !source.IsPattern() {
			wanted[source.Name], named[source.Spelling()] = source, append(named[source.Spelling()], source)
		}
	}
	var problems []Problem
	var serving, others []claim
	for i, running := range s.searches {
		if running.problem.Err != nil {
			problems = append(problems, running.problem)
		}
		for _, key := range slices.Sorted(maps.Keys(running.found)) {
			found := claim{running.Match(running.found[key]), s.searches[:i]}
			isFound := func(other sources.Source) bool { return s.sameTable(other, found.Source) }
			switch t, served := s.Table(found.Name); {
			// Serving it under a second name would get round what its own entry withholds.
			case slices.ContainsFunc(named[found.Spelling()], isFound):
			case served && isFound(t.Source()):
				found.earlier = slices.DeleteFunc(slices.Clone(found.earlier), func(other *search) bool { return !s.sameCatalog(other.Source, found.Source) })
				serving = append(serving, found)
			default:
				others = append(others, found)
			}
		}
	}
	for _, found := range slices.Concat(serving, others) {
		switch first, taken := wanted[found.Name]; {
		case taken && !s.sameTable(first, found.Source):
			problems = append(problems, Problem{Name: found.Name, Since: time.Now(), Err: s.errClash(first, found.Source)})
		case !taken && !found.mayLoseToEarlier():
			wanted[found.Name] = found.Source
		}
	}
	return wanted, problems
}

// mayLoseToEarlier keeps a name from passing to another table or other settings just because an earlier pattern is slow to list.
func (c claim) mayLoseToEarlier() bool {
	return slices.ContainsFunc(c.earlier, func(other *search) bool { return !other.complete && other.Covers(c.Name) })
}

func (s *Set) errClash(served, left sources.Source) error {
	if s.sameCatalog(served, left) {
		return change.Errorf(change.Conflict, "tables %q and %q of %s would both be served as %q, and only the first is: give the second an entry with another name",
			served.Table.Quoted(), left.Table.Quoted(), left.Origin, left.Name)
	}
	return change.Errorf(change.Conflict, "table %q is in both %s and %s, and only the first is served: give one entry a prefix", left.Name, served.Origin, left.Origin)
}

func (s *Set) sameTable(a, b sources.Source) bool { return sources.SameTable(s.settings, a, b) }

func (s *Set) sameCatalog(a, b sources.Source) bool { return sources.SameCatalog(s.settings, a, b) }
