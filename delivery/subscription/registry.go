package subscription

import (
	"context"
	"errors"
	"regexp"
	"sync"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/text/names"
)

// ErrExists is the cause of the error for creating a subscription twice.
var ErrExists = errors.New("already exists")

var validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pM\pN._-]{1,128}$`) })

// Registry is one server's access to the subscriptions. It is safe for concurrent use.
type Registry struct {
	// Feeds, if it is set before the registry is used, finds the feed whose digests a subscription's journal stores.
	Feeds func(table string) (*feed.Feed, bool)

	store checkpoint.Store
	limit int
	flags []string

	mu      sync.Mutex
	readers map[string]*Reader
}

// NewRegistry returns a registry that lets each table have at most limit subscriptions. The flags are those of [delivery.Job].
func NewRegistry(store checkpoint.Store, limit int, flags []string) *Registry {
	return &Registry{store: store, limit: limit, flags: flags, readers: map[string]*Reader{}}
}

func keyOf(table, name string) checkpoint.Key {
	return checkpoint.Key{Kind: journal.Subscription, Table: table, Name: name}
}

// Create adds a subscription whose first reader starts at the cursor.
func (r *Registry) Create(ctx context.Context, table, name string, options Options, at change.Cursor) (Subscription, error) {
	if !validName().MatchString(name) {
		return Subscription{}, change.Errorf(change.InvalidArgument,
			"%.140q cannot name a subscription: use up to 128 letters, digits, dots, hyphens and underscores", name)
	}
	others, err := r.List(ctx, table)
	if err != nil {
		return Subscription{}, err
	}
	if len(others) >= r.limit {
		return Subscription{}, change.Errorf(change.Unsupported,
			"table %s has its limit of %d subscriptions: delete one, or raise max_subscriptions", table, r.limit)
	}
	var created Subscription
	err = journal.Update(ctx, r.store, keyOf(table, name), func(j *journal.Journal) (bool, error) {
		if j.Exists() {
			return false, Exists(table, name)
		}
		e, err := entryOf(j)
		e.Position, e.Branch, e.state = at, options.Branch, state{Options: options, Created: time.Now().UTC()}
		created = e.subscription()
		return true, err
	})
	return created, err
}

// Exists returns the error for creating a subscription twice.
func Exists(table, name string) error {
	return change.Errorf(change.Conflict, "subscription %q of table %s %w: read it, seek it or delete it", name, table, ErrExists)
}

// Get returns a subscription, or an error with the reason [change.NotFound].
func (r *Registry) Get(ctx context.Context, table, name string) (Subscription, error) {
	e, err := r.load(ctx, keyOf(table, name))
	if err != nil {
		return Subscription{}, err
	}
	return e.subscription(), nil
}

// List returns the subscriptions of a table, or of all tables for "", by table and name.
func (r *Registry) List(ctx context.Context, table string) ([]Subscription, error) {
	records, err := r.store.List(ctx, table)
	var all []Subscription
	for _, record := range records {
		if record.Kind == journal.Subscription {
			all = append(all, FromRecord(record))
		}
	}
	return all, err
}

// Seek moves a subscription to any cursor, and takes it from its reader.
func (r *Registry) Seek(ctx context.Context, table, name string, to change.Cursor) (Subscription, error) {
	var reader string
	e, err := r.update(ctx, keyOf(table, name), func(e *entry) (bool, error) {
		reader = e.Lease.Reader
		e.Position, e.Sequence, e.Steps, e.Move, e.Reset, e.Copied = to, 0, nil, "", false, false
		e.Secret, e.Lease = nil, lease{}
		return true, nil
	})
	if err != nil {
		return Subscription{}, err
	}
	r.evict(reader, superseded(e.Key))
	return e.subscription(), nil
}

// Delete removes a subscription, even a damaged one, and takes it from its reader.
func (r *Registry) Delete(ctx context.Context, table, name string) error {
	key := keyOf(table, name)
	e, err := r.load(ctx, key)
	if reason := change.ReasonOf(err); err != nil && reason != change.Damaged && reason != change.Unsupported {
		return err
	}
	if err := r.store.Delete(ctx, key, 0); err != nil {
		return err
	}
	if e != nil {
		r.evict(e.Lease.Reader, change.Errorf(change.NotFound, "subscription %q of table %s has been deleted", name, table))
	}
	return nil
}

// Acknowledge moves a subscription forward to a cursor that its reader was sent, and returns its position.
func (r *Registry) Acknowledge(ctx context.Context, table, name string, at change.Cursor, receipt string) (change.Cursor, error) {
	e, err := r.update(ctx, keyOf(table, name), func(e *entry) (bool, error) {
		step, err := e.check(at, receipt)
		if err != nil || !e.isBefore(step, at) {
			return false, err
		}
		e.Position, e.Sequence, e.Acknowledged = at, step, time.Now().UTC()
		_, e.Steps = splitAt(e.Steps, step, at)
		return true, nil
	})
	if err != nil {
		return change.Cursor{}, err
	}
	return e.Position, nil
}

// Advise adds the way out to the error of a subscription's reader.
func (r *Registry) Advise(err error, table, name string) error {
	return delivery.Advise(err, keyOf(table, name), r.flags)
}

// update saves an edit of a subscription that exists.
func (r *Registry) update(ctx context.Context, key checkpoint.Key, edit func(*entry) (changed bool, err error)) (e *entry, _ error) {
	err := journal.Update(ctx, r.store, key, func(j *journal.Journal) (_ bool, err error) {
		if !j.Exists() {
			return false, r.notFound(ctx, key)
		}
		if r.Feeds != nil {
			if source, served := r.Feeds(key.Table); served {
				j.Attach(source)
			}
		}
		if e, err = entryOf(j); err != nil {
			return false, err
		}
		return edit(e)
	})
	return e, err
}

func (r *Registry) load(ctx context.Context, key checkpoint.Key) (*entry, error) {
	return r.update(ctx, key, func(*entry) (bool, error) { return false, nil })
}

func (r *Registry) notFound(ctx context.Context, key checkpoint.Key) error {
	others, _ := r.List(ctx, key.Table) // only for a hint
	known := make([]string, len(others))
	for i, other := range others {
		known[i] = other.Name
	}
	return change.Errorf(change.NotFound, "table %s has no subscription %.140q%s", key.Table, key.Name, names.Suggestion(key.Name, known))
}
