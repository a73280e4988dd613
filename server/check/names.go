package check

import (
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/sources"
)

// servedNames gives out names as the server does: to the entry that names a table, or else to the first pattern that finds it.
type servedNames struct {
	named, found []sources.Source
}

func (r *servedNames) name(source sources.Source, entry config.Table) []Finding {
	if slices.ContainsFunc(r.named, func(other sources.Source) bool { return other.Name == source.Name }) {
		return []Finding{Finding{Kind: "table", Name: source.Name}.ended("", sources.NameTaken(source.Name, entry))}
	}
	r.named = append(r.named, source)
	return nil
}

// assign returns the tables that would be served, and a finding for each that another's name would keep out.
func (r *servedNames) assign(settings config.Config) (tables []sources.Source, clashes []Finding) {
	tables = slices.Clone(r.named)
	owners := map[string]sources.Source{}
	for _, source := range r.named {
		owners[source.Name] = source
	}
	for _, source := range r.found {
		isSame := func(other sources.Source) bool { return sources.SameTable(settings, other, source) }
		first, taken := owners[source.Name]
		switch {
		case slices.ContainsFunc(r.named, isSame):
		case !taken:
			owners[source.Name], tables = source, append(tables, source)
		case !isSame(first):
			clashes = append(clashes, Finding{Kind: "table", Name: source.Name}.ended("", change.Errorf(change.Conflict,
				"%s of %s and %s of %s have this name, and only the first would be served: give one a prefix, or an entry with another name",
				first.Table.Quoted(), first.Origin, source.Table.Quoted(), source.Origin)))
		}
	}
	return tables, clashes
}

// sinksWithoutTable returns a finding for each sink that would deliver nothing.
func sinksWithoutTable(settings config.Config, tables []sources.Source) (findings []Finding) {
	served := make([]string, len(tables))
	for i, source := range tables {
		served[i] = source.Name
	}
	for _, sink := range settings.Sinks {
		if !slices.ContainsFunc(served, sink.Covers) {
			findings = append(findings, Finding{Kind: "sink", Name: sink.Name}.ended("", sources.NoTableForSink(sink, served)))
		}
	}
	return findings
}
