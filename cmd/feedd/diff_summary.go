package main

import (
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/dustin/go-humanize"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/summary"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/table"
)

// diffSummary is what "diff --summary" prints.
type diffSummary struct {
	From string `json:"from_snapshot_id,omitempty"`
	To   string `json:"to_snapshot_id,omitempty"`
	// Reset says that the rows of From cannot take on the schema of To, all of whose rows count as inserts.
	Reset bool `json:"reset,omitempty"`
	change.Counts
	Columns    []summary.Column    `json:"columns"`
	Partitions []summary.Partition `json:"partitions"`

	keyed bool
}

func (c *diffCommand) summarize(ctx context.Context, f *feed.Feed, reader *feed.Reader, events iter.Seq2[change.Event, error], out io.Writer) error {
	list, err := newListing(out, c.format, "", "INSERTS", "UPDATES", "DELETES")
	if err == nil && c.dir != "" {
		err = change.Errorf(change.InvalidArgument, "a summary goes to standard output: leave --output out")
	}
	if err != nil {
		return err
	}
	version, err := f.Table(ctx)
	if err != nil {
		return err
	}
	result, err := summaryOf(reader, events, version.DefaultSpec())
	if err != nil {
		return err
	}
	list.add(result, "rows", humanize.Comma(result.Inserts), humanize.Comma(result.Updates), humanize.Comma(result.Deletes))
	for _, column := range result.Columns {
		list.add(nil, "column "+column.Name, "", humanize.Comma(column.Updates), "")
	}
	for _, p := range result.Partitions {
		list.add(nil, "partition "+p.Name, humanize.Comma(p.Inserts), humanize.Comma(p.Updates), humanize.Comma(p.Deletes))
	}
	for _, note := range result.notes() {
		list.add(nil, note)
	}
	return list.close()
}

func summaryOf(reader *feed.Reader, events iter.Seq2[change.Event, error], spec table.Spec) (diffSummary, error) {
	result, counter := diffSummary{From: reader.Position().To.String(), To: reader.End().String()}, summary.New(reader.Schema(), spec)
	for e, err := range events {
		if err == nil {
			err = counter.Add(e.Batch)
		}
		if err != nil {
			return result, err
		}
		result.From, result.Reset, result.Counts, result.keyed = e.Step.From().String(), e.Step.Kind() == change.StepReset, e.Counts, e.Step.Key.Source != ""
	}
	result.Columns, result.Partitions = counter.Columns(), counter.Partitions()
	return result, nil
}

func (s diffSummary) notes() (notes []string) {
	if s.Reset {
		notes = append(notes, "The schemas do not fit together, so every row counts as new.")
	}
	if !s.keyed && s.Inserts > 0 && s.Deletes > 0 {
		notes = append(notes, "Give --key to pair deletes and inserts into updates.")
	}
	if s.DuplicateKeys > 0 {
		notes = append(notes, fmt.Sprintf("Not unique, and so not paired: %s.", plural(s.DuplicateKeys, "key")))
	}
	return notes
}
