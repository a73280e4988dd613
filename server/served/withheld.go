package served

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/server/sources"
)

const (
	// firstPollPatience bounds a discovered table's wait for the first look at the tables that withhold columns.
	firstPollPatience = 2 * time.Second
	noteAgainAfter    = time.Second
)

// verdict says whether a table may be served under one set of entries.
type verdict struct {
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
		// What ails the table is reported as the table's.
		if err != nil {
			select {
			case <-time.After(noteAgainAfter):
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}

// admit refuses a table that a pattern has found if, as after a rename, it is one whose own entry withholds more.
func (t *Table) admit(ctx context.Context, id [16]byte) error {
	current := t.set.entries.Load()
	since := time.Now()
	if last := t.verdict.Load(); last != nil && last.table == id {
		if last.entries == current {
			return last.refusal
		}
		// Only the settings are new, so one listing serves every table.
		since = current.loaded
	}
	judged := &verdict{table: id, entries: current}
	if !current.names(t.Name) {
		owner, err := t.set.stricterOwner(ctx, current, t.Source(), id, since)
		if err != nil {
			return err
		}
		if owner != "" {
			judged.refusal = change.Errorf(change.Denied,
				"it is left out, since it is the table that was served as %q, which withholds columns: give it an entry of its own, or exclude it", owner)
		}
	}
	t.verdict.Store(judged)
	return judged.refusal
}

// stricterOwner returns a name under which the table has been served and which withholds more than found does, or "".
func (s *Set) stricterOwner(ctx context.Context, current *entries, found sources.Source, id [16]byte, since time.Time) (string, error) {
	stricter := func(entry sources.Source) bool {
		return slices.ContainsFunc(entry.Settings.Withhold, func(column string) bool { return !slices.Contains(found.Settings.Withhold, column) })
	}
	if !slices.ContainsFunc(current.sources, stricter) {
		return "", nil
	}
	patient, cancel := context.WithTimeout(ctx, firstPollPatience)
	defer cancel()
	for _, entry := range current.sources {
		if other, served := s.Table(entry.Name); served && !entry.IsPattern() && stricter(entry) {
			if version, err := other.Watch().Current(patient); err == nil && version.UUID() == id {
				return entry.Name, nil
			}
		}
	}
	names, err := s.namesOf(ctx, id, since)
	for _, name := range names {
		entry, known := current.of(name)
		// Two patterns may serve one table under two prefixes on purpose.
		twin := entry.IsPattern() && entry.Origin == found.Origin && strings.TrimPrefix(name, entry.Prefix) == found.Table.String()
		if known && name != found.Name && !twin && stricter(entry) {
			return name, nil
		}
	}
	return "", err
}

// namesOf returns the names that have a checkpoint in the table, by any listing that began after since.
func (s *Set) namesOf(ctx context.Context, id [16]byte, since time.Time) ([]string, error) {
	if err := s.census.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.census.turn.Release(1)
	if began := time.Now(); !s.census.began.After(since) {
		records, err := s.options.Store.List(ctx, "")
		if err != nil {
			return nil, err
		}
		s.census.began, s.census.names = began, map[[16]byte][]string{}
		for _, record := range records {
			s.census.names[record.Cursor.Table] = append(s.census.names[record.Cursor.Table], record.Table)
		}
	}
	return s.census.names[id], nil
}
