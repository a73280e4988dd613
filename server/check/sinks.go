package check

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/server/sources"
	"github.com/feedd/feedd/sinks"
)

// sinks returns a finding for each sink of each table that can be loaded. What is wrong with the others has been said.
func (c checker) sinks(ctx context.Context, tables []sources.Source) []Finding {
	findings := make([][]Finding, len(tables))
	var pools sinks.Pools
	var group errgroup.Group
	group.SetLimit(parallelTables)
	for i, source := range tables {
		group.Go(func() error {
			for _, sink := range c.settings.SinksOf(source.Name) {
				if found, tried := c.sink(ctx, source, sinks.Job{Config: sink, Pools: &pools}); tried {
					findings[i] = append(findings[i], found)
				}
			}
			return nil
		})
	}
	_ = group.Wait()
	return slices.Concat(findings...)
}

func (c checker) sink(ctx context.Context, source sources.Source, job sinks.Job) (_ Finding, tried bool) {
	found := Finding{Kind: "sink", Name: job.Config.Name}.ended(c.within(ctx, func(ctx context.Context) (detail string, err error) {
		version, err := source.Catalog.Load(ctx, source.Table, nil)
		if err != nil {
			return "", err
		}
		options, err := source.Settings.Options()
		if err != nil {
			return "", err
		}
		job.Job, tried = delivery.Job{Feed: feed.New(source.Name, feed.Fixed(version), c.engine, options), Options: options}, true
		return sinks.Probe(ctx, job)
	}))
	found.Detail = source.Name + ": " + found.Detail
	return found, tried
}
