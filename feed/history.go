package feed

import (
	"cmp"
	"context"
	"slices"

	"github.com/feedd/feedd/table"
)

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
	version, err := f.source.Current(ctx)
	if err != nil {
		return nil, f.named(err)
	}
	commits, err := f.branch(version, branchName).allCommits(ctx, f.Defaults().View)
	if err != nil {
		return nil, f.named(err)
	}
	return commits, nil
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
