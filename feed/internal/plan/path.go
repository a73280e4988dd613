package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// Transition is a step before it has a schema: its kind and its two snapshots, either of which may be nil.
type Transition struct {
	Kind     change.StepKind
	From, To *table.Snapshot
}

// Path returns the transitions that take a reader from one snapshot to another, commit by commit where history allows.
func Path(ctx context.Context, history table.History, from, to *table.Snapshot) ([]Transition, error) {
	if to == nil {
		return Direct(from, nil), nil
	}
	line, fork, err := walkToFork(ctx, history, from, to)
	if err != nil {
		return nil, err
	}
	slices.Reverse(line)
	var path []Transition
	switch {
	case fork == nil && from != nil && line[0].Parent.Same(from.Ref):
		// From has expired, and what stands in for it is not in the history.
		path = []Transition{{change.StepCommit, from, line[0]}}
	case fork == nil:
		path = Direct(from, line[0])
	case !fork.Ref.Same(from.Ref):
		path = []Transition{{change.StepRollback, from, line[0]}}
	}
	for i, snapshot := range line[1:] {
		path = append(path, Transition{change.StepCommit, line[i], snapshot})
	}
	return path, nil
}

// Direct returns the one transition between any two snapshots, or none if they are the same.
func Direct(from, to *table.Snapshot) []Transition {
	switch {
	case RefOf(from).Same(RefOf(to)):
		return nil
	case from == nil:
		return []Transition{{change.StepBackfill, nil, to}}
	default:
		return []Transition{{change.StepNet, from, to}}
	}
}

// Ends returns the snapshots at which the transitions end.
func Ends(path []Transition) (ends []change.SnapshotRef) {
	for _, next := range path {
		if next.To != nil {
			ends = append(ends, next.To.Ref)
		}
	}
	return ends
}

// walkToFork returns to and its ancestors, newest first, as far as the fork: the newest
// snapshot that is also from or an ancestor of it. Without one, it goes as far as parent links do.
func walkToFork(ctx context.Context, history table.History, from, to *table.Snapshot) (line []*table.Snapshot, fork *table.Snapshot, err error) {
	onLine, behind := map[int64]int{}, map[int64]bool{}
	// Walking from both ends costs the distance between them, not the length of history.
	for to != nil || from != nil {
		if from != nil {
			if at, ok := onLine[from.Ref.ID]; ok {
				return line[:at+1], from, nil
			}
			behind[from.Ref.ID] = true
		}
		if to != nil {
			if _, again := onLine[to.Ref.ID]; again {
				return nil, nil, errCycle(to)
			}
			onLine[to.Ref.ID], line = len(line), append(line, to)
			if behind[to.Ref.ID] {
				return line, to, nil
			}
			if to, err = history.Parent(ctx, to); err != nil {
				return nil, nil, err
			}
		}
		if from != nil && (to == nil || to.Sequence <= from.Sequence && !behind[to.Ref.ID]) {
			if from, err = history.Parent(ctx, from); err != nil {
				return nil, nil, err
			} else if from != nil && behind[from.Ref.ID] {
				return nil, nil, errCycle(from)
			}
		}
	}
	return line, nil, nil
}

// Undone reports whether a rollback lies between a snapshot and head, and returns the snapshot that it went back to.
func Undone(ctx context.Context, history table.History, snapshot, head *table.Snapshot) (fork *table.Snapshot, is bool, err error) {
	if snapshot == nil || head == nil {
		return nil, snapshot != nil, nil
	}
	_, fork, err = walkToFork(ctx, history, snapshot, head)
	return fork, fork != nil && !fork.Ref.Same(snapshot.Ref), err
}

// Oldest returns the snapshot at which parent links from head end.
func Oldest(ctx context.Context, history table.History, head *table.Snapshot) (*table.Snapshot, error) {
	line, _, err := walkToFork(ctx, history, nil, head)
	if len(line) == 0 {
		return nil, err
	}
	return line[len(line)-1], nil
}

func errCycle(snapshot *table.Snapshot) error {
	return change.Errorf(change.Damaged, "%s makes snapshot %s its own ancestor: restore an earlier metadata file", snapshot.Table.MetadataLocation(), snapshot.Ref)
}

// RefOf returns the zero reference for no snapshot.
func RefOf(snapshot *table.Snapshot) change.SnapshotRef {
	if snapshot == nil {
		return change.SnapshotRef{}
	}
	return snapshot.Ref
}

// IsCompaction reports whether the transition is a commit that says that it changes no row.
func (t Transition) IsCompaction() bool {
	return t.Kind == change.StepCommit && t.To.Operation == "replace"
}

func (t Transition) snapshot() change.SnapshotRef { return RefOf(cmp.Or(t.To, t.From)) }

func millisOf(snapshot *table.Snapshot) int64 {
	if snapshot == nil {
		return 0
	}
	return snapshot.Time.UnixMilli()
}
