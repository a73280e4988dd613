package served

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/server/sources"
)

const (
	// firstPollTimeout bounds a discovered table's wait for the first look at the tables that withhold columns.
	firstPollTimeout = 2 * time.Second
	bindAgainAfter   = time.Second
)

// withholdCheck says whether a table may be served under one set of entries.
type withholdCheck struct {
	table   [16]byte
	entries *entries
	refusal error
}

// bindWithheld stores what each version of the table withholds, whether or not anyone reads it. By that record a later run also knows the table under any other name.
func (t *Table) bindWithheld(ctx context.Context, report func(Report)) error {
	for ctx.Err() == nil {
		watch := t.Watch()
		version, err := watch.Current(ctx)
		if err == nil {
			if err := t.Feed.BindWithheld(ctx, version); err != nil {
				return err
			}
			report(Report{Status: delivery.Status{Working: true}})
			_, err = watch.Next(ctx, version)
		}
		// A fault of the table is reported as the table's.
		if err != nil {
			_ = retry.Sleep(ctx, bindAgainAfter)
		}
	}
	return ctx.Err()
}

// checkWithheld refuses a table that a pattern has found if, as after a rename, it is one whose own entry withholds more.
func (t *Table) checkWithheld(ctx context.Context, id [16]byte) error {
	current := t.set.entries.Load()
	since := time.Now()
	if last := t.withholdCheck.Load(); last != nil && last.table == id {
		if last.entries == current {
			return last.refusal
		}
		// Only the settings are new, so one listing serves every table.
		since = current.loaded
	}
	checked := &withholdCheck{table: id, entries: current}
	if !current.names(t.Name) {
		owner, err := t.set.stricterOwner(ctx, current, t.Source(), id, since)
		if err != nil {
			return err
		}
		if owner != "" {
			checked.refusal = change.Errorf(change.Denied,
				"it is left out, since it is the table that was served as %q, which withholds columns: give it an entry of its own, or exclude it", owner)
		}
	}
	t.withholdCheck.Store(checked)
	return checked.refusal
}

// stricterOwner returns a name under which the table has been served and which withholds more than found does, or "".
func (s *Set) stricterOwner(ctx context.Context, current *entries, found sources.Source, id [16]byte, since time.Time) (string, error) {
	stricter := func(entry sources.Source) bool {
		return slices.ContainsFunc(entry.Settings.Withhold, func(column string) bool { return !slices.Contains(found.Settings.Withhold, column) })
	}
	if !slices.ContainsFunc(current.sources, stricter) {
		return "", nil
	}
	bounded, cancel := context.WithTimeout(ctx, firstPollTimeout)
	defer cancel()
	for _, entry := range current.sources {
		if other, served := s.Table(entry.Name); served && !entry.IsPattern() && stricter(entry) {
			if version, err := other.Watch().Current(bounded); err == nil && version.UUID() == id {
				return entry.Name, nil
			}
		}
	}
	names, err := s.namesOf(ctx, id, since)
	for _, name := range names {
		entry, known := current.of(name)
		// Two patterns may serve one table under two prefixes on purpose.
		otherPrefix := entry.IsPattern() && entry.Origin == found.Origin && strings.TrimPrefix(name, entry.Prefix) == found.Table.String()
		if known && name != found.Name && !otherPrefix && stricter(entry) {
			return name, nil
		}
	}
	return "", err
}

// namesOf returns the names that have a checkpoint in the table, by any listing that began after since.
func (s *Set) namesOf(ctx context.Context, id [16]byte, since time.Time) ([]string, error) {
	if err := s.checkpointNames.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.checkpointNames.lock.Release(1)
	if began := time.Now(); !s.checkpointNames.began.After(since) {
		records, err := s.options.Store.List(ctx, "")
		if err != nil {
			return nil, err
		}
		s.checkpointNames.began, s.checkpointNames.names = began, map[[16]byte][]string{}
		for _, record := range records {
			s.checkpointNames.names[record.Cursor.Table] = append(s.checkpointNames.names[record.Cursor.Table], record.Table)
		}
	}
	return s.checkpointNames.names[id], nil
}
