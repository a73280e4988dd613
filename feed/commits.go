package feed

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// Commit is one snapshot of a table's history.
type Commit struct {
	Snapshot, Parent change.SnapshotRef
	Time             time.Time
	Operation        string
	Sequence         int64
	SchemaID         int
	// State is set by [Feed.AllCommits].
	State    State
	snapshot *table.Snapshot
	view     View
}

// Summary returns the counts that the writer recorded, which may be missing or wrong.
func (c Commit) Summary() map[string]string {
	summary := c.snapshot.Summary()
	// Other entries may hold partition values, and so those of a withheld column.
	for name, value := range summary {
		if !isCount(name, value) {
			delete(summary, name)
		}
	}
	return summary
}

func isCount(name, value string) bool {
	_, err := strconv.ParseInt(value, 10, 64)
	kind, _, _ := strings.Cut(name, "-")
	return err == nil && (kind == "added" || kind == "removed" || kind == "deleted" || kind == "total" || kind == "changed")
}

// Author returns nil if the commit tells nothing of its writer.
func (c Commit) Author() *change.Author { return authorOf(c.snapshot, c.view) }

func authorOf(snapshot *table.Snapshot, chosen View) *change.Author {
	return snapshot.Author(len(chosen.Withhold) > 0)
}

func commitOf(snapshot *table.Snapshot, chosen View) *Commit {
	if snapshot == nil {
		return nil
	}
	return &Commit{
		Snapshot: snapshot.Ref, Parent: snapshot.Parent, Time: snapshot.Time, Operation: snapshot.Operation,
		Sequence: snapshot.Sequence, SchemaID: snapshot.Schema.ID, snapshot: snapshot, view: chosen,
	}
}

// Commits returns up to limit commits of a branch, newest first: from its head, or from the parent of before if that is valid.
func (f *Feed) Commits(ctx context.Context, branchName string, before change.SnapshotRef, limit int) ([]Commit, error) {
	return query(ctx, f, branchName, func(on branch) (commits []Commit, _ error) {
		history := on.Version.History()
		snapshot, err := on.Head(ctx)
		if err == nil && before.Valid {
			if snapshot, err = on.Snapshot(ctx, before); err == nil {
				snapshot, err = history.Parent(ctx, snapshot)
			}
		}
		for err == nil && snapshot != nil && len(commits) < limit {
			commits = append(commits, *commitOf(snapshot, f.Defaults().View))
			snapshot, err = history.Parent(ctx, snapshot)
		}
		return commits, err
	})
}

// State says how a commit stands to the table's branches and tags.
type State string

// The states of a commit.
const (
	// OnBranch is the head of the branch that was asked for, or an ancestor of it.
	OnBranch State = "on_branch"
	// Elsewhere is a commit that only another branch or a tag leads to.
	Elsewhere State = "elsewhere"
	// Staged has a wap.id, and waits to be published. Published is one whose changes another commit has since made.
	Staged    State = "staged"
	Published State = "published"
	// Abandoned is any other, such as one that was rolled back.
	Abandoned State = "abandoned"
)

// AllCommits returns a branch's commits and every other that the table's metadata has, newest first, with their states.
func (f *Feed) AllCommits(ctx context.Context, branchName string) ([]Commit, error) {
	return query(ctx, f, branchName, func(on branch) ([]Commit, error) { return on.allCommits(ctx, f.Defaults().View) })
}

func (b branch) allCommits(ctx context.Context, chosen View) (commits []Commit, _ error) {
	history, listed := b.Version.History(), map[int64]bool{}
	list := func(snapshot *table.Snapshot, state State) {
		commit := commitOf(snapshot, chosen)
		commit.State, listed[snapshot.Ref.ID] = state, true
		commits = append(commits, *commit)
	}
	listLine := func(snapshot *table.Snapshot, err error, state State) error {
		for ; err == nil && snapshot != nil && !listed[snapshot.Ref.ID]; snapshot, err = history.Parent(ctx, snapshot) {
			list(snapshot, state)
		}
		return err
	}
	head, err := b.Head(ctx)
	if err = listLine(head, err, OnBranch); err != nil {
		return nil, err
	}
	for name := range b.Version.Refs() {
		head, err := history.Tag(ctx, name)
		if err = listLine(head, err, Elsewhere); err != nil {
			return nil, err
		}
	}
	picked, wasHead := map[string]bool{}, map[int64]bool{}
	for _, commit := range commits {
		picked[commit.snapshot.Summary()["source-snapshot-id"]] = true
	}
	for _, move := range b.Version.HeadLog() {
		wasHead[move.SnapshotID] = true
	}
	for _, snapshot := range b.Version.Snapshots() {
		switch {
		case listed[snapshot.Ref.ID]:
		case picked[snapshot.Ref.String()]:
			list(snapshot, Published)
		case snapshot.Summary()[table.WAPID] != "" && !wasHead[snapshot.Ref.ID]:
			list(snapshot, Staged)
		default:
			list(snapshot, Abandoned)
		}
	}
	slices.SortStableFunc(commits, func(a, b Commit) int { return cmp.Or(cmp.Compare(b.Sequence, a.Sequence), b.Time.Compare(a.Time)) })
	return commits, nil
}
