package nessie

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"reflect"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// history is the [table.CatalogHistory] of a table as of one Nessie commit.
//
// A snapshot's locator is a commit whose metadata file holds it, which finds it again even
// after its branch was assigned an older commit. A snapshot that names its parent keeps it.
// For one that does not, the parent is the newest older snapshot that the log shows before it.
type history struct {
	catalog   *Catalog
	reference string
	head      state
	version   *table.Table // with the history of its own metadata
	options   table.Options
}

type snapshotKey struct {
	content string
	ref     change.SnapshotRef
}

func refAt(at state, id int64) change.SnapshotRef {
	// A locator is in every cursor, so its length counts.
	hash, _ := hex.DecodeString(at.hash)
	return change.SnapshotRef{ID: id, Locator: base64.RawURLEncoding.EncodeToString(hash), Valid: true}
}

func (h *history) Head(ctx context.Context, branch string) (*table.Snapshot, error) {
	if branch != "" && branch != h.reference && (branch != table.MainBranch || h.reference != defaultBranch) {
		return nil, change.Errorf(change.NotFound,
			"a table in Nessie has no branch %q of its own: for that Nessie branch, leave the branch out and add @%s to the table's name", branch, branch)
	}
	snapshot, err := h.current(ctx, h.head)
	if id := h.head.content.SnapshotID; snapshot == nil && err == nil && id != noSnapshot {
		err = change.Errorf(change.Damaged, "Nessie points to snapshot %d, which metadata file %q does not have", id, h.version.MetadataLocation())
	}
	return snapshot, err
}

func (h *history) current(ctx context.Context, at state) (*table.Snapshot, error) {
	if at.content.SnapshotID == noSnapshot {
		return nil, nil
	}
	return h.within(ctx, at, at.content.SnapshotID)
}

func (h *history) Parent(ctx context.Context, child *table.Snapshot) (*table.Snapshot, error) {
	if child.Parent.Valid && child.Parent.Locator == child.Ref.Locator {
		// A long history in one metadata file is walked without a request.
		if parent := stored(ctx, child.Table, child.Parent.ID); parent != nil && parent.Parent.Valid {
			return located(parent, child.Parent), nil
		}
	}
	return h.Snapshot(ctx, child.Parent)
}

func (h *history) Snapshot(ctx context.Context, ref change.SnapshotRef) (*table.Snapshot, error) {
	if !ref.Valid {
		return nil, nil
	}
	if snapshot, ok := h.catalog.snapshots.get(snapshotKey{h.head.content.ID, ref}); ok {
		return snapshot, nil
	}
	if hash, err := base64.RawURLEncoding.DecodeString(ref.Locator); err == nil && len(hash) > 0 {
		at, exists, err := h.stateAt(ctx, "@"+hex.EncodeToString(hash), h.head.key)
		if err != nil {
			return nil, err
		}
		if exists {
			return h.within(ctx, at, ref.ID)
		}
	}
	if snapshot, err := h.within(ctx, h.head, ref.ID); snapshot != nil || err != nil {
		return snapshot, err
	}
	for at, err := range h.changes(ctx, h.head) {
		if err != nil {
			return nil, err
		}
		if at.content.SnapshotID == ref.ID {
			return h.current(ctx, at)
		}
	}
	return nil, nil
}

// Tag takes the name of a Nessie tag or branch.
func (h *history) Tag(ctx context.Context, name string) (*table.Snapshot, error) {
	if name == "" || strings.ContainsAny(name, "@~^* ") {
		return nil, nil
	}
	at, exists, err := h.stateAt(ctx, name, h.head.key)
	switch {
	case change.ReasonOf(err) == change.InvalidArgument:
		// Nessie refuses a name that no reference could have.
		return nil, nil
	case err != nil || at.hash == "":
		return nil, err
	case !exists:
		return nil, change.Errorf(change.NotFound, "the table did not exist at Nessie's %q: name a later tag, or start from \"earliest\"", name)
	case at.content.SnapshotID == noSnapshot:
		return nil, change.Errorf(change.NotFound, "the table had no commit yet at Nessie's %q: name a later tag, or start from \"earliest\"", name)
	}
	snapshot, err := h.current(ctx, at)
	if snapshot == nil && err == nil {
		err = change.Errorf(change.LostHistory, "Nessie GC has removed the table's snapshot at %q: name a later tag, or start from \"current\"", name)
	}
	return snapshot, err
}

// Forget is needed because Nessie GC removes files without a commit.
func (h *history) Forget() {
	h.catalog.versions.remove(func(_ string, version *table.Table) bool { return version.UUID() == h.version.UUID() })
	h.catalog.snapshots.remove(func(key snapshotKey, _ *table.Snapshot) bool { return key.content == h.head.content.ID })
}

func (h *history) At(ctx context.Context, branch string, moment time.Time) (*table.Snapshot, error) {
	if _, err := h.Head(ctx, branch); err != nil {
		return nil, err
	}
	for at, err := range h.changes(ctx, h.head) {
		if err != nil {
			return nil, err
		}
		if at.time.After(moment) {
			continue
		}
		snapshot, err := h.current(ctx, at)
		if snapshot == nil && err == nil && at.content.SnapshotID != noSnapshot {
			err = change.Errorf(change.LostHistory, "Nessie GC has removed the snapshot that was current at %s: start later", moment.UTC().Format(time.RFC3339Nano))
		}
		return snapshot, err
	}
	return nil, nil
}

// within returns a snapshot of the metadata file at a commit, or nil if it or that file is gone.
func (h *history) within(ctx context.Context, at state, id int64) (*table.Snapshot, error) {
	ref := refAt(at, id)
	if snapshot, ok := h.catalog.snapshots.get(snapshotKey{at.content.ID, ref}); ok {
		return snapshot, nil
	}
	snapshot, err := h.read(ctx, at, id)
	switch {
	case snapshot == nil:
		return nil, err
	case snapshot.Parent.Valid:
		return located(snapshot, ref), nil
	}
	if snapshot, err = h.withLoggedParent(ctx, at, snapshot); err != nil {
		return nil, err
	}
	h.catalog.snapshots.put(snapshotKey{at.content.ID, ref}, snapshot)
	h.catalog.snapshots.put(snapshotKey{at.content.ID, snapshot.Ref}, snapshot)
	return snapshot, nil
}

func located(snapshot *table.Snapshot, ref change.SnapshotRef) *table.Snapshot {
	copied := *snapshot
	copied.Ref, copied.Parent.Locator = ref, ref.Locator
	return &copied
}

// withLoggedParent gives a parentless snapshot the parent that the log shows, and the locator of the commit that brought it.
func (h *history) withLoggedParent(ctx context.Context, from state, parentless *table.Snapshot) (*table.Snapshot, error) {
	var introduced, before state
	var parent *table.Snapshot
	for at, err := range h.changes(ctx, from) {
		if err != nil {
			return nil, err
		}
		id := at.content.SnapshotID
		if id == parentless.Ref.ID {
			introduced = at
			continue
		}
		if introduced.hash == "" {
			continue
		}
		if id == noSnapshot {
			break
		}
		candidate, err := h.read(ctx, at, id)
		if err != nil {
			return nil, err
		}
		// A newer one means that the table was rolled back to the parentless one, which came earlier still.
		if candidate == nil || !newer(candidate, parentless) {
			before, parent = at, candidate
			break
		}
	}
	linked := *parentless
	linked.Ref = refAt(from, parentless.Ref.ID)
	if introduced.hash != "" {
		// A later version may restate the snapshot with a later schema.
		original, err := h.read(ctx, introduced, parentless.Ref.ID)
		if err != nil {
			return nil, err
		}
		if original != nil {
			linked = *original
			linked.Ref = refAt(introduced, parentless.Ref.ID)
		}
	}
	if before.hash == "" {
		return &linked, nil
	}
	linked.Parent = refAt(before, before.content.SnapshotID)
	// A "replace" changes no row of its true parent, but one commit of the log may stand for several of the table's.
	if direct := parent != nil && parent.Sequence+1 == linked.Sequence && introduced.merged == ""; !direct && linked.Operation == "replace" {
		linked.Operation = "overwrite"
	}
	var err error
	if parent != nil && introduced.merged != "" && !reflect.DeepEqual(parent.Schema.Fields, linked.Schema.Fields) {
		linked.Forked, err = h.wasForced(ctx, introduced, parent)
	}
	return &linked, err
}

// wasForced reports whether a merge came from a line that never had the snapshot that it replaced. In doubt it was.
func (h *history) wasForced(ctx context.Context, merge state, replaced *table.Snapshot) (bool, error) {
	const skew = time.Hour
	for at, err := range h.changes(ctx, state{hash: merge.merged, key: merge.key, content: merge.content}) {
		switch {
		case ctx.Err() != nil || change.ReasonOf(err) == change.Unavailable:
			return true, cmp.Or(err, ctx.Err())
		case err == nil && at.content.SnapshotID == replaced.Ref.ID:
			return false, nil
		case err != nil || !at.time.IsZero() && at.time.Before(replaced.Time.Add(-skew)):
			return true, nil
		}
	}
	return true, nil
}

func newer(a, b *table.Snapshot) bool {
	return a.Sequence > b.Sequence || a.Sequence == b.Sequence && a.Time.After(b.Time)
}

// read returns a snapshot as the metadata file at a commit has it.
func (h *history) read(ctx context.Context, at state, id int64) (*table.Snapshot, error) {
	location := at.content.MetadataLocation
	if location == h.version.MetadataLocation() {
		return stored(ctx, h.version, id), nil
	}
	version, cached := h.catalog.versions.get(location)
	if !cached {
		var err error
		if version, err = table.Open(ctx, location, h.options); err != nil {
			if change.ReasonOf(err) == change.NotFound {
				return nil, nil
			}
			return nil, err
		}
		h.catalog.versions.put(location, version)
	}
	return stored(ctx, version, id), nil
}

func stored(ctx context.Context, version *table.Table, id int64) *table.Snapshot {
	// The metadata's own history is a lookup in memory, and does not fail.
	snapshot, _ := version.History().Snapshot(ctx, change.SnapshotRef{ID: id, Valid: true})
	return snapshot
}
