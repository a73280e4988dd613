package table

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/names"
)

// metadataHistory is the [History] in a table's own metadata.
type metadataHistory struct{ table *Table }

func (h metadataHistory) Head(ctx context.Context, branch string) (*Snapshot, error) {
	if branch == "" {
		branch = MainBranch
	}
	if _, known := h.table.refs[branch]; !known && branch != MainBranch {
		return nil, change.Errorf(change.NotFound, "the table has no branch %q%s",
			branch, names.Suggestion(branch, slices.Sorted(maps.Keys(h.table.refs))))
	}
	return h.Tag(ctx, branch)
}

func (h metadataHistory) Snapshot(_ context.Context, ref change.SnapshotRef) (*Snapshot, error) {
	return h.table.find(ref), nil
}

func (h metadataHistory) Parent(_ context.Context, child *Snapshot) (*Snapshot, error) {
	return h.table.find(child.Parent), nil
}

func (h metadataHistory) Tag(_ context.Context, name string) (*Snapshot, error) {
	ref, known := h.table.refs[name]
	if !known {
		return nil, nil
	}
	if snapshot := h.table.byID[ref.SnapshotID]; snapshot != nil {
		return snapshot, nil
	}
	return nil, change.Errorf(change.Damaged, "%q points to snapshot %d, which metadata file %q does not have",
		name, ref.SnapshotID, h.table.metadataLocation)
}

func (h metadataHistory) At(ctx context.Context, branch string, at time.Time) (*Snapshot, error) {
	head, err := h.Head(ctx, branch)
	if err != nil || head == nil {
		return nil, err
	}
	line := h.ancestry(head)
	// Only main has a log, and not every writer keeps it up.
	log := h.table.log
	if branch != "" && branch != MainBranch || len(log) == 0 || log[len(log)-1].snapshotID != head.Ref.ID {
		log = make([]logEntry, len(line))
		for i, snapshot := range line {
			log[i] = logEntry{snapshot.Time.UnixMilli(), snapshot.Ref.ID}
		}
	}
	if snapshot, known := h.lookUp(log, at); known {
		return snapshot, nil
	}
	oldest := line[0]
	err = change.Errorf(change.LostHistory,
		"the snapshot that was current at %s has expired: the oldest that is left is %s, of %s",
		at.UTC().Format(time.RFC3339Nano), oldest.Ref, oldest.Time.Format(time.RFC3339Nano))
	return nil, &change.Error{Reason: change.LostHistory, Oldest: oldest.Ref, Err: err}
}

// ancestry returns head and its ancestors, oldest first.
func (h metadataHistory) ancestry(head *Snapshot) []*Snapshot {
	var line []*Snapshot
	for snapshot := head; snapshot != nil; snapshot = h.table.find(snapshot.Parent) {
		line = append(line, snapshot)
	}
	slices.Reverse(line)
	return line
}

// lookUp finds the last entry that is not after the time. Clocks skew, so the log need not be sorted.
func (h metadataHistory) lookUp(log []logEntry, at time.Time) (snapshot *Snapshot, known bool) {
	for i, entry := range slices.Backward(log) {
		if time.UnixMilli(entry.millis).After(at) {
			continue
		}
		if i+1 < len(log) && at.UnixMilli() > entry.millis && h.followsHole(log, i+1) {
			return nil, false
		}
		snapshot = h.table.byID[entry.snapshotID]
		return snapshot, snapshot != nil
	}
	if isFirstCommit(h.table.byID[log[0].snapshotID]) {
		return nil, true
	}
	return nil, slices.ContainsFunc(h.table.snapshots, func(s *Snapshot) bool { return isFirstCommit(s) && s.Time.After(at) })
}

// followsHole reports whether entries are missing before log[i], as they are when a writer expires
// snapshots from the middle of the log. One of those may have been current at the time asked for.
func (h metadataHistory) followsHole(log []logEntry, i int) bool {
	next := h.table.byID[log[i].snapshotID]
	if next == nil || !next.Parent.Valid || h.table.find(next.Parent) != nil {
		return false
	}
	return !slices.ContainsFunc(log[:i], func(earlier logEntry) bool {
		return earlier.snapshotID == next.Parent.ID || earlier.snapshotID == next.Ref.ID
	})
}

// isFirstCommit tells a table's first snapshot from the parentless one that REPLACE TABLE makes.
func isFirstCommit(s *Snapshot) bool { return s != nil && !s.Parent.Valid && s.Sequence <= 1 }
