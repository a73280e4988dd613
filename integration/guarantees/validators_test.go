package guarantees

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/feedd/feedd/change"
)

// soundHistory has a backfill (events 0 to 2), a commit (3 to 6), its rollback (7 to 10), and the commit again (11 to 14).
func soundHistory() History {
	snapshots := map[int64]Bag{1: {"10": 1, "20": 1}, 2: {"21": 1, "40": 1}}
	h := History{Head: 2, Sightings: []Sighting{{"1", 7, "a"}, {"2", 8, "b"}, {"1", 7, "a"}, {"3", 9, "c"}}}
	h.Table = func(snapshot int64, _ *change.Schema) []Bag { return []Bag{snapshots[snapshot]} }
	step := func(kind change.StepKind, from, to int64, rows ...Event) {
		cursor := change.Cursor{Kind: kind, From: change.SnapshotRef{ID: from, Valid: from != 0}, To: change.SnapshotRef{ID: to, Valid: true}}
		for _, e := range append(rows, Event{Op: change.OpCommit, Counts: change.Counts{Inserts: int64(len(rows))}}) {
			cursor.Delivered, cursor.Done = cursor.Delivered+1, e.Op == change.OpCommit
			e.Cursor = cursor
			h.Events = append(h.Events, e)
		}
	}
	forward := []Event{{Op: change.OpDelete, Before: "10"}, {Op: change.OpUpdate, Before: "20", After: "21"}, {Op: change.OpInsert, After: "40"}}
	step(change.StepBackfill, 0, 1, Event{Op: change.OpInsert, After: "10"}, Event{Op: change.OpInsert, After: "20"})
	step(change.StepCommit, 1, 2, forward...)
	step(change.StepRollback, 2, 1, Event{Op: change.OpDelete, Before: "40"}, Event{Op: change.OpUpdate, Before: "21", After: "20"}, Event{Op: change.OpInsert, After: "10"})
	step(change.StepCommit, 1, 2, forward...)
	h.Resumed = map[int][]Event{3: slices.Clone(h.Events[4:7])}
	return h
}

func TestEachValidatorFailsOnAHistoryThatBreaksItsGuarantee(t *testing.T) {
	faults := map[string]map[string]func(*History){
		"ordered": {
			"rows swapped":        func(h *History) { h.Events[4], h.Events[5] = h.Events[5], h.Events[4] },
			"steps mixed":         func(h *History) { h.Events[6], h.Events[7] = h.Events[7], h.Events[6] },
			"delete after insert": func(h *History) { h.Events[1].Op = change.OpDelete },
		},
		"unique": {
			"row repeated":  func(h *History) { h.Events = slices.Insert(h.Events, 4, h.Events[4]) },
			"step repeated": func(h *History) { h.Events = append(h.Events, h.Events[11:]...) },
		},
		"complete": {
			"row lost":        func(h *History) { h.Events = slices.Delete(h.Events, 4, 5) },
			"step lost":       func(h *History) { h.Events = slices.Delete(h.Events, 3, 7) },
			"step unfinished": func(h *History) { h.Events = h.Events[:14] },
			"short of head":   func(h *History) { h.Events = h.Events[:11] },
		},
		"rebuildsTable": {
			"wrong old row": func(h *History) { h.Events[3].Before = "11" },
			"wrong new row": func(h *History) { h.Events[13].After = "41" },
			"rollback lost": func(h *History) { h.Events = slices.Delete(h.Events, 7, 11) },
		},
		"stable": {
			"sequence rewritten": func(h *History) { h.Sightings[2].Hash++ },
		},
		"resumable": {
			"repeats a row": func(h *History) { h.Resumed[3] = h.Events[3:7] },
			"other row":     func(h *History) { h.Resumed[3][0].After = "22" },
		},
	}
	for name, validate := range validators {
		assert.NoError(t, validate(soundHistory()), name)
		assert.NotEmpty(t, faults[name], name)
		for fault, spoil := range faults[name] {
			h := soundHistory()
			spoil(&h)
			assert.Error(t, validate(h), "%s misses: %s", name, fault)
		}
	}
}

func TestAHeldRowFollowsTheSchemaByFieldID(t *testing.T) {
	number := change.Type{Kind: change.Int}
	from := &change.Schema{Fields: []change.Field{{ID: 1, Name: "a", Type: number}, {ID: 2, Name: "b", Type: number}}}
	to := &change.Schema{Fields: []change.Field{{ID: 3, Name: "b", Type: number, InitialDefault: []byte("7")}, {ID: 1, Name: "c", Type: number}}}
	assert.Equal(t, rowOf(to, map[string]any{"b": 7, "c": 1}), rowOf(from, map[string]any{"a": 1, "b": 2}).evolve(from, to))
	assert.NotEqual(t, rowOf(to, map[string]any{"c": 1}), rowOf(to, map[string]any{"c": 1, "stray": 2}))
}
