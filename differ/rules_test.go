package differ

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/project"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func row(id any, name string) tw.Row { return tw.Row{"id": id, "name": name} }

func rowsOf(rows ...tw.Row) []tw.Row { return rows }

// rewrite replaces the table's rows.
func rewrite(rows ...tw.Row) []tw.Op { return []tw.Op{tw.Truncate(), tw.Append(rows...)} }

const (
	keyed   = "id long key, name string"
	keyless = "id long, name string"
)

var byID = []string{"id"}

// Each case is a table, one commit on it, and the changes in their order.
func TestWhatAStepHolds(t *testing.T) {
	abc := rowsOf(row(1, "a"), row(2, "b"), row(3, "c"))
	rename := func(mode tw.Mode) []tw.Op { return []tw.Op{tw.Update(mode, tw.Where("id", 2), tw.Row{"name": "x"})} }
	tests := []struct {
		name       string
		table      tw.Options
		rows       []tw.Row
		commit     []tw.Op
		adjust     func(*Request)
		want       string
		source     change.KeySource
		duplicates int64
	}{
		{name: "carried rows cancel", table: tw.Options{Columns: keyed}, rows: abc, commit: rename(tw.CopyOnWrite),
			want: "2,b>2,x", source: change.KeyFromIdentifierFields},
		{name: "no key, no update", table: tw.Options{Columns: keyless}, rows: abc, commit: rename(tw.MergeOnRead), want: "-2,b +2,x"},
		{name: "row lineage", table: tw.Options{Columns: keyless, Version: 3}, rows: abc, commit: rename(tw.CopyOnWrite),
			want: "2,b>2,x", source: change.KeyFromRowLineage},
		{name: "the chosen key wins", table: tw.Options{Columns: keyed}, rows: abc, commit: rewrite(row(1, "a"), row(7, "b"), row(3, "z")),
			adjust: func(r *Request) { r.Key = []int{2} }, want: "-3,c 2,b>7,b +3,z", source: change.KeyFromOption},
		{name: "equality columns are a key, and null matches null", table: tw.Options{Columns: keyless}, rows: rowsOf(row(nil, "a"), row(1, "b")),
			commit: []tw.Op{tw.DeleteKeys(byID, row(nil, "")), tw.Append(row(nil, "x"))}, want: ",a>,x", source: change.KeyFromEqualityDeletes},
		{name: "deleted keys at and past a file's bounds", table: tw.Options{Columns: "id int, name string"},
			rows:   rowsOf(row(-5, "a"), row(0, "b"), row(nil, "c"), row(1, "d"), row(2, "e"), row(7, "f")),
			commit: []tw.Op{tw.DeleteKeys(byID, row(-6, ""), row(-5, ""), row(nil, ""), row(7, ""), row(8, ""))},
			want:   "--5,a -,c -7,f", source: change.KeyFromEqualityDeletes},
		{name: "equality columns that disagree are none", table: tw.Options{Columns: keyless}, rows: abc,
			commit: []tw.Op{tw.DeleteKeys(byID, row(1, "")), tw.DeleteKeys([]string{"name"}, row(0, "c")), tw.Append(row(1, "x"))},
			want:   "-1,a -3,c +1,x"},
		{name: "the earliest of equal rows cancel", table: tw.Options{Columns: keyless},
			rows: rowsOf(row(1, "a"), row(2, "b"), row(3, "c"), row(1, "a")), commit: rewrite(row(3, "c"), row(1, "a")), want: "-2,b -1,a"},
		{name: "a key that is not unique pairs nothing", table: tw.Options{Columns: keyed}, rows: abc,
			commit: rewrite(row(1, "x"), row(1, "y"), row(2, "z"), row(3, "c")),
			want:   "-1,a +1,x +1,y 2,b>2,z", source: change.KeyFromIdentifierFields, duplicates: 1},
		{name: "duplicates in an append", table: tw.Options{Columns: keyless}, rows: abc,
			commit: []tw.Op{tw.Append(row(0, "x"), row(nil, "x"), row(5, "x"), row(nil, "y"), row(5, "y"), row(5, "z"))},
			adjust: func(r *Request) { r.Key = []int{1} }, want: "+0,x +,x +5,x +,y +5,y +5,z", source: change.KeyFromOption, duplicates: 2},
		{name: "pairing crosses partitions", table: tw.Options{Columns: keyed, PartitionBy: []string{"name"}}, rows: abc, commit: rename(tw.MergeOnRead),
			want: "2,b>2,x", source: change.KeyFromIdentifierFields},
		{name: "floats by bits, all NaNs alike", table: tw.Options{Columns: "x double"}, rows: rowsOf(tw.Row{"x": math.NaN()}, tw.Row{"x": 0.0}),
			commit: rewrite(tw.Row{"x": math.Float64frombits(0xfff8000000000123)}, tw.Row{"x": math.Copysign(0, -1)}), want: "-0 +-0"},
		{name: "an update out of the filter is a delete", table: tw.Options{Columns: keyed}, rows: abc, commit: rename(tw.CopyOnWrite),
			adjust: func(r *Request) { r.Filter = bindFilter(t, r.Schema, "name < 'm'") }, want: "-2,b", source: change.KeyFromIdentifierFields},
		{name: "an update of another column is nothing", table: tw.Options{Columns: keyed}, rows: abc, commit: rename(tw.MergeOnRead),
			adjust: func(r *Request) { r.Columns = project.Only(r.Schema, []int{1}) }, source: change.KeyFromIdentifierFields},
		{name: "a rewrite is trusted", table: tw.Options{Columns: keyless}, rows: abc,
			commit: append(rename(tw.CopyOnWrite), tw.Summary("operation", "replace")), adjust: func(r *Request) { r.TrustRewrite = true }},
		{name: "unless that is not asked for", table: tw.Options{Columns: keyless}, rows: abc,
			commit: append(rename(tw.CopyOnWrite), tw.Summary("operation", "replace")), want: "-2,b +2,x"},
		{name: "or its counts disprove it", table: tw.Options{Columns: keyless}, rows: abc,
			commit: append(rewrite(abc[:2]...), tw.Summary("operation", "replace")), adjust: func(r *Request) { r.TrustRewrite = true }, want: "-3,c"},
		{name: "upsert mode gives keys alone, each once", table: tw.Options{Columns: keyed}, rows: abc,
			commit: []tw.Op{tw.DeleteKeys(nil, row(1, ""), row(1, ""), row(9, "")), tw.Upsert(row(2, "x"), tw.Row{"id": 3}), tw.Append(row(4, "d"))},
			adjust: func(r *Request) { r.Upsert, r.Ops = true, []change.Op{change.OpDelete, change.OpUpdate} },
			want:   "-1, -9, 2,>2,x 3,>3,", source: change.KeyFromIdentifierFields},
		{name: "upsert mode diffs other deletes in full", table: tw.Options{Columns: keyed}, rows: abc,
			commit: []tw.Op{tw.Delete(tw.MergeOnRead, tw.Where("id", 1)), tw.Upsert(row(2, "x"))},
			adjust: func(r *Request) { r.Upsert = true }, want: "-1,a 2,b>2,x", source: change.KeyFromIdentifierFields},
	}
	engines := []*Engine{newEngine(t, Options{}), treatAsLarge(newEngine(t, Options{}))}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			test.table.Seed = 1
			w := tw.New(t, test.table)
			from, to := w.Append(test.rows...), w.Commit(test.commit...)
			request := between(t, openTable(t, w.Dir(), nil), from, to)
			if test.adjust != nil {
				test.adjust(&request)
			}
			for _, e := range engines {
				got := mustDiff(t, e, request, plain)
				if got.String() != test.want || got.key.Source != test.source || got.counts.DuplicateKeys != test.duplicates {
					t.Errorf("got %q by %q with %d duplicates, want %q by %q with %d",
						got, got.key.Source, got.counts.DuplicateKeys, test.want, test.source, test.duplicates)
				}
			}
		})
	}
}

func TestRowsGoByPathAndPosition(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id long, name string", PartitionBy: []string{"name"}, Seed: 3})
	var want []string
	byPath := map[string]string{}
	for _, name := range strings.Fields("q b z c") {
		w.Append(row(9, name), row(1, name))
		files := w.Files(tw.Data)
		path := files[len(files)-1].Path
		want, byPath[path] = append(want, path), "+9,"+name+" +1,"+name
	}
	slices.Sort(want)
	for i, path := range want {
		want[i] = byPath[path]
	}
	if got := mustDiff(t, newEngine(t, Options{}), between(t, openTable(t, w.Dir(), nil), 0, w.Head()), plain); got.String() != strings.Join(want, " ") {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEqualityDeletesOutliveTheirColumns(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int, code int, name string"})
	first := w.Append(tw.Row{"id": 1, "code": 7, "name": "a"}, tw.Row{"id": 2, "code": 8, "name": "b"}, tw.Row{"id": 3, "code": 9, "name": "c"})
	w.Commit(tw.DeleteKeys([]string{"code"}, tw.Row{"code": 7}))
	w.DropColumn("code")
	w.WidenColumn("id", "long")
	last := w.Commit(tw.DeleteKeys(byID, row(1, ""), row(3, "")))
	if got := mustDiff(t, newEngine(t, Options{}), between(t, openTable(t, w.Dir(), nil), last, first), plain); got.String() != "+1,a +3,c" {
		t.Errorf("the rollback gives %v", got)
	}
}

func TestUpsertModeIsRefusedWhereItCannotBeExact(t *testing.T) {
	tests := map[string]func(w *tw.Writer) tw.Op{
		"other columns": func(*tw.Writer) tw.Op { return tw.DeleteKeys([]string{"name"}, row(1, "a")) },
		"one partition": func(w *tw.Writer) tw.Op {
			w.PartitionBy("name")
			return tw.DeleteKeysInPartition(nil, row(1, "b"))
		},
		"other partition specs": func(w *tw.Writer) tw.Op {
			w.PartitionBy("bucket[2](id)")
			return tw.DeleteKeysInPartition(nil, row(1, "a"))
		},
	}
	for why, prepare := range tests {
		w := tw.New(t, tw.Options{Columns: keyed})
		from := w.Append(row(1, "a"))
		to := w.Commit(prepare(w))
		request := between(t, openTable(t, w.Dir(), nil), from, to)
		request.Upsert = true
		_, err := newEngine(t, Options{}).Diff(t.Context(), request)
		if change.ReasonOf(err) != change.Unsupported || !strings.Contains(err.Error(), why) {
			t.Errorf("%s: got %v", why, err)
		}
	}
}
