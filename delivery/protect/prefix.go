package protect

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
)

// state is the JSON in the record of the kind [Kind].
type state struct {
	Version int    `json:"version"`
	Prefix  string `json:"prefix"`
}

// prefixOf returns "" for a record that this release cannot read.
func prefixOf(record checkpoint.Record) string {
	var stored state
	if json.Unmarshal(record.State, &stored) != nil || stored.Version != 1 {
		return ""
	}
	return stored.Prefix
}

func (g *Guard) loadPrefix(ctx context.Context) error {
	key := checkpoint.Key{Kind: Kind, Table: g.feed.Name()}
	for g.prefix == "" {
		record, found, err := g.store.Get(ctx, key)
		if err != nil {
			return err
		}
		if found {
			if g.prefix = prefixOf(record); g.prefix == "" {
				return change.Errorf(change.Unsupported, "this feedd cannot read the %s: upgrade feedd, or drop it with `feedd checkpoint delete`", key)
			}
			continue
		}
		encoded, _ := json.Marshal(state{Version: 1, Prefix: "feedd-" + strings.ToLower(rand.Text()[:8]) + "-"})
		if _, err = g.store.Put(ctx, checkpoint.Record{Key: key, State: encoded}); err != nil && change.ReasonOf(err) != change.Conflict {
			return err
		}
	}
	return nil
}

func tagOf(prefix string, snapshot int64) string { return prefix + strconv.FormatInt(snapshot, 10) }
