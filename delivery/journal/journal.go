// Package journal is the one record that every durable reader keeps in the checkpoint store: its
// confirmed position, and the steps that its destination may have, with whatever decides their bytes.
//
// Retention tags, lag, status and "feedd checkpoint" read nothing else, so they work alike for all readers.
package journal

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/feed"
)

// The kinds of durable reader, as a [checkpoint.Key] has them.
const (
	Publisher    = "nats"
	Replay       = "replay"
	Subscription = "subscription"
	Sink         = "sink"
)

// IsJournal reports whether the record with a key is a journal.
func IsJournal(key checkpoint.Key) bool {
	return slices.Contains([]string{Publisher, Replay, Subscription, Sink}, key.Kind)
}

// Journal is one reader's record. It is for one goroutine, but for [Journal.Check].
type Journal struct {
	Key checkpoint.Key `json:"-"`
	// Position is where the reader resumes, or zero if it has yet to start.
	Position change.Cursor `json:"-"`
	// Sequence is the destination's own count at that position: of messages, batches, files or steps.
	Sequence uint64 `json:"sequence,omitempty"`
	// Steps are the confirmed steps that the destination may yet lose, and then the pending ones.
	Steps []Step `json:"-"`
	// Branch is the one that the reader follows, or "" for the table's.
	Branch string `json:"branch,omitempty"`
	// Stream names the NATS stream, if the destination is one.
	Stream string `json:"stream,omitempty"`
	// Move and Reset are an operator's requests, which the reader carries out.
	Move  string `json:"move,omitempty"`
	Reset bool   `json:"reset,omitempty"`
	// Copied says that the record came from a copy of its folder, so the destination may have had more than it tells.
	Copied bool `json:"copied,omitempty"`

	// Digests are of the position's snapshots, as far as an attached feed knew them.
	Digests []feed.Digest `json:"digests,omitempty"`

	source *feed.Feed
	// state is the destination's own part: a json.RawMessage until it is bound.
	state any
	store checkpoint.Store
	// mu keeps a check from seeing a save half done.
	mu       sync.Mutex
	revision uint64
}

// Step is a step that a destination has, or may have.
type Step struct {
	// Start is the place before its first event. See [feed.Options.Pending] for what else it can stand for.
	Start change.Cursor `json:"start,omitzero"`
	// Number is the destination's own for the step.
	Number uint64 `json:"number,omitempty"`
	// Until is 0 while the step is pending. Once it is confirmed, it is the Unix time after which it can no longer be lost.
	Until int64 `json:"until,omitempty"`
	feed.CommitInfo
	// Recipe is set if the step must come again with the very same bytes, whatever the settings are by then. Steps share them.
	Recipe *Recipe `json:"-"`
}

// Recipe is all that decides a step's bytes, besides its cursor.
type Recipe struct {
	View feed.View `json:"view,omitzero"`
	// Layout is the destination's own.
	Layout json.RawMessage `json:"layout,omitempty"`
}

// ErrChanged is the cause of the error for saving a journal that someone else has written. Starting from their record cures it.
var ErrChanged = errors.New("was changed by another writer")

// Load returns the journal with a key. One that does not exist is empty.
func Load(ctx context.Context, store checkpoint.Store, key checkpoint.Key) (*Journal, error) {
	record, found, err := store.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	j := &Journal{Key: key}
	if found {
		if j, err = Decode(record); err != nil {
			return nil, err
		}
	}
	j.store = store
	return j, nil
}

// Update saves an edit of a journal, and makes it again if someone else wrote the journal meanwhile.
func Update(ctx context.Context, store checkpoint.Store, key checkpoint.Key, edit func(*Journal) (changed bool, err error)) error {
	for ctx.Err() == nil {
		j, err := Load(ctx, store, key)
		if err != nil {
			return err
		}
		if changed, err := edit(j); err != nil || !changed {
			return err
		}
		if err := j.Save(ctx); !errors.Is(err, ErrChanged) {
			return err
		}
	}
	return context.Cause(ctx)
}

// Attach gives the reader's feed the journal's digests, and has each save store those of the position.
func (j *Journal) Attach(source *feed.Feed) {
	j.source = source
	source.AddDigests(j.Digests)
}

// Exists reports whether the journal has ever been saved.
func (j *Journal) Exists() bool { return j.revision != 0 }

// Bind reads the destination's own part into what state points to. Each save then writes that as it is by then.
func (j *Journal) Bind(state any) error {
	if raw, _ := j.state.(json.RawMessage); len(raw) > 0 {
		if err := json.Unmarshal(raw, state); err != nil {
			return j.Damaged(err)
		}
	}
	j.state = state
	return nil
}

// Damaged returns the error for a journal that makes no sense.
func (j *Journal) Damaged(cause error) error {
	return change.Errorf(change.Damaged, "the %s makes no sense (%w): %w", j.Key, cause, checkpoint.ErrUnreadable)
}

// Pending returns the steps that are not confirmed.
func (j *Journal) Pending() []Step {
	at := slices.IndexFunc(j.Steps, func(s Step) bool { return s.Until == 0 })
	if at < 0 {
		return nil
	}
	return j.Steps[at:]
}

// Unsynced returns the confirmed steps that a destination could still lose at a time.
func (j *Journal) Unsynced(at time.Time) []Step {
	return slices.DeleteFunc(slices.Clone(j.Steps), func(s Step) bool { return s.Until == 0 || s.Until < at.Unix() })
}

// Starts returns the steps as [feed.Options.Pending] takes them.
func Starts(steps []Step) (starts []change.Cursor) {
	for _, s := range steps {
		starts = append(starts, s.Start)
	}
	return starts
}

// Save replaces the record that was last loaded or saved. It is on stable storage once Save returns.
func (j *Journal) Save(ctx context.Context) error {
	if j.source != nil {
		j.source.AddDigests(j.Digests) // other readers' may have taken their place
		j.Digests = j.source.Digests(j.Position)
	}
	state, err := j.encode()
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	revision, err := j.store.Put(ctx, checkpoint.Record{Key: j.Key, Cursor: j.Position, State: state, Revision: j.revision})
	if change.ReasonOf(err) == change.Conflict {
		return j.changed()
	}
	if err == nil {
		j.revision = revision
	}
	return err
}

// Check returns the error that the next save would have, if someone else has written the journal. Any goroutine may call it.
func (j *Journal) Check(ctx context.Context) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	record, _, err := j.store.Get(ctx, j.Key)
	if err == nil && record.Revision != j.revision {
		return j.changed()
	}
	return err
}

// Delete removes the record that was last loaded or saved.
func (j *Journal) Delete(ctx context.Context) error {
	err := j.store.Delete(ctx, j.Key, j.revision)
	if change.ReasonOf(err) == change.Conflict {
		return j.changed()
	}
	return err
}

func (j *Journal) changed() error {
	return change.Errorf(change.Unavailable, "the %s %w", j.Key, ErrChanged)
}
