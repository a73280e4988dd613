package verify

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/feedd/feedd/change"
)

const (
	maxShownRows = 10
	// maxSampledRows is about how many rows are held while looking for those to show.
	maxSampledRows = 200_000
)

// Mismatch is a step after which a consumer would not hold the table's rows.
type Mismatch struct {
	Step *change.Step
	// Rows are the first that disagree, in the order of their text. A fault in the feed's structure has none.
	Rows  []Row
	fault string
}

// Row is a row that a consumer and the table hold a different number of times.
type Row struct {
	JSON string
	// Surplus is how many more the consumer has. It is negative if the consumer lacks the row.
	Surplus int64
}

func mismatch(step *change.Step, format string, args ...any) *Mismatch {
	return &Mismatch{Step: step, fault: fmt.Sprintf(format, args...)}
}

func (m *Mismatch) Error() string {
	return fmt.Sprintf("the %s step to snapshot %s is wrong: %s", m.Step.Kind(), m.Step.To(), m.fault)
}

// explain goes through the current step again, keeping only the rows of some buckets that differ.
func (v *verifier) explain(ctx context.Context, tableRows int64) error {
	found := mismatch(v.step, "after it a consumer's rows (%d) are not those of a full scan (%d)", v.held.sum().rows, tableRows)
	if v.step.Kind() == change.StepCommit && v.step.Operation == "replace" && v.counts.Rows() == 0 {
		found.fault += `; the commit says "replace" but changes rows, so do not read this table with --trust-compactions`
	}
	rows := &sample{buckets: map[int]bool{}, counts: map[string]int64{}}
	if err := v.sample(ctx, rows, tableRows); err != nil {
		found.fault += fmt.Sprintf(" (reading it again to find the rows failed: %v)", err)
		return found
	}
	texts := slices.Sorted(maps.Keys(rows.counts))
	for _, text := range texts[:min(len(texts), maxShownRows)] {
		found.Rows = append(found.Rows, Row{JSON: text, Surplus: rows.counts[text]})
	}
	return found
}

func (v *verifier) sample(ctx context.Context, rows *sample, tableRows int64) error {
	scanned := new(digest)
	if _, err := v.scan(ctx, v.step.To(), v.step.Schema, scanned, 1); err != nil {
		return err
	}
	differing, affordable := v.held.differences(scanned), max(1, maxSampledRows/(1+tableRows>>bucketBits))
	for _, bucket := range differing[:min(int64(len(differing)), affordable, maxShownRows)] {
		rows.buckets[bucket] = true
	}
	if err := v.scanHeld(ctx, rows); err != nil {
		return err
	}
	for event, err := range v.Replay(v.step) {
		if err == nil && event.IsRows() {
			err = applyBatch(event, rows, new(change.Counts))
		}
		if err != nil {
			return err
		}
	}
	_, err := v.scan(ctx, v.step.To(), v.step.Schema, rows, -1)
	return err
}
