package served

import (
	"maps"
	"slices"
	"time"

	"github.com/feedd/feedd/server/sources"
)

// claim is a table that a pattern has found. Earlier has the searches before its own.
type claim struct {
	sources.Source
	earlier []*search
}

// wanted gives each name to the entry that names a table so, or else to the table that has it now, or else to the first that a pattern finds.
func (s *Set) wanted() (map[string]sources.Source, []Problem) {
	var problems []Problem
	var serving, others []claim
	for i, running := range s.searches {
		if running.problem.Err != nil {
			problems = append(problems, running.problem)
		}
		for _, key := range slices.Sorted(maps.Keys(running.found)) {
			found := claim{running.Match(running.found[key]), s.searches[:i]}
			if t, served := s.Table(found.Name); served && sources.SameTable(s.settings, t.Source(), found.Source) {
				found.earlier = slices.DeleteFunc(slices.Clone(found.earlier), func(other *search) bool { return !sources.SameCatalog(s.settings, other.Source, found.Source) })
				serving = append(serving, found)
			} else {
				others = append(others, found)
			}
		}
	}
	owners := sources.NewOwners(s.settings, s.entries.Load().sources)
	for _, found := range slices.Concat(serving, others) {
		if free, clash := owners.Free(found.Source); clash != nil {
			problems = append(problems, Problem{Name: found.Name, Since: time.Now(), Err: clash})
		} else if free && !found.mayLoseToEarlier() {
			owners.ByName[found.Name] = found.Source
		}
	}
	return owners.ByName, problems
}

// mayLoseToEarlier keeps a name from passing to another table or other settings just because an earlier pattern is slow to list.
func (c claim) mayLoseToEarlier() bool {
	return slices.ContainsFunc(c.earlier, func(other *search) bool { return !other.complete && other.Covers(c.Name) })
}
