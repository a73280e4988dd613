//go:build servers

package conformance

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/testkit/cases"
	"github.com/feedd/feedd/testkit/histories"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func insert(ids ...int) tw.Op {
	var rows []tw.Row
	for _, id := range ids {
		rows = append(rows, tw.Row{"id": id})
	}
	return tw.Append(rows...)
}

// counting returns a table whose commit i, from 1 on, inserts the row i.
func counting(t *testing.T, commits int) (*tw.Writer, []int64) {
	w, ids := tw.New(t, tw.Options{Columns: "id int"}), []int64{0}
	for i := range commits {
		ids = append(ids, w.Commit(insert(i+1)))
	}
	return w, ids
}

// cursorAtEnd returns where a reader is after the whole feed so far.
func cursorAtEnd(t *testing.T, args ...string) string {
	steps := changes(t, args...)
	return steps[len(steps)-1].commit.Cursor.String()
}

func TestBranchesAndTags(t *testing.T) {
	w, ids := counting(t, 2)
	w.Tag("release", ids[1])
	w.Branch("audit", ids[1])
	w.CommitOn("audit", insert(7))
	assert.Equal(t, "backfill +1; commit +2", story(t, w.Dir()))
	assert.Equal(t, "backfill +1; commit +7", story(t, w.Dir(), "--branch", "audit"))
	assert.Equal(t, "commit +2", story(t, w.Dir(), "--from", "release"))
	assert.Equal(t, "backfill +1", story(t, w.Dir(), "--to", "release"))
	assert.Equal(t, "net +7 -2", story(t, w.Dir(), "--net", "--from", "main", "--to", "audit"))
	assert.Equal(t, "rollback -7; commit +2", story(t, w.Dir(), "--from", "audit"))
	assert.Contains(t, refusal(t, w.Dir(), "--branch", "audti"), `"audit"`)
	assert.Contains(t, refusal(t, w.Dir(), "--from", "relaese"), `"release"`)
	verifies(t, w.Dir(), "--from", "main", "--branch", "audit")
}

func TestTimes(t *testing.T) {
	now := time.Date(2024, 3, 4, 10, 0, 0, 0, time.UTC)
	w := tw.New(t, tw.Options{Columns: "id int", Clock: func() time.Time { return now }})
	w.Commit(insert(1))
	now = now.Add(2 * time.Hour)
	w.Commit(insert(2))
	now = time.Now().Add(-time.Hour)
	w.Commit(insert(3))
	for _, between := range []string{"2024-03-04T11:00:00Z", "2024-03-04 11:00", "2024-03-04T16:30+05:30", "4 March 2024 11:00"} {
		assert.Equal(t, "commit +2; commit +3", story(t, w.Dir(), "--from", between), between)
	}
	assert.Equal(t, "commit +3", story(t, w.Dir(), "--from", "2h"))
	assert.Equal(t, "backfill +1; commit +2", story(t, w.Dir(), "--from", "2024-03-04", "--to", "2 hours ago"))
	assert.Empty(t, story(t, w.Dir(), "--to", "2020-01-01"))
	assert.Contains(t, refusal(t, w.Dir(), "--from", "03/04/2024"), "year first")
}

func TestAStagedCommitShowsOnlyOncePublished(t *testing.T) {
	w, _ := counting(t, 1)
	staged := w.Stage(insert(9))
	w.Commit(insert(2))
	assert.Equal(t, "backfill +1; commit +2", story(t, w.Dir()))
	w.Commit(tw.CherryPick(staged))
	w.SetHead(w.Stage(insert(8)))
	assert.Equal(t, "backfill +1; commit +2; commit +9; commit +8", story(t, w.Dir()))
	verifies(t, w.Dir(), "--from", text(staged))
}

func TestRollbackAndRollForwardInTheMiddleOfAStep(t *testing.T) {
	w, ids := counting(t, 1)
	abandoned := w.Commit(insert(2, 3))
	middle := changes(t, w.Dir())[1].rows[0].Cursor.String()
	w.SetHead(ids[1])
	w.Commit(insert(4))
	assert.Equal(t, "commit +3; rollback -2 -3; commit +4", story(t, w.Dir(), "--from", middle))
	after := cursorAtEnd(t, w.Dir(), "--from", middle)
	w.SetHead(abandoned)
	assert.Equal(t, "commit +3", story(t, w.Dir(), "--from", middle))
	assert.Equal(t, "rollback -4; commit +2 +3", story(t, w.Dir(), "--from", after))
}

func TestReplaceTable(t *testing.T) {
	w, ids := counting(t, 2)
	w.Replace(tw.Options{Columns: "id int", PartitionBy: []string{"id"}}, insert(2, 3))
	assert.Equal(t, "backfill +2 +3", story(t, w.Dir()))
	assert.Equal(t, "net +3 -1", story(t, w.Dir(), "--from", text(ids[2])))

	// The column keeps its field ID, in a type that its old values do not have.
	before := cursorAtEnd(t, w.Dir())
	w.Replace(tw.Options{Columns: "id string"}, tw.Append(tw.Row{"id": "x"}))
	assert.Equal(t, "reset +x", story(t, w.Dir(), "--from", before))
	verifies(t, w.Dir(), "--from", before)
}

func TestDropAndCreate(t *testing.T) {
	w, ids := counting(t, 2)
	before := cursorAtEnd(t, w.Dir())
	w.Drop()
	assert.Contains(t, refusal(t, w.Dir(), "--from", before), "no Iceberg table")
	w.Recreate(tw.Options{Columns: "id int"})
	first := w.Commit(insert(5))
	assert.Contains(t, refusal(t, w.Dir(), "--from", before), "dropped and created")
	assert.Contains(t, refusal(t, w.Dir(), "--from", text(ids[2])), text(first))
	assert.Equal(t, "reset +5", story(t, w.Dir(), "--from", before, "--on-lost-history", "reset"))
}

func TestExpiry(t *testing.T) {
	for name, c := range map[string]struct {
		expired []int
		// fromThree is the feed after the third commit, or "" if that is lost.
		fromThree, whole string
	}{
		"before the position": {[]int{1, 2}, "commit +4; commit +5; commit +6", "backfill +1 +2 +3; commit +4; commit +5; commit +6"},
		"at the position":     {[]int{1, 2, 3}, "", "backfill +1 +2 +3 +4; commit +5; commit +6"},
		"a hole after it":     {[]int{4}, "net +4 +5; commit +6", "backfill +1 +2 +3 +4 +5; commit +6"},
		"all but its tag":     {[]int{1, 2, 4, 5}, "net +4 +5 +6", "backfill +1 +2 +3 +4 +5 +6"},
	} {
		t.Run(name, func(t *testing.T) {
			w, ids := counting(t, 6)
			positions := []string{text(ids[3]), cursorAtEnd(t, w.Dir(), "--to", text(ids[3]))}
			for _, i := range c.expired {
				w.Expire(ids[i])
			}
			assert.Equal(t, c.whole, story(t, w.Dir()))
			for _, from := range positions {
				if c.fromThree != "" {
					assert.Equal(t, c.fromThree, story(t, w.Dir(), "--from", from))
					continue
				}
				assert.Contains(t, refusal(t, w.Dir(), "--from", from), "oldest usable snapshot is "+text(ids[4]))
				assert.Equal(t, "reset +1 +2 +3 +4 +5 +6", story(t, w.Dir(), "--from", from, "--on-lost-history", "reset"))
			}
		})
	}
}

// One reader stops now and then while the table goes on, rollbacks and all.
func TestRandomHistoriesMatchTheModel(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			h := histories.New(t, histories.Options{Seed: 100 + seed, Keyed: seed%2 == 1})
			from, at := "earliest", int64(0)
			var schema *change.Schema
			for range 6 {
				for range 6 {
					h.Act()
				}
				steps := changes(t, h.Dir(), "--from", from)
				if len(steps) > 0 {
					verifies(t, h.Dir(), "--from", from)
				}
				for _, s := range steps {
					cursor := s.commit.Cursor
					schema = cmp.Or(s.schema, schema)
					if cursor.From.Valid {
						require.Equal(t, at, cursor.From.ID)
					}
					removed, added := h.Diff(cursor.From.ID, cursor.To.ID, schema)
					require.Equal(t, removed, cases.BagOf(t, schema, s.removed), "removed by the step to %s", cursor.To)
					require.Equal(t, added, cases.BagOf(t, schema, s.added), "added by the step to %s", cursor.To)
					from, at = cursor.String(), cursor.To.ID
				}
				require.Equal(t, h.Head(), at)
			}
		})
	}
}
