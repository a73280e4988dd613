package subscription

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
)

// roster is the record of a subscription's workers.
type roster []member

type member struct {
	Name string `json:"name"`
	// Stream tells a worker's present stream from its earlier ones.
	Stream   string    `json:"stream"`
	Until    time.Time `json:"until"`
	Shards   []int     `json:"shards,omitempty"`
	Leaving  []int     `json:"leaving,omitempty"`
	Finished bool      `json:"finished,omitempty"`
}

func (r roster) find(name string) *member {
	if at := slices.IndexFunc(r, func(m member) bool { return m.Name == name }); at >= 0 {
		return &r[at]
	}
	return nil
}

// share returns how many shards a member is to have. Those that have the most keep the odd ones, so that few move.
func (r roster) share(own *member, shards int) int {
	workers, ahead := 0, 0
	for _, other := range r {
		if other.Finished {
			continue
		}
		workers++
		if cmp.Or(len(own.Shards)-len(other.Shards), cmp.Compare(other.Name, own.Name)) < 0 {
			ahead++
		}
	}
	switch {
	case own.Finished:
		return 0
	case ahead < shards%workers:
		return shards/workers + 1
	default:
		return shards / workers
	}
}

// balance brings a member as near to its share as it can by itself, and reports whether it is there.
func (r roster) balance(own *member, shards int) bool {
	share := r.share(own, shards)
	if len(own.Shards) > share {
		own.Shards, own.Leaving = own.Shards[:share], append(own.Leaving, own.Shards[share:]...)
	}
	for shard := 0; shard < shards && len(own.Shards) < share; shard++ {
		if !slices.ContainsFunc(r, func(m member) bool { return slices.Contains(m.Shards, shard) || slices.Contains(m.Leaving, shard) }) {
			own.Shards = append(own.Shards, shard)
		}
	}
	return len(own.Shards) == share && len(own.Leaving) == 0
}

func rosterKey(table, name string) checkpoint.Key {
	return checkpoint.Key{Kind: kindWorkers, Table: table, Name: name}
}

// loadRoster leaves out the members whose places have lapsed.
func (r *Registry) loadRoster(ctx context.Context, key checkpoint.Key) (all roster, _ checkpoint.Record, _ error) {
	record, found, err := r.store.Get(ctx, key)
	if found && json.Unmarshal(record.State, &all) != nil {
		all = nil // Its workers find themselves missing, and join again.
	}
	return slices.DeleteFunc(all, func(m member) bool { return time.Now().After(m.Until) }), record, err
}

func (r *Registry) editRoster(ctx context.Context, key checkpoint.Key, edit func(roster) (roster, error)) error {
	for ctx.Err() == nil {
		all, record, err := r.loadRoster(ctx, key)
		if err != nil {
			return err
		}
		before := all.layout()
		if all, err = edit(all); err != nil {
			return err
		}
		switch text, _ := json.Marshal(all); {
		case string(text) == string(record.State) || len(all) == 0 && record.Revision == 0:
			return nil
		case len(all) == 0:
			err = r.store.Delete(ctx, key, record.Revision)
		default:
			_, err = r.store.Put(ctx, checkpoint.Record{Key: key, State: text, Revision: record.Revision})
		}
		if change.ReasonOf(err) == change.Conflict {
			continue
		}
		if err == nil && !maps.Equal(before, all.layout()) {
			r.reassigned.Send()
		}
		return err
	}
	return context.Cause(ctx)
}

// layout is the same for two rosters if one is only a renewal of the other.
func (r roster) layout() map[string][2]int {
	counts := map[string][2]int{}
	for _, m := range r {
		counts[m.Stream] = [2]int{len(m.Shards), len(m.Leaving)}
	}
	return counts
}
