package main

import (
	"context"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/text/units"
)

// estimateLine is one step of a dry run, or the total.
type estimateLine struct {
	Step     string `json:"step"`
	From     string `json:"from_snapshot_id,omitempty"`
	Snapshot string `json:"snapshot_id,omitempty"`
	Files    int64  `json:"files"`
	Rows     int64  `json:"rows"`
	Bytes    int64  `json:"bytes"`
	// The total has neither of these.
	Parts int    `json:"suggested_parts,omitempty"`
	Split string `json:"split,omitempty"`
	// Cursor is the position after the step.
	Cursor     change.Cursor `json:"cursor"`
	Compaction bool          `json:"compaction,omitempty"`
	// Begun says that the range starts within the step, and Continues that the step ends within a transaction.
	Begun     bool `json:"begun,omitempty"`
	Continues bool `json:"continues,omitempty"`
	// Only the total has View.
	View uint64 `json:"view,omitempty,string"`
}

func (l estimateLine) cells() []string {
	parts := ""
	if l.Parts > 0 {
		parts = fmt.Sprintf("%d by %s", l.Parts, l.Split)
	}
	return []string{l.Step, l.From, l.Snapshot, humanize.Comma(l.Files), humanize.Comma(l.Rows), units.Bytes(l.Bytes).String(), parts}
}

// dryRun lists what each step would read, and the sum.
func dryRun(ctx context.Context, reader *feed.Reader, out io.Writer, format string) error {
	if format != "table" && format != "" {
		format = "jsonl"
	}
	list, err := newListing(out, format, "STEP", "FROM", "TO", "FILES", "ROWS", "BYTES", "PARTS")
	if err != nil {
		return err
	}
	total := estimateLine{Step: "total", Cursor: reader.Position(), View: reader.ViewID()}
	for plan, err := range reader.Plans(ctx) {
		if err != nil {
			return err
		}
		line := estimateLine{
			Step: plan.Start.Kind.String(), From: plan.Start.From.String(), Snapshot: plan.Start.To.String(),
			Files: int64(plan.Estimate.Files), Rows: plan.Estimate.Rows, Bytes: plan.Estimate.Bytes,
			Parts: plan.Estimate.SuggestedParts(), Split: string(plan.Split),
			Cursor: plan.End, Compaction: plan.Compaction, Begun: plan.Begun, Continues: plan.Continues,
		}
		total.Files, total.Rows, total.Bytes = total.Files+line.Files, total.Rows+line.Rows, total.Bytes+line.Bytes
		total.Cursor = plan.End
		list.add(line, line.cells()...)
	}
	list.add(total, total.cells()...)
	return list.close()
}
