package grpc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/internal/text/names"
)

// A subscription to a pattern is one of that name on each table that matches. A table that joins takes the settings of any other's.

const (
	maxPatternBytes = 1 << 10
	// tablesAtOnce is how many tables one call works on side by side.
	tablesAtOnce = 16
	// startingTime is how long after "latest" was asked for a table that was there then may still start at that moment.
	startingTime = time.Minute
)

// isPattern lets a table that has a wildcard in its name be read by that name.
func (s *service) isPattern(text string) bool {
	if !names.IsPattern(text) || len(text) > maxPatternBytes {
		return false
	}
	_, isName := s.tables.Feed(text)
	return !isName
}

func matches(pattern, table string) bool {
	return names.Patterns{Include: []string{pattern}}.Match(table)
}

// tablesOf returns the tables that a name or a pattern stands for, of those that the caller may read. It fails if there is none.
func (s *service) tablesOf(ctx context.Context, text string) ([]string, error) {
	if !s.isPattern(text) {
		_, err := s.feedOf(ctx, text, toRead)
		return []string{text}, err
	}
	if tables := slices.DeleteFunc(s.readable(ctx), func(table string) bool { return !matches(text, table) }); len(tables) > 0 {
		return tables, nil
	}
	return nil, cmp.Or(s.tables.Unlisted(text), change.Errorf(change.NotFound,
		"the pattern %.200q matches no table that this server follows and the caller may read: feedd status lists those", text))
}

// subscriptionsOf returns those of a table or a pattern that the caller may read, also of tables that are no longer served.
func (s *service) subscriptionsOf(ctx context.Context, text string) ([]subscription.Subscription, error) {
	if !s.isPattern(text) {
		if err := s.permit(ctx, text, toRead); err != nil {
			return nil, err
		}
		return s.subscriptions.List(ctx, text)
	}
	all, err := s.subscriptions.List(ctx, "")
	return slices.DeleteFunc(all, func(one subscription.Subscription) bool {
		return !matches(text, one.Table) || s.authorize(ctx, one.Table, toRead) != nil
	}), err
}

// named returns the subscriptions of one name on a pattern's tables, by their first shards. It fails if there is none.
func (s *service) named(ctx context.Context, pattern, name string) ([]subscription.Subscription, error) {
	all, err := s.subscriptionsOf(ctx, pattern)
	all = slices.DeleteFunc(all, func(one subscription.Subscription) bool { return one.Name != name || one.Shard > 0 })
	if err == nil && len(all) == 0 {
		err = change.Errorf(change.NotFound, "no table that matches %.200q has a subscription %.140q", pattern, name)
	}
	return all, err
}

// template returns the subscription whose settings a table takes when it joins.
func (s *service) template(ctx context.Context, text, name string) (subscription.Subscription, error) {
	if !s.isPattern(text) {
		return s.subscriptions.Get(ctx, text, name, 0)
	}
	all, err := s.named(ctx, text, name)
	if err != nil {
		return subscription.Subscription{}, err
	}
	// The oldest tells when the subscription began.
	slices.SortStableFunc(all, func(a, b subscription.Subscription) int { return a.Created.Compare(b.Created) })
	sound := all[max(0, slices.IndexFunc(all, func(one subscription.Subscription) bool { return one.Err == nil }))]
	return sound, sound.Err
}

// administered returns the tables that a subscription of a table or a pattern is on, if the caller may administer them all.
func (s *service) administered(ctx context.Context, text, name string) (tables []string, _ error) {
	if !s.isPattern(text) {
		return []string{text}, s.permit(ctx, text, toAdminister)
	}
	all, err := s.named(ctx, text, name)
	for _, one := range all {
		tables, err = append(tables, one.Table), cmp.Or(err, s.permit(ctx, one.Table, toAdminister))
	}
	return tables, err
}

// checkPositions refuses, for a pattern, the positions that only one table can have.
func (s *service) checkPositions(text string, positions ...feed.Position) error {
	if s.isPattern(text) && slices.ContainsFunc(positions, feed.Position.IsFixed) {
		return change.Errorf(change.InvalidArgument,
			"a snapshot ID or a cursor is one table's, and %.200q is a pattern: use a time, a tag, earliest, current or latest, or give each table its cursor", text)
	}
	return nil
}

// createAll is create for a pattern. A table for which it fails is tried again when it is read, and its fault is told there.
func (s *service) createAll(ctx context.Context, pattern, name string, settings subscription.Settings, from feed.Position) (subscription.Subscription, error) {
	existing, err := s.template(ctx, pattern, name)
	if change.ReasonOf(err) != change.NotFound {
		return existing, cmp.Or(err, subscription.Exists(pattern, name))
	}
	tables, err := s.tablesOf(ctx, pattern)
	if err = cmp.Or(err, s.checkPositions(pattern, from), s.checkSplits(pattern, len(tables)*max(1, settings.Shards))); err != nil {
		return existing, err
	}
	settings.From = from.String()
	created, err := eachTable(tables, func(table string) (subscription.Subscription, error) {
		one, err := s.create(ctx, table, name, settings, from)
		if errors.Is(err, subscription.ErrExists) {
			err = one.Accepts(settings.Options, settings.Shards)
		}
		return one, err
	})
	if len(created) == 0 {
		return existing, err
	}
	return created[0], nil
}

// eachTable returns the results of the tables for which work succeeded, and the first error of any other.
func eachTable[T any](tables []string, work func(table string) (T, error)) (results []T, _ error) {
	all, errs := make([]T, len(tables)), make([]error, len(tables))
	var working errgroup.Group
	working.SetLimit(tablesAtOnce)
	for i, table := range tables {
		working.Go(func() error {
			defer panics.Recover(&errs[i])
			all[i], errs[i] = work(table)
			return nil
		})
	}
	_ = working.Wait()
	for i, result := range all {
		if errs[i] == nil {
			results = append(results, result)
		}
	}
	return results, cmp.Or(errs...)
}

// joiningAt returns where a table starts that was not there, or not ready, when a position was asked for.
// All that a new table has came after "latest", whatever its writer's clock says. A stream that resumes
// cannot tell a new table from an old one, and so starts both at the earliest commit, which skips nothing.
func joiningAt(from feed.Position, f *feed.Feed, asked time.Time) feed.Position {
	switch {
	case from != feed.Latest():
		return from
	case f.Created().Before(asked) && time.Since(asked) < startingTime:
		return feed.AtTime(asked)
	default:
		return feed.Earliest()
	}
}
