package table

import (
	"context"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table/internal/jsonscan"
)

// Snapshot is the state of a table after one commit. A [History] that keeps
// parents elsewhere may copy the struct and set Ref and Parent in the copy.
type Snapshot struct {
	Ref, Parent change.SnapshotRef
	// Sequence is 0 in format version 1.
	Sequence int64
	Time     time.Time
	// Operation is "append", "overwrite", "delete", "replace", or "" if the writer gave none.
	Operation string
	// Schema is the one that was current at the commit, or today's if the metadata does not say.
	Schema *change.Schema
	// Table is the version whose specs and store read the snapshot's files.
	Table *Table

	// Forked says that the snapshot was not made from Parent but put in its place, as by a forced merge. Its field IDs may mean other columns.
	Forked bool

	// withoutAdditionsOf, if valid, is the child whose additions the manifests are to be read without.
	withoutAdditionsOf change.SnapshotRef
	summary            []byte // JSON
	manifestList       string
	manifests          []string // instead of a list, in early version 1 tables
}

// Summary returns what the writer said about the commit. Writers omit and misstate
// its counts. It is decoded on each call, since most snapshots' never is.
func (s *Snapshot) Summary() map[string]string {
	summary := map[string]string{}
	scan := jsonscan.New(s.summary)
	for key := range scan.Object() {
		summary[string(key)] = scan.Text()
	}
	return summary
}

// ManifestList returns the recorded path of the manifest list, or "" if the snapshot names its manifests itself.
func (s *Snapshot) ManifestList() string { return s.manifestList }

// WithoutAdditions returns a snapshot in the place of the parent, with the files that this one has carried over.
// Those are the parent's only if the commit removed none.
func (s *Snapshot) WithoutAdditions() *Snapshot {
	return &Snapshot{
		Ref: s.Parent, Sequence: max(0, s.Sequence-1), Time: s.Time, Schema: s.Schema, Table: s.Table,
		withoutAdditionsOf: s.Ref, summary: s.summary, manifestList: s.manifestList, manifests: s.manifests,
	}
}

// History finds snapshots. A table's metadata holds one, and some catalogs keep their own.
type History interface {
	// Head returns a branch's newest snapshot, or nil if it has none yet. The branch "" is [MainBranch].
	// An unknown branch is [change.NotFound].
	Head(ctx context.Context, branch string) (*Snapshot, error)
	// Snapshot returns nil for one that is unknown or has expired. The ref need not have a Locator.
	Snapshot(ctx context.Context, ref change.SnapshotRef) (*Snapshot, error)
	// Parent returns nil if there is none or it has expired; the child's Parent.Valid tells which.
	Parent(ctx context.Context, child *Snapshot) (*Snapshot, error)
	// Tag returns the snapshot of a tag or a branch, or nil if there is no such name.
	Tag(ctx context.Context, name string) (*Snapshot, error)
	// At returns the snapshot that was a branch's head at a time, or nil before its first commit.
	// If expiry hides the answer, that is [change.LostHistory].
	At(ctx context.Context, branch string, at time.Time) (*Snapshot, error)
}

// CatalogHistory is a [History] that a catalog keeps, in which each snapshot may have a metadata file of its own.
// All of the metadata forks with a branch, so two lines can give one sequence number, schema ID or field ID to different things.
type CatalogHistory interface {
	History
	// Forget drops what is remembered of the table's older files, some of which may have been removed.
	Forget()
}

// HasCatalogHistory reports whether the table's history is a [CatalogHistory].
func (t *Table) HasCatalogHistory() bool {
	_, is := t.history.(CatalogHistory)
	return is
}

// Later returns the later of two snapshots: by ancestry, else by sequence number, else by time.
// Nil is earlier than any snapshot, and a tie goes to b.
func Later(ctx context.Context, history History, a, b *Snapshot) (*Snapshot, error) {
	switch {
	case b == nil:
		return a, nil
	case a == nil || a.Ref.Same(b.Ref):
		return b, nil
	}
	// Walking back from both at once costs the distance between them, whichever is the ancestor.
	pair := [2]*Snapshot{b, a}
	for ancestors := pair; ancestors[0] != nil || ancestors[1] != nil; {
		for i, ancestor := range ancestors {
			if ancestor == nil {
				continue
			}
			if ancestor.Parent.Same(pair[1-i].Ref) {
				return pair[i], nil
			}
			var err error
			if ancestors[i], err = history.Parent(ctx, ancestor); err != nil {
				return nil, err
			}
		}
	}
	if a.Sequence > b.Sequence || a.Sequence == b.Sequence && a.Time.After(b.Time) {
		return a, nil
	}
	return b, nil
}
