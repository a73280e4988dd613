package subscription

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/internal/broadcast"
	"github.com/feedd/feedd/delivery/internal/shard"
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

	placements shard.Cache
	// reassigned is sent when this server changes which worker has a shard.
	reassigned broadcast.Signal

	mu      sync.Mutex
	readers map[string]*Reader
}

// NewRegistry returns a registry that lets each table have at most limit subscriptions. The flags are those of [delivery.Job].
func NewRegistry(store checkpoint.Store, limit int, flags []string) *Registry {
	return &Registry{store: store, limit: limit, flags: flags, readers: map[string]*Reader{}}
}

// Create adds a subscription whose first reader starts at the cursor.
func (r *Registry) Create(ctx context.Context, table, name string, settings Settings, at change.Cursor) (Subscription, error) {
	if !validName().MatchString(name) {
		return Subscription{}, change.Errorf(change.InvalidArgument,
			"%.140q cannot name a subscription: use up to 128 letters, digits, dots, hyphens and underscores", name)
	}
	others, err := r.List(ctx, table)
	if err != nil {
		return Subscription{}, err
	}
	if len(slices.DeleteFunc(others, func(other Subscription) bool { return other.Shard > 0 || other.Name == name })) >= r.limit {
		return Subscription{}, change.Errorf(change.Unsupported,
			"table %s has its limit of %d subscriptions: delete one, or raise max_subscriptions", table, r.limit)
	}
	err = r.put(ctx, keyOf(table, name, 0), func(e *entry) (bool, error) {
		if e.Exists() {
			return false, Exists(table, name)
		}
		e.state = state{Settings: settings, Created: time.Now().UTC()}
		e.moveTo(at)
		if settings.Shards > 1 {
			e.Creating = at
		}
		return true, nil
	})
	if err != nil {
		return Subscription{}, err
	}
	return r.Get(ctx, table, name, 0)
}

// complete creates the other shards of a subscription, whoever began to.
func (r *Registry) complete(ctx context.Context, first *entry) error {
	for shard := 1; shard < first.Shards; shard++ {
		err := r.put(ctx, keyOf(first.Key.Table, first.Key.Name, shard), func(e *entry) (bool, error) {
			if e.Created.Equal(first.Created) {
				return false, nil
			}
			e.state = state{Settings: first.Settings, Created: first.Created}
			e.moveTo(first.Creating)
			return true, nil
		})
		if err != nil {
			return err
		}
	}
	_, err := r.update(ctx, first.Key, func(e *entry) (bool, error) {
		e.Creating = change.Cursor{}
		return e.Created.Equal(first.Created), nil
	})
	return err
}

// Exists returns the error for creating a subscription twice.
func Exists(table, name string) error {
	return change.Errorf(change.Conflict, "subscription %q of table %s %w: read it, seek it or delete it", name, table, ErrExists)
}

// Get returns a shard of a subscription, which is 0 for one without shards, or an error with the reason [change.NotFound].
func (r *Registry) Get(ctx context.Context, table, name string, shard int) (Subscription, error) {
	e, err := r.load(ctx, keyOf(table, name, 0))
	if err == nil && !e.Creating.IsZero() {
		err = r.complete(ctx, e)
	}
	if err == nil && shard != 0 {
		e, err = r.load(ctx, keyOf(table, name, shard))
	}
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

// Seek moves a subscription to any cursor, and takes it from its readers. The first shard stands for all, and any other for itself.
func (r *Registry) Seek(ctx context.Context, sought Subscription, to change.Cursor) (Subscription, error) {
	last := sought.Shard
	if last == 0 {
		last = max(0, sought.Shards-1)
	}
	// The first comes last, since it keeps an operator's request until all have moved.
	for shard := last; shard >= sought.Shard; shard-- {
		key, reader := keyOf(sought.Table, sought.Name, shard), ""
		err := r.put(ctx, key, func(e *entry) (bool, error) {
			if !e.Exists() && shard == 0 {
				return false, r.notFound(ctx, key)
			}
			reader, e.Settings, e.Created = e.Lease.Reader, sought.Settings, sought.Created
			e.moveTo(to)
			return true, nil
		})
		if err != nil {
			return Subscription{}, err
		}
		r.evict(reader, superseded(key))
	}
	return r.Get(ctx, sought.Table, sought.Name, sought.Shard)
}

// Delete removes a subscription, even a damaged one, and takes it from its readers.
func (r *Registry) Delete(ctx context.Context, table, name string) error {
	all, err := r.List(ctx, table)
	if err != nil {
		return err
	}
	if all = slices.DeleteFunc(all, func(other Subscription) bool { return other.Name != name }); len(all) == 0 {
		return r.notFound(ctx, keyOf(table, name, 0))
	}
	for _, one := range all {
		e, _ := r.load(ctx, one.Key()) // only to end its reader at once
		if err := r.store.Delete(ctx, one.Key(), 0); err != nil {
			return err
		}
		if e != nil {
			r.evict(e.Lease.Reader, change.Errorf(change.NotFound, "subscription %q of table %s has been deleted", name, table))
		}
	}
	return nil
}

// Acknowledge moves a subscription forward to a cursor that its reader was sent, and returns its position.
func (r *Registry) Acknowledge(ctx context.Context, table, name string, shard int, at change.Cursor, receipt string) (change.Cursor, error) {
	e, err := r.update(ctx, keyOf(table, name, shard), func(e *entry) (bool, error) {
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
	return delivery.Advise(err, keyOf(table, name, 0), r.flags)
}

// update saves an edit of a subscription that exists.
func (r *Registry) update(ctx context.Context, key checkpoint.Key, edit func(*entry) (changed bool, err error)) (e *entry, _ error) {
	err := r.put(ctx, key, func(found *entry) (bool, error) {
		if !found.Exists() {
			return false, r.notFound(ctx, key)
		}
		e = found
		return edit(e)
	})
	return e, err
}

// put saves an edit of a subscription that may not exist.
func (r *Registry) put(ctx context.Context, key checkpoint.Key, edit func(*entry) (changed bool, err error)) error {
	return journal.Update(ctx, r.store, key, func(j *journal.Journal) (bool, error) {
		if r.Feeds != nil {
			if source, served := r.Feeds(key.Table); served {
				j.Attach(source)
			}
		}
		e, err := entryOf(j)
		if err != nil {
			return false, err
		}
		return edit(e)
	})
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
