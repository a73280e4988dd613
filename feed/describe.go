package feed

import (
	"cmp"
	"context"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/feed/internal/view"
	"github.com/feedd/feedd/table"
)

// Description is a table as a subscriber may see it.
type Description struct {
	Table  *table.Table
	Branch string
	// Schema is the current one, through the view.
	Schema *change.Schema
	// Key is the view's, else the schema's identifier fields. Without either, each step finds its own.
	Key change.Key
	// Head and Oldest are the ends of the branch. They are nil if it has no snapshot.
	Head, Oldest *Commit
}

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

// Describe describes the table through its default options.
func (f *Feed) Describe(ctx context.Context) (Description, error) {
	return f.DescribeWith(ctx, f.Defaults())
}

// DescribeWith describes the table through the options' view and branch.
func (f *Feed) DescribeWith(ctx context.Context, options Options) (Description, error) {
	version, err := f.source.Current(ctx)
	if err != nil {
		return Description{}, f.named(err)
	}
	description, err := f.describe(ctx, f.branch(version, options.Branch), options.View)
	if err != nil {
		return Description{}, f.named(err)
	}
	return description, nil
}

func (f *Feed) describe(ctx context.Context, on branch, chosen View) (Description, error) {
	description := Description{Table: on.Version, Branch: cmp.Or(on.Name, table.MainBranch)}
	withheld, err := f.withheld.Bind(ctx, on.Version, chosen.Withhold, change.Cursor{})
	if err != nil {
		return description, err
	}
	bound, err := view.Bind(chosen, withheld, on.Version, on.Version.Schema())
	if err != nil {
		return description, err
	}
	current, err := bound.Fit(on.Version, on.Version.Schema(), nil, change.FieldSet{})
	if err != nil {
		return description, err
	}
	description.Schema = current.Delivered
	if len(current.Key) > 0 {
		description.Key = change.Key{Source: change.KeyFromOption, FieldIDs: current.Key}
	} else if ids := current.Delivered.IdentifierFieldIDs; len(ids) > 0 {
		description.Key = change.Key{Source: change.KeyFromIdentifierFields, FieldIDs: ids}
	}
	head, err := on.Head(ctx)
	if err != nil {
		return description, err
	}
	first, err := plan.Oldest(ctx, on.Version.History(), head)
	description.Head, description.Oldest = commitOf(head, chosen), commitOf(first, chosen)
	return description, err
}

// Commits returns up to limit commits of a branch, newest first: from its head, or from the parent of before if that is valid.
func (f *Feed) Commits(ctx context.Context, branchName string, before change.SnapshotRef, limit int) ([]Commit, error) {
	version, err := f.source.Current(ctx)
	if err != nil {
		return nil, f.named(err)
	}
	on := f.branch(version, branchName)
	snapshot, err := on.Head(ctx)
	if err == nil && before.Valid {
		if snapshot, err = on.Snapshot(ctx, before); err == nil {
			snapshot, err = version.History().Parent(ctx, snapshot)
		}
	}
	var commits []Commit
	for err == nil && snapshot != nil && len(commits) < limit {
		commits = append(commits, *commitOf(snapshot, f.Defaults().View))
		snapshot, err = version.History().Parent(ctx, snapshot)
	}
	if err != nil {
		return nil, f.named(err)
	}
	return commits, nil
}
