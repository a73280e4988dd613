package start

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/internal/wire/subject"
)

// listKey names the record of all the streams. It exists only while there is one.
var listKey = checkpoint.Key{Kind: "streams", Table: "*"}

// entry is a stream that was asked for. Its prefix is never used again.
type entry struct {
	Table   string        `json:"table"`
	Prefix  string        `json:"prefix"`
	Request subject.Start `json:"request"`
	From    change.Cursor `json:"from"`
	// Removing keeps the entry until the stream and its journal are gone.
	Removing bool `json:"removing,omitempty"`
}

type entries []entry

func (all entries) find(prefix string) *entry {
	if at := slices.IndexFunc(all, func(e entry) bool { return e.Prefix == prefix }); at >= 0 {
		return &all[at]
	}
	return nil
}

func (s *Service) load(ctx context.Context) (all entries, revision uint64, _ error) {
	record, found, err := s.options.Store.Get(ctx, listKey)
	if found && json.Unmarshal(record.State, &all) != nil {
		return nil, 0, change.Errorf(change.Damaged, "the %s makes no sense: %w", listKey, checkpoint.ErrUnreadable)
	}
	return all, record.Revision, err
}

// edit makes its change again if another replica wrote the list meanwhile.
func (s *Service) edit(ctx context.Context, apply func(entries) (entries, error)) error {
	defer signal(s.edited)
	for ctx.Err() == nil {
		all, revision, err := s.load(ctx)
		if err == nil {
			all, err = apply(all)
		}
		switch text, _ := json.Marshal(all); {
		case err != nil || len(all) == 0 && revision == 0:
			return err
		case len(all) == 0:
			err = s.options.Store.Delete(ctx, listKey, revision)
		default:
			_, err = s.options.Store.Put(ctx, checkpoint.Record{Key: listKey, State: text, Revision: revision})
		}
		if change.ReasonOf(err) != change.Conflict {
			return err
		}
	}
	return context.Cause(ctx)
}

func (s *Service) checkRoom(all entries) error {
	if len(slices.DeleteFunc(slices.Clone(all), func(e entry) bool { return e.Removing })) < s.options.Config.maxStreams() {
		return nil
	}
	return change.Errorf(change.Unsupported,
		"consumers have their limit of %d streams: delete one, wait until one is abandoned, or raise nats.start.max_streams", s.options.Config.maxStreams())
}

// drop has a table's stream removed, if there is one with the prefix.
func (s *Service) drop(ctx context.Context, table, prefix string) error {
	return s.edit(ctx, func(all entries) (entries, error) {
		if e := all.find(prefix); e != nil && e.Table == table {
			e.Removing = true
		}
		return all, nil
	})
}

// relist has a stream removed if the list lacks it. A NATS server that is behind may give an old list, and only a write finds that out.
func (s *Service) relist(ctx context.Context, e entry) error {
	return s.edit(ctx, func(all entries) (entries, error) {
		if e.Removing = true; all.find(e.Prefix) == nil {
			all = append(all, e)
		}
		return all, nil
	})
}

func (s *Service) remove(ctx context.Context, e entry) error {
	// The stream is found by its subjects, since it may have no journal.
	found, err := s.findStream(ctx, e)
	if err == nil {
		err = s.options.JS.DeleteStream(ctx, found.CachedInfo().Config.Name)
	}
	if err != nil && change.ReasonOf(err) != change.NotFound && !errors.Is(err, natsjs.ErrStreamNotFound) {
		return err
	}
	if err := s.options.Store.Delete(ctx, checkpoint.Key{Kind: journal.Replay, Table: e.Table, Name: e.Prefix}, 0); err != nil {
		return err
	}
	return s.edit(ctx, func(all entries) (entries, error) {
		return slices.DeleteFunc(all, func(other entry) bool { return other.Prefix == e.Prefix }), nil
	})
}
