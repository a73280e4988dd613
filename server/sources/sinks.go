package sources

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/server/sources/discovery"
	"github.com/feedd/feedd/sinks"
)

// sinkListingTime bounds the listings that look for the sinks' tables. A slow catalog is no reason to refuse the settings.
const sinkListingTime = 5 * time.Second

// CheckSinks refuses a sink whose table no entry can serve, or is a slip for one that a pattern finds.
// It returns the sinks that have to wait for a pattern to find their table.
func CheckSinks(ctx context.Context, configs []sinks.Config, all []Source) (waiting []sinks.Config, err error) {
	ctx, cancel := context.WithTimeout(ctx, sinkListingTime)
	defer cancel()
	patterns := slices.DeleteFunc(slices.Clone(all), func(source Source) bool { return !source.IsPattern() })
	served, unlisted := ServedNames(ctx, slices.DeleteFunc(slices.Clone(all), Source.IsPattern))
	isServed := func(sink sinks.Config) bool { return slices.ContainsFunc(served, sink.Covers) }
	if slices.ContainsFunc(configs, func(sink sinks.Config) bool { return !isServed(sink) }) {
		served, unlisted = ServedNames(ctx, all)
	}
	for _, sink := range configs {
		switch {
		case isServed(sink):
		case sink.IsPattern() && len(patterns) > 0:
			waiting = append(waiting, sink)
		case !slices.ContainsFunc(patterns, func(pattern Source) bool { return pattern.Covers(sink.Table) }):
			return nil, NoTableForSink(sink, served)
		case unlisted == nil && names.IsTypo(sink.Table, served):
			return nil, change.Errorf(change.InvalidArgument, "%w; if that table is yet to be created, give it an entry of its own under tables", NoTableForSink(sink, served))
		default:
			waiting = append(waiting, sink)
		}
	}
	return waiting, nil
}

// ServedNames returns the names of the tables that the sources stand for now. With an error, they are only some.
func ServedNames(ctx context.Context, all []Source) (served []string, unlisted error) {
	for _, source := range all {
		if !source.IsPattern() {
			served = append(served, source.Name)
			continue
		}
		found, err := discovery.List(ctx, source.Catalog, source.Patterns)
		unlisted = cmp.Or(unlisted, err)
		for _, name := range found {
			served = append(served, source.Match(name).Name)
		}
	}
	slices.Sort(served)
	return slices.Compact(served), unlisted
}

// NoTableForSink is the error for a sink whose table is not among the served ones.
func NoTableForSink(sink sinks.Config, served []string) error {
	return change.Errorf(change.InvalidArgument, "sink %q reads table %q, which is not served%s", sink.Name, sink.Table, names.Suggestion(sink.Table, served))
}
