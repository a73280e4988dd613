package served

import (
	"reflect"
	"slices"
	"time"

	"github.com/feedd/feedd/server/sources"
)

// entries are the tables and patterns of one version of the settings. They never change.
type entries struct {
	sources []sources.Source
	// history has the patterns that have been served, up to the present ones.
	history []patternSet
	// reloaded says that these are not the first settings.
	reloaded bool
	loaded   time.Time
}

type patternSet struct {
	// patterns hold no catalog, which may have been closed since.
	patterns []sources.Source
	began    time.Time
}

// succeededBy returns the entries after a reload.
func (e *entries) succeededBy(all []sources.Source) *entries {
	next := patternSet{began: time.Now()}
	for _, source := range all {
		if source.IsPattern() {
			next.patterns = append(next.patterns, sources.Source{Origin: source.Origin, Prefix: source.Prefix, Patterns: source.Patterns})
		}
	}
	if last := len(e.history) - 1; last >= 0 && reflect.DeepEqual(e.history[last].patterns, next.patterns) {
		return &entries{all, e.history, true, next.began}
	}
	return &entries{all, append(slices.Clip(e.history), next), len(e.history) > 0, next.began}
}

// names reports whether an entry names the table, so that no pattern has it.
func (e *entries) names(name string) bool {
	entry, known := e.of(name)
	return known && !entry.IsPattern()
}

// of returns the entry that a served name belongs to, whether or not there is such a table.
func (e *entries) of(name string) (sources.Source, bool) {
	at := slices.IndexFunc(e.sources, func(entry sources.Source) bool { return !entry.IsPattern() && entry.Name == name })
	if at < 0 {
		at = slices.IndexFunc(e.sources, func(entry sources.Source) bool { return entry.Covers(name) })
	}
	if at < 0 {
		return sources.Source{}, false
	}
	return e.sources[at], true
}

// coveredSince returns since when, without a break, a pattern would have found the table.
func (e *entries) coveredSince(found sources.Source) time.Time {
	since := time.Now()
	for _, past := range slices.Backward(e.history) {
		if !slices.ContainsFunc(past.patterns, func(pattern sources.Source) bool { return pattern.Origin == found.Origin && pattern.Covers(found.Name) }) {
			break
		}
		since = past.began
	}
	return since
}
