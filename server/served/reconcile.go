package served

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/server/sources"
)

const (
	departureShownFor = 24 * time.Hour
	maxDepartures     = 100
)

var errDeparted = errors.New("it is no longer served")

func isDeparture(p Problem) bool { return errors.Is(p.Err, errDeparted) }

// reconcile starts and stops tables until they are the wanted ones. The caller holds the changing lock.
func (s *Set) reconcile(reloaded bool) {
	wanted, problems := s.wanted()
	for _, t := range s.Tables() {
		source, stays := wanted[t.Name]
		switch {
		case !stays:
			s.remove(t, reloaded)
		case !t.canBecome(source):
			t.close(change.Errorf(change.Unavailable, "its branch or its withheld columns have changed: subscribe again"))
			s.add(source, time.Time{})
		case reloaded || source.Catalog != t.Source().Catalog:
			t.configure(source)
			t.assign(t.tasks())
		}
		delete(wanted, t.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		s.add(wanted[name], s.soughtSince(wanted[name]))
		s.options.Logger.Info("watching", "table", name, "in", wanted[name].Origin)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, problem := range problems {
		at := slices.IndexFunc(s.problems, func(old Problem) bool { return old.Name == problem.Name })
		if at >= 0 {
			problems[i].Since = s.problems[at].Since
		} else if change.ReasonOf(problem.Err) == change.Conflict {
			s.options.Logger.Warn("leaving a table out", "error", problem.Err)
		}
	}
	s.problems = problems
}

// soughtSince returns since when the set has looked for a table that it finds only now, or zero for one that was there at the first look.
func (s *Set) soughtSince(source sources.Source) time.Time {
	current := s.entries.Load()
	at := slices.IndexFunc(s.searches, func(running *search) bool { return running.Covers(source.Name) && running.Catalog == source.Catalog })
	if current.names(source.Name) || at < 0 || !s.searches[at].looked && !current.reloaded {
		return time.Time{}
	}
	return current.coveredSince(source)
}

func (s *Set) add(source sources.Source, soughtSince time.Time) {
	t := s.newTable(source)
	t.configure(source)
	// Tasks that a reload adds later have not been waiting.
	t.soughtSince = soughtSince
	t.assign(t.tasks())
	t.soughtSince = time.Time{}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables[t.Name] = t
}

func (s *Set) remove(t *Table, reloaded bool) {
	why := "the table was dropped or renamed"
	if err := t.Watch().Status().Err; reloaded {
		why = "the settings leave the table out"
	} else if change.ReasonOf(err) == change.NotFound {
		why = err.Error()
	}
	cause := change.Errorf(change.NotFound, "%w, and its checkpoints are kept: %s", errDeparted, why)
	s.options.Logger.Warn("no longer serving", "table", t.Name, "cause", why)
	s.mu.Lock()
	delete(s.tables, t.Name)
	if !reloaded {
		s.departed = slices.DeleteFunc(s.departed, func(p Problem) bool { return p.Name == t.Name })
		s.departed = append(s.departed[max(0, len(s.departed)-maxDepartures+1):], Problem{Name: t.Name, Err: cause, Since: time.Now()})
	}
	s.mu.Unlock()
	t.close(cause)
}
