package withhold

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/table"
)

// Kind is that of the records of what a name's tables have withheld. There is one for each table, named by its UUID.
const Kind = "withheld"

const (
	recordVersion = 1
	// listedFields bounds the error that offers fields to choose from.
	listedFields = 40
)

// ErrDoubt is the cause of the error for a table of which it is not certain what to withhold.
var ErrDoubt = errors.New("what to withhold is in doubt")

// record is the state of a [checkpoint.Record]. Those of the first release have none.
type record struct {
	Version int              `json:"version"`
	Entries map[string]bound `json:"entries"`
}

// Keeper binds the setting of one table. It is safe for concurrent use.
type Keeper struct {
	name string
	// store is its own, and readOnly a server's. Either may be nil.
	store, readOnly checkpoint.Store
	// lock guards what follows: the last table, and what is on record for it.
	lock  *semaphore.Weighted
	table [16]byte
	own   map[string]bound
}

// NewKeeper returns the keeper of the table that is served under a name. Without a store, it remembers only while it lives.
func NewKeeper(name string, store checkpoint.Store) *Keeper {
	return &Keeper{name: name, store: store, lock: semaphore.NewWeighted(1)}
}

// Consult has a keeper without a store start from what a server has bound.
func (k *Keeper) Consult(store checkpoint.Store) { k.readOnly = store }

// Bind returns the fields to withhold from now on, once that is stored. From is the cursor that the reader resumes from, if any.
func (k *Keeper) Bind(ctx context.Context, version *table.Table, setting []string, from change.Cursor) (Fields, error) {
	if len(setting) == 0 {
		return nil, nil
	}
	entries := make([]string, len(setting))
	for i, entry := range setting {
		entries[i] = Fold(entry)
	}
	if err := k.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer k.lock.Release(1)
	b := binder{version: version, own: map[string]bound{}}
	if k.table == version.UUID() {
		maps.Copy(b.own, k.own)
	} else if k.readOnly != nil {
		stored, _, _ := k.readOnly.Get(ctx, k.keyOf(version)) // What cannot be read settles no doubt.
		state, _ := decode(stored)
		maps.Copy(b.own, state.Entries)
	}
	// A server's callers could forge a cursor. Whoever runs a command can read the files anyway.
	if k.store == nil && from.Table == version.UUID() {
		b.pinned = from.Withheld.IDs()
	}
	fields, err := b.bind(entries)
	if k.store != nil && (err != nil || k.table != version.UUID() || !reflect.DeepEqual(b.own, k.own)) {
		for again := true; again; again = change.ReasonOf(err) == change.Conflict {
			b = binder{version: version, own: map[string]bound{}, recorded: true}
			fields, err = k.bindStored(ctx, &b, entries)
		}
	}
	if err != nil {
		return nil, err
	}
	k.table, k.own = version.UUID(), b.own
	return fields, nil
}

func (k *Keeper) keyOf(version *table.Table) checkpoint.Key {
	return checkpoint.Key{Kind: Kind, Table: k.name, Name: uuid.UUID(version.UUID()).String()}
}

func (k *Keeper) bindStored(ctx context.Context, b *binder, entries []string) (Fields, error) {
	own := checkpoint.Record{Key: k.keyOf(b.version), Cursor: change.Cursor{Table: b.version.UUID()}}
	records, err := k.store.List(ctx, k.name)
	if err != nil {
		return nil, err
	}
	for _, stored := range records {
		if stored.Kind != Kind {
			continue
		}
		state, err := decode(stored)
		if err != nil {
			return nil, err
		}
		if stored.Key == own.Key {
			own.Revision = stored.Revision
			maps.Copy(b.own, state.Entries)
		} else {
			b.others = append(b.others, state.Entries)
		}
	}
	before := maps.Clone(b.own)
	fields, err := b.bind(entries)
	if err != nil || reflect.DeepEqual(before, b.own) {
		return fields, err
	}
	if own.State, err = json.Marshal(record{Version: recordVersion, Entries: b.own}); err == nil {
		_, err = k.store.Put(ctx, own)
	}
	return fields, err
}

func decode(stored checkpoint.Record) (state record, _ error) {
	switch {
	case stored.Err != nil || len(stored.State) == 0:
		return state, stored.Err
	case json.Unmarshal(stored.State, &state) != nil:
		return state, change.Errorf(change.Damaged, "the %s makes no sense: %w with `feedd checkpoint delete`", stored.Key, checkpoint.ErrUnreadable)
	case state.Version > recordVersion:
		return state, change.Errorf(change.Unsupported, "the %s has version %d and this feedd reads version %d: upgrade feedd", stored.Key, state.Version, recordVersion)
	default:
		return state, nil
	}
}

// doubt returns the refusal, which ends in entries that can be pasted into the setting.
func (b *binder) doubt(cause, action string, likely ...int) error {
	var fields []string
	for column := range b.version.Schema().Columns() {
		fields = append(fields, fmt.Sprintf("%d %q", column.ID, column.FullName()))
	}
	if len(fields) > listedFields {
		fields = append(fields[:listedFields:listedFields], "and more in the table's metadata")
	}
	pins := make([]string, len(likely))
	for i, id := range likely {
		pins[i] = fmt.Sprintf("'%d@%s'", id, uuid.UUID(b.version.UUID()))
	}
	return change.Errorf(change.Denied, "%w, since %s. Its fields are %s. In withhold, %s by ID and UUID, such as `%s`",
		ErrDoubt, cause, strings.Join(fields, ", "), action, strings.Join(pins, ", "))
}
