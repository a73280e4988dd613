package check

import (
	"slices"

	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/sources"
)

// servedNames has the tables that entries name, and those that patterns have found.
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
	owners := sources.NewOwners(settings, r.named)
	for _, source := range r.found {
		if free, clash := owners.Free(source); clash != nil {
			clashes = append(clashes, Finding{Kind: "table", Name: source.Name}.ended("", clash))
		} else if free {
			owners.ByName[source.Name], tables = source, append(tables, source)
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
