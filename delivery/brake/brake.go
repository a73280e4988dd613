// Package brake holds a table's steps back: all of them while it is paused, and
// any that is above a number of rows until someone releases it or skips ahead.
//
// Its state is one record in the checkpoint store, so it outlives a restart and
// any replica can show or change it.
package brake

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/internal/broadcast"
)

// Kind is the kind of a brake's record in the checkpoint store.
const Kind = "brake"

const (
	stateVersion = 1
	// tick is how soon a replica notices what another has changed.
	tick = time.Second
	// A reader that waits renews its hold; one that has crashed or planned another step lets it lapse.
	renewEvery, lapseAfter = 5 * time.Second, 12 * time.Second
	// remembered is how many decisions are kept for readers that reach the step later.
	remembered   = 256
	storeTimeout = 5 * time.Second
)

// State is what a brake is doing.
type State struct {
	Paused bool   `json:"paused"`
	Held   []Hold `json:"held,omitempty"`
}

// Hold is a step that waits for a decision.
type Hold struct {
	Step string `json:"step"`
	From string `json:"from_snapshot_id,omitempty"`
	To   string `json:"snapshot_id,omitempty"`
	// Rows and Bytes are what the step would read. It has more row changes than Limit.
	Rows  int64     `json:"rows"`
	Bytes int64     `json:"bytes"`
	Limit int64     `json:"limit"`
	Since time.Time `json:"since"`
	Seen  time.Time `json:"seen"`
	// CommitMillis tells the step from an earlier one whose snapshot had the same ID. The first release's decisions lack it.
	CommitMillis int64 `json:"commit_ms,omitempty"`
}

func (h Hold) id() string {
	if h.CommitMillis == 0 {
		return h.From + ">" + h.To
	}
	return h.From + ">" + h.To + "@" + strconv.FormatInt(h.CommitMillis, 10)
}

type stored struct {
	Version int `json:"version"`
	State
	Released []string `json:"released,omitempty"`
	Skipped  []string `json:"skipped,omitempty"`
	// SkipEnds has the snapshot that each skip led to, once a reader has taken it.
	SkipEnds map[string]int64 `json:"skip_ends,omitempty"`
}

func (s stored) hold(id string) (Hold, bool) {
	at := slices.IndexFunc(s.Held, func(h Hold) bool { return h.id() == id })
	if at < 0 || time.Since(s.Held[at].Seen) > lapseAfter {
		return Hold{}, false
	}
	return s.Held[at], true
}

// Brake is one table's. It is safe for concurrent use.
type Brake struct {
	store checkpoint.Store
	key   checkpoint.Key

	// changed is sent when this replica changes the state.
	changed broadcast.Signal

	mu    sync.Mutex
	known stored
	fresh time.Time // until when known will do
}

// New returns the brake of a table. It reads nothing until it is used.
func New(store checkpoint.Store, table string) *Brake {
	return &Brake{store: store, key: checkpoint.Key{Kind: Kind, Table: table}}
}

// State returns the state as it was at most a second ago, or as last known while the store is out of reach.
func (b *Brake) State(ctx context.Context) (State, error) {
	known, err := b.recent(ctx)
	known.Held = unlapsed(known.Held)
	return known.State, err
}

func unlapsed(holds []Hold) []Hold {
	return slices.DeleteFunc(slices.Clone(holds), func(h Hold) bool { return time.Since(h.Seen) > lapseAfter })
}

// Pause holds every reader of the table, in the middle of a step too.
func (b *Brake) Pause(ctx context.Context) error {
	return b.edit(ctx, func(s *stored) error { s.Paused = true; return nil })
}

// Resume undoes Pause. It releases no held step.
func (b *Brake) Resume(ctx context.Context) error {
	return b.edit(ctx, func(s *stored) error { s.Paused = false; return nil })
}

// Release lets the held steps through, and returns them. A snapshot ID chooses those that end there; "" chooses all.
func (b *Brake) Release(ctx context.Context, snapshot string) ([]Hold, error) {
	return b.endHolds(ctx, snapshot, func(s *stored) *[]string { return &s.Released })
}

// Skip replaces each held step, and those after it, with one net step to the head. That is held in turn if it is too large.
// A reader that comes to the step later skips as far, and no further.
func (b *Brake) Skip(ctx context.Context, snapshot string) ([]Hold, error) {
	return b.endHolds(ctx, snapshot, func(s *stored) *[]string { return &s.Skipped })
}

// endHolds moves held steps to a list of decisions.
func (b *Brake) endHolds(ctx context.Context, snapshot string, decisions func(*stored) *[]string) (decided []Hold, err error) {
	err = b.edit(ctx, func(s *stored) error {
		decided = nil
		list := decisions(s)
		s.Held = slices.DeleteFunc(s.Held, func(h Hold) bool {
			if snapshot != "" && h.To != snapshot {
				return false
			}
			decided, *list = append(decided, h), append(*list, h.id())
			delete(s.SkipEnds, h.id())
			return true
		})
		*list = (*list)[max(0, len(*list)-remembered):]
		maps.DeleteFunc(s.SkipEnds, func(id string, _ int64) bool { return !slices.Contains(s.Skipped, id) })
		if len(decided) == 0 {
			return change.Errorf(change.NotFound, "table %q has no such step held: feedd status shows those that are", b.key.Table)
		}
		return nil
	})
	return decided, err
}

// noteSkipEnd records how far the first reader to take a skip goes.
func (b *Brake) noteSkipEnd(ctx context.Context, id string, end change.SnapshotRef) error {
	return b.edit(ctx, func(s *stored) error {
		if s.SkipEnds == nil {
			s.SkipEnds = map[string]int64{}
		}
		if _, taken := s.SkipEnds[id]; !taken {
			s.SkipEnds[id] = end.ID
			s.Held = slices.DeleteFunc(s.Held, func(h Hold) bool { return h.id() == id })
		}
		return nil
	})
}
