package feed

import (
	"log/slog"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/view"
)

// View chooses what a reader sees of a table: its key, columns, filter and operations.
type View = view.View

// Options say what a reader reads. The zero value reads the main branch from its earliest snapshot to its head.
type Options struct {
	View
	Branch string
	// From is the place after which the reader starts, and To the last snapshot that it includes.
	From, To Position
	// Follow waits for new commits instead of ending at the head.
	Follow bool
	// Net takes one step to the end, whatever lies between. CatchUp does so once, then goes commit by commit.
	Net, CatchUp bool
	// ForCopy is for a consumer that only keeps the rows. The commits of a writer's transaction make one net step,
	// and a net step over a single commit is called that commit, so that a compaction is known for one.
	ForCopy bool
	// Pending are the steps after From that the consumer may have got. They come again first, on the branch or not, and if one
	// has expired, history is lost. A commit stands for all commits up to its own, and the zero cursor for steps that are not on record.
	Pending []change.Cursor
	// Repeat, if set, is what every step says of its commit. With [Options.Finishing], it has one step come again as it began.
	Repeat *CommitInfo
	// Announce gives the first step a schema event, even if the consumer has had that schema.
	Announce bool
	// ResetOnLostHistory answers an expired position, or a table that was dropped and created, with a reset step.
	ResetOnLostHistory bool
	// Reader labels the reader in [Feed.Status].
	Reader string
	// Unlisted keeps a reader that only looks at a step out of the status's readers and rows. It decodes no columns for other readers.
	Unlisted bool
	Gate     Gate
	// Logger is told of faults that are retried. Nil is silent.
	Logger *slog.Logger
}

// CommitInfo is what a step's events say of its commit, and the table's metadata may later tell otherwise. Journals store it.
type CommitInfo struct {
	// Continues is that of [change.Step]. The metadata forgets its transactions.
	Continues bool `json:"continues,omitempty"`
	// Operation is "" if it is not known. In Nessie it depends on whether the parent is still kept.
	Operation string `json:"operation,omitempty"`
}

// CommitInfoOf returns what a step says of its commit.
func CommitInfoOf(step *change.Step) CommitInfo { return CommitInfo{step.Continues, step.Operation} }

// Finishing returns the options for just the rest of the step that a cursor is in, with no other in its place.
func (o Options) Finishing(at change.Cursor) Options {
	o.From, o.To, o.Pending = AtCursor(at), AtCursor(at), nil
	o.Net, o.CatchUp, o.Announce, o.ResetOnLostHistory = false, false, false, false
	if at.Delivered == 0 {
		o.Pending = []change.Cursor{at}
	}
	return o
}

// RowsAt returns the options for the rows that a reader holds at the end of a step, in the schema that it has them in, as one reset.
func (o Options) RowsAt(end change.Cursor) Options {
	start := end.Start()
	start.Kind, start.From, start.Announces = change.StepReset, change.SnapshotRef{}, true
	return o.Finishing(start)
}
