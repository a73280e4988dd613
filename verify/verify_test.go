package verify

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/testkit/cases"
	"github.com/feedd/feedd/testkit/histories"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// eventsOf makes a feed of known answers, so that these tests need no differ.
func eventsOf(t *testing.T, steps ...cases.Step) Events {
	batchOf := func(schema *change.Schema, texts []json.RawMessage) arrow.RecordBatch {
		rows := make([]tw.Row, len(texts))
		for i, text := range texts {
			decoder := json.NewDecoder(strings.NewReader(string(text)))
			decoder.UseNumber()
			require.NoError(t, decoder.Decode(&rows[i]))
		}
		batch, err := tw.Batch(schema, rows)
		require.NoError(t, err)
		return batch
	}
	return func(yield func(change.Event, error) bool) {
		for _, s := range steps {
			step := &change.Step{Schema: s.Schema, Start: change.Cursor{Kind: change.StepCommit, From: s.From, To: s.To}}
			deletes, inserts := len(s.Deleted), len(s.Inserted)
			for _, event := range []change.Event{
				{Batch: change.Batch{Ops: slices.Repeat([]change.Op{change.OpDelete}, deletes), Before: batchOf(s.Schema, s.Deleted)}},
				{Batch: change.Batch{Ops: slices.Repeat([]change.Op{change.OpInsert}, inserts), After: batchOf(s.Schema, s.Inserted)}},
				{Op: change.OpCommit, Counts: change.Counts{Deletes: int64(deletes), Inserts: int64(inserts)}},
			} {
				if event.Step = step; !yield(event, nil) {
					return
				}
			}
		}
	}
}

func jobOf(t *testing.T, in *table.Table, steps []cases.Step) Job {
	return Job{History: in.History(), Events: eventsOf(t, steps...), Replay: func(step *change.Step) Events {
		return eventsOf(t, steps[slices.IndexFunc(steps, func(s cases.Step) bool { return s.To == step.To() })])
	}}
}

func TestScansAgreeWithIcebergsJavaLibrary(t *testing.T) {
	for _, c := range cases.All(t) {
		t.Run(c.Name, func(t *testing.T) {
			var want, got []int64
			for _, step := range c.Commits() {
				want = append(want, step.RowsAfter)
			}
			job := jobOf(t, c.Table(t), c.Commits())
			job.Verified = func(result Result) { got = append(got, result.Rows) }
			require.NoError(t, Run(t.Context(), job))
			assert.Equal(t, want, got)
		})
	}
}

func TestScansAgreeWithTheModelWhenKeysDoNotFitInMemory(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := histories.Generate(t, seed, 20)
			opened, err := table.Open(t.Context(), h.Dir(), table.Options{})
			require.NoError(t, err)
			for _, snapshot := range opened.Snapshots() {
				step := cases.Step{To: snapshot.Ref, Schema: h.Schema()}
				for text, count := range h.Expected(snapshot.Ref.ID, h.Schema()) {
					step.Inserted = append(step.Inserted, slices.Repeat([]json.RawMessage{[]byte(text)}, count)...)
				}
				job := jobOf(t, opened, []cases.Step{step})
				job.Memory = 5 * bytesPerKey
				require.NoError(t, Run(t.Context(), job))
			}
		})
	}
}

func TestAWrongFeedFails(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int, seats map<string, int>"})
	first := change.SnapshotRef{ID: w.Append(tw.Row{"id": 1, "seats": map[string]int{"a": 1, "b": 2}}, tw.Row{"id": 2}, tw.Row{"id": 2}), Valid: true}
	second := change.SnapshotRef{ID: w.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 2))), Valid: true}
	opened, err := table.Open(t.Context(), w.Dir(), table.Options{})
	require.NoError(t, err)
	one, two := json.RawMessage(`{"id":1,"seats":[{"key":"b","value":2},{"key":"a","value":1}]}`), json.RawMessage(`{"id":2,"seats":null}`)
	three := json.RawMessage(`{"id":3,"seats":null}`)

	for name, c := range map[string]struct {
		spoil func(steps []cases.Step) []cases.Step
		fault string
		rows  []Row
	}{
		"nothing": {spoil: func(s []cases.Step) []cases.Step { return s }},
		"duplicates merged": {
			func(s []cases.Step) []cases.Step { s[1].Deleted = s[1].Deleted[:1]; return s },
			"rows (2) are not those of a full scan (1)", []Row{{string(two), 1}},
		},
		"a wrong value": {
			func(s []cases.Step) []cases.Step { s[0].Inserted[1] = three; return s },
			first.String(), []Row{{string(two), -1}, {string(three), 1}},
		},
		"a gap":        {func(s []cases.Step) []cases.Step { s[1].From = second; return s }, "does not start at", nil},
		"an early end": {func(s []cases.Step) []cases.Step { return s[:1] }, "the feed ends", nil},
	} {
		t.Run(name, func(t *testing.T) {
			job := jobOf(t, opened, c.spoil([]cases.Step{
				{To: first, Schema: w.Schema(), Inserted: []json.RawMessage{one, two, two}},
				{From: first, To: second, Schema: w.Schema(), Deleted: []json.RawMessage{two, two}},
			}))
			job.End = second
			err := Run(t.Context(), job)
			if c.fault == "" {
				require.NoError(t, err)
				return
			}
			var found *Mismatch
			require.ErrorAs(t, err, &found)
			assert.Contains(t, found.Error(), c.fault)
			assert.Equal(t, c.rows, found.Rows)
		})
	}
}

func TestAColumnThatReturnsWithItsValuesNeedsAReset(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int, name string"})
	whole := w.Schema()
	first := change.SnapshotRef{ID: w.Append(tw.Row{"id": 1, "name": "a"}), Valid: true}
	second := change.SnapshotRef{ID: w.Commit(), Valid: true}
	opened, err := table.Open(t.Context(), w.Dir(), table.Options{})
	require.NoError(t, err)
	var found *Mismatch
	require.ErrorAs(t, Run(t.Context(), jobOf(t, opened, []cases.Step{
		{To: first, Schema: &change.Schema{Fields: whole.Fields[:1]}, Inserted: []json.RawMessage{[]byte(`{"id":1}`)}},
		{From: first, To: second, Schema: whole},
	})), &found)
	assert.Equal(t, []Row{{`{"id":1,"name":"a"}`, -1}, {`{"id":1,"name":null}`, 1}}, found.Rows)
}

func TestAListInAnotherOrderIsAnotherRow(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "seats list<int>"})
	first := change.SnapshotRef{ID: w.Append(tw.Row{"seats": []any{1, 23, nil}}), Valid: true}
	opened, err := table.Open(t.Context(), w.Dir(), table.Options{})
	require.NoError(t, err)
	var found *Mismatch
	require.ErrorAs(t, Run(t.Context(), jobOf(t, opened, []cases.Step{
		{To: first, Schema: w.Schema(), Inserted: []json.RawMessage{[]byte(`{"seats":[23,1,null]}`)}},
	})), &found)
	assert.ElementsMatch(t, []Row{{`{"seats":[1,23,null]}`, -1}, {`{"seats":[23,1,null]}`, 1}}, found.Rows)
}

func TestAScanRefusesADeleteOfAnotherPartition(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int", PartitionBy: []string{"id"}})
	w.Append(tw.Row{"id": 1}, tw.Row{"id": 2})
	data := w.Files(tw.Data)
	head := w.Commit(tw.DeleteAt(data[0], 0), tw.Misplace(data[1]))
	opened, err := table.Open(t.Context(), w.Dir(), table.Options{})
	require.NoError(t, err)
	step := cases.Step{To: change.SnapshotRef{ID: head, Valid: true}, Schema: w.Schema()}
	require.ErrorContains(t, Run(t.Context(), jobOf(t, opened, []cases.Step{step})), "another partition")
}

func TestOnlyAFileWithOtherDeletesIsScannedAgain(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	first := change.SnapshotRef{ID: w.Append(tw.Row{"id": 1}, tw.Row{"id": 2}), Valid: true}
	second := change.SnapshotRef{ID: w.Append(tw.Row{"id": 3}), Valid: true}
	third := change.SnapshotRef{ID: w.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 2))), Valid: true}
	opened, err := table.Open(t.Context(), w.Dir(), table.Options{})
	require.NoError(t, err)
	schema, one, two, three := w.Schema(), json.RawMessage(`{"id":1}`), json.RawMessage(`{"id":2}`), json.RawMessage(`{"id":3}`)
	job := jobOf(t, opened, []cases.Step{
		{To: first, Schema: schema, Inserted: []json.RawMessage{one, two}},
		{From: first, To: second, Schema: schema, Inserted: []json.RawMessage{three}},
		{From: second, To: third, Schema: schema, Deleted: []json.RawMessage{two}},
	})
	var scanned []int64
	job.Threads, job.Scanned = 1, func(rows int64) { scanned = append(scanned, rows) }
	require.NoError(t, Run(t.Context(), job))
	assert.Equal(t, []int64{2, 1, 1, 2}, scanned, "each data file, then the delete file and the file that it applies to")
}
