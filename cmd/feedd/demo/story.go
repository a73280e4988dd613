package demo

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// chapters returns the story's commits. Each returns its description.
func (t *Table) chapters() []func() string {
	var beforeMistake int64
	return []func() string{
		func() string {
			t.writer.Append(t.flight("LH400", "FRA", "JFK"), t.flight("BA117", "LHR", "JFK"), t.flight("AF276", "CDG", "HND"))
			return "three flights are scheduled: an append"
		},
		func() string { return t.schedule(2) },
		func() string { return t.delay("LH400", tw.CopyOnWrite) },
		func() string { return t.cancel("AF276") },
		t.compact,
		func() string {
			t.writer.AddColumn("gate string")
			t.writer.Commit(tw.Update(tw.MergeOnRead, tw.Where("flight", "BA117"), tw.Row{"gate": t.gate()}))
			return "a new column, and BA117 gets its gate"
		},
		func() string {
			beforeMistake, t.mistake = t.writer.Head(), true
			t.writer.Commit(tw.Update(tw.CopyOnWrite, tw.Where("destination", "JFK"), tw.Row{"status": "diverted"}))
			return "a faulty job diverts every flight to JFK"
		},
		func() string {
			t.writer.SetHead(beforeMistake)
			t.mistake = false
			return "the table is rolled back, which undoes that"
		},
		func() string { return t.board("BA117") },
	}
}

// routine makes one everyday change.
func (t *Table) routine() string {
	flights := t.writer.Rows()
	switch {
	case t.commits%compactEvery == 0:
		return t.compact()
	case len(flights) >= maxFlights:
		return t.archive(flights)
	}
	waiting := slices.DeleteFunc(flights, func(row tw.Row) bool { return row["status"] == "boarding" })
	if len(waiting) < 4 {
		return t.schedule(3)
	}
	name := waiting[t.random.IntN(len(waiting))]["flight"].(string)
	switch chance := t.random.IntN(10); {
	case chance < 3:
		return t.schedule(1 + t.random.IntN(3))
	case chance < 7:
		return t.delay(name, tw.MergeOnRead)
	case chance < 9:
		return t.board(name)
	default:
		return t.cancel(name)
	}
}

func (t *Table) schedule(count int) string {
	var rows []tw.Row
	var names []string
	for flights := t.writer.Rows(); len(rows) < count; {
		airline, hub, _ := strings.Cut(t.pick("LH:FRA BA:LHR AF:CDG KL:AMS IB:MAD SK:CPH"), ":")
		name := fmt.Sprint(airline, 100+t.random.IntN(900))
		if !slices.ContainsFunc(flights, tw.Where("flight", name)) {
			row := t.flight(name, hub, t.pick("SFO SIN GRU DXB YYZ ICN CPT DEL"))
			flights, rows, names = append(flights, row), append(rows, row), append(names, name)
		}
	}
	t.writer.Append(rows...)
	return "new on the board, " + strings.Join(names, " and ") + ": an append"
}

func (t *Table) delay(name string, mode tw.Mode) string {
	t.writer.Commit(tw.UpdateFunc(mode, tw.Where("flight", name), func(row tw.Row) {
		row["status"], row["delay_min"] = "delayed", row["delay_min"].(int)+5+t.random.IntN(45)
	}))
	if mode == tw.CopyOnWrite {
		return name + " is delayed: a correction that rewrites its whole file"
	}
	return name + " is delayed: a position delete and a new row"
}

func (t *Table) cancel(name string) string {
	t.writer.Commit(tw.Delete(tw.MergeOnRead, tw.Where("flight", name)))
	return name + " is cancelled: a position delete"
}

func (t *Table) board(name string) string {
	flights := slices.DeleteFunc(t.writer.Rows(), func(row tw.Row) bool { return row["flight"] != name })
	for _, row := range flights {
		if row["status"] = "boarding"; row["gate"] == nil {
			row["gate"] = t.gate()
		}
	}
	t.writer.Commit(tw.Upsert(flights...))
	return name + " is boarding: an upsert by equality delete"
}

func (t *Table) archive(flights []tw.Row) string {
	slices.SortFunc(flights, func(a, b tw.Row) int { return strings.Compare(a["departs_at"].(string), b["departs_at"].(string)) })
	t.writer.Commit(tw.DeleteKeys(nil, flights[:5]...))
	return "the five earliest flights leave the board: an equality delete"
}

func (t *Table) compact() string {
	t.writer.Commit(tw.Compact())
	return "a compaction rewrites every file, and changes no row"
}

func (t *Table) flight(name, origin, destination string) tw.Row {
	t.lastDeparture = t.lastDeparture.Add(time.Duration(5+5*t.random.IntN(4)) * time.Minute)
	return tw.Row{
		"flight": name, "origin": origin, "destination": destination,
		"departs_at": t.lastDeparture, "status": "on time", "delay_min": 0,
	}
}

func (t *Table) gate() string { return fmt.Sprint(t.pick("A B C"), 1+t.random.IntN(40)) }

func (t *Table) pick(words string) string {
	all := strings.Fields(words)
	return all[t.random.IntN(len(all))]
}
