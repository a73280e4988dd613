package guarantees

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/feedd/feedd/change"
)

// validators check one guarantee each.
var validators = map[string]func(History) error{
	"ordered": ordered, "unique": unique, "complete": complete, "rebuildsTable": rebuildsTable, "stable": stable, "resumable": resumable,
}

// Check returns the first guarantee that a history breaks, by name.
func Check(h History) error {
	for _, name := range slices.Sorted(maps.Keys(validators)) {
		if err := validators[name](h); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// steps cuts a history after each commit event, and before each truncate, which makes up for a step that was cut short.
func steps(events []Event) (all [][]Event) {
	start := 0
	for i, e := range events {
		if e.Op == change.OpCommit || i+1 == len(events) || events[i+1].Op == change.OpTruncate {
			all, start = append(all, events[start:i+1]), i+1
		}
	}
	return all
}

// ordered: steps do not mix, their events come by index, and deletes come before other rows.
func ordered(h History) error {
	for _, step := range steps(h.Events) {
		for i, e := range step[1:] {
			previous := step[i]
			if e.step() != previous.step() || e.Cursor.Delivered < previous.Cursor.Delivered ||
				e.Op == change.OpDelete && (previous.Op == change.OpInsert || previous.Op == change.OpUpdate) {
				return fmt.Errorf("the %s follows the %s", e, previous)
			}
		}
	}
	return nil
}

// unique: no event comes twice, and a step comes again only after the table has gone back to its start.
func unique(h History) error {
	var held change.SnapshotRef
	taken := map[change.Cursor]bool{}
	for _, step := range steps(h.Events) {
		start := step[0].step()
		if taken[start] && !start.From.Same(held) && start.Kind != change.StepReset {
			return fmt.Errorf("the %s comes again at snapshot %s", step[0], held)
		}
		taken[start], held = true, start.To
		seen := map[change.Cursor]bool{}
		for _, e := range step {
			if seen[e.Cursor] {
				return fmt.Errorf("the %s comes twice", e)
			}
			seen[e.Cursor] = true
		}
	}
	return nil
}

// complete: each step starts where the last one ended and has all its events, and the last ends at the head.
func complete(h History) error {
	var last Event
	all := steps(h.Events)
	for i, step := range all {
		if step[0].Op != change.OpTruncate && !step[0].Cursor.From.Same(last.Cursor.To) {
			return fmt.Errorf("the %s follows the %s", step[0], last)
		}
		last = step[len(step)-1]
		seen, rows := map[int64]bool{}, int64(0)
		for _, e := range step {
			if !seen[e.Cursor.Delivered] && e.Op.IsRow() {
				rows++
			}
			seen[e.Cursor.Delivered] = true
		}
		whole := last.Op == change.OpCommit
		if int64(len(seen)) != last.Cursor.Delivered || whole && rows != last.Counts.Rows() || !whole && i == len(all)-1 && h.Head != 0 {
			return fmt.Errorf("the step that ends in the %s has %d events and %d of %d rows", last, len(seen), rows, last.Counts.Rows())
		}
	}
	if h.Head != 0 && last.Cursor.To.ID != h.Head {
		return fmt.Errorf("the feed ends at snapshot %q, and the table at %d", last.Cursor.To, h.Head)
	}
	return nil
}

// rebuildsTable: a consumer removes only rows that it has, and holds the table's rows at the end of every step.
func rebuildsTable(h History) error {
	held, schema := Bag{}, &change.Schema{}
	for _, e := range h.Events {
		if e.Before != "" {
			if held[e.Before] == 0 {
				return fmt.Errorf("the %s removes %q, which the consumer lacks", e, e.Before)
			}
			held.Add(e.Before, -1)
		}
		switch {
		case e.After != "":
			held.Add(e.After, 1)
		case e.Op == change.OpTruncate:
			held = Bag{}
		case e.Op == change.OpSchema:
			next, evolved := &change.Schema{}, Bag{}
			if err := json.Unmarshal([]byte(e.Schema), next); err != nil {
				return fmt.Errorf("the %s: %w", e, err)
			}
			for row, count := range held {
				evolved.Add(row.evolve(schema, next), count)
			}
			held, schema = evolved, next
		case e.Op == change.OpCommit:
			views := h.Table(e.Cursor.To.ID, schema)
			if !slices.ContainsFunc(views, func(view Bag) bool { return maps.Equal(view, held) }) {
				extra, missing := held.without(views[0]), views[0].without(held)
				return fmt.Errorf("after the %s the consumer has %d rows too many, such as %q, and lacks %d, such as %q",
					e, len(extra), extra[:min(2, len(extra))], len(missing), missing[:min(2, len(missing))])
			}
		}
	}
	return nil
}

// stable: a stream's sequence or a webhook's key has one content, whenever and wherever it is seen.
func stable(h History) error {
	first := map[string]Sighting{}
	for _, s := range h.Sightings {
		if before, seen := first[s.Name]; seen && before.Hash != s.Hash {
			return fmt.Errorf("%s has had two contents: %q and %q", s.Name, before.Text, s.Text)
		}
		first[s.Name] = s
	}
	return nil
}

// resumable: the cursor of any event leads to the very rest of its step.
func resumable(h History) error {
	for at, rest := range h.Resumed {
		if want := steps(h.Events[at+1:])[0]; !slices.EqualFunc(rest, want, Event.Same) {
			return fmt.Errorf("going on after the %s gives %d events that differ from the %d that followed it", h.Events[at], len(rest), len(want))
		}
	}
	return nil
}
