package nessie

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"
)

// state is a table as it stood at one commit.
type state struct {
	hash    string
	key     key
	content content
	// What follows is known only if this commit itself changed the table.
	time time.Time
	// merged is the commit that it merged, if any.
	merged string
}

// stateAt finds the table at any reference, under whatever name it had there. It reports whether it existed.
// Where it did not, the state has a hash only if the reference exists.
func (h *history) stateAt(ctx context.Context, reference string, likely key) (state, bool, error) {
	if reference == "@"+h.head.hash {
		return h.head, true, nil
	}
	contents, hash, err := h.catalog.api.contents(ctx, reference, likely)
	if errors.Is(err, errNoReference) {
		return state{}, false, nil
	}
	if found := contents[likely.id()]; err != nil || found.ID == h.head.content.ID {
		return state{hash: hash, key: likely, content: found}, err == nil, err
	}
	entries, err := h.catalog.api.entries(ctx, "@"+hash, "entry.contentType == 'ICEBERG_TABLE'")
	at := slices.IndexFunc(entries, func(e entry) bool { return e.ContentID == h.head.content.ID })
	if err != nil || at < 0 {
		return state{hash: hash}, false, err
	}
	named := entries[at].Name
	contents, _, err = h.catalog.api.contents(ctx, "@"+hash, named)
	found, exists := contents[named.id()]
	return state{hash: hash, key: named, content: found}, exists, err
}

// changes returns the commits that changed the table, from a state back to its creation, through renames.
func (h *history) changes(ctx context.Context, from state) iter.Seq2[state, error] {
	return func(yield func(state, error) bool) {
		for more := true; more; {
			var err error
			if from, more, err = h.changesUnderName(ctx, from, yield); err != nil {
				yield(state{}, err)
				return
			}
		}
	}
}

// changesUnderName stops at a rename, and then returns the state before it.
func (h *history) changesUnderName(ctx context.Context, from state, yield func(state, error) bool) (before state, renamed bool, err error) {
	for entry, err := range h.catalog.api.log(ctx, "@"+from.hash, from.key) {
		if err != nil {
			return state{}, false, err
		}
		at := slices.IndexFunc(entry.Operations, func(op operation) bool { return op.Type == "PUT" && op.Content.ID == from.content.ID })
		if at < 0 {
			continue
		}
		put, meta := entry.Operations[at], entry.CommitMeta
		changed := state{hash: meta.Hash, key: put.Key, content: put.Content, time: meta.CommitTime}
		if len(meta.ParentCommitHashes) > 1 {
			changed.merged = meta.ParentCommitHashes[1]
		}
		if !yield(changed, nil) {
			return state{}, false, nil
		}
		// A rename is a put and a delete in one commit.
		if deleted := slices.IndexFunc(entry.Operations, func(op operation) bool { return op.Type == "DELETE" }); deleted >= 0 {
			return h.stateAt(ctx, "@"+entry.ParentCommitHash, entry.Operations[deleted].Key)
		}
	}
	return state{}, false, nil
}
