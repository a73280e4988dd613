package feed_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// typed is a table of id and v, which keep their field IDs through REPLACE TABLE.
func typed(t *testing.T, typ string, partitionBy ...string) tw.Options {
	options := twoColumns(change.Int, change.Int)
	require.NoError(t, json.Unmarshal([]byte(`"`+typ+`"`), &options.Schema.Fields[1].Type))
	options.PartitionBy = partitionBy
	return options
}

// Each table has a row that the filter keeps, with an odd ID, and one that it does not, in files of their own.
func TestAFilterReadsItsValuesInTheTypeOfEachStep(t *testing.T) {
	const day, next, id = "2026-03-04", "2026-03-05", "f79c3e09-677c-4bbd-a479-3f349cb785e7"
	for _, c := range []struct {
		was, is, filter string
		values          [4]any
		partitions      []string
	}{
		{"decimal(10, 2)", "decimal(12, 4)", "v > 100", [4]any{"500.00", "5.00", "500.0000", "5.0000"}, []string{"v", "truncate[50](v)"}},
		{"decimal(12, 4)", "decimal(10, 2)", "v = 500", [4]any{"500.0000", "5.0000", "500.00", "5.00"}, []string{"bucket[64](v)"}},
		{"decimal(9, 2)", "decimal(20, 2)", "v = 500", [4]any{"500.00", "5.00", "500.00", "5.00"}, []string{"v", "bucket[64](v)"}},
		{"int", "decimal(10, 2)", "v > 1.5", [4]any{2, 1, "1.75", "1.25"}, []string{"v"}},
		{"int", "long", "v = 7", [4]any{7, 8, 7, 8}, []string{"v", "bucket[64](v)", "truncate[4](v)"}},
		{"double", "float", "v = 0.1", [4]any{0.1, 0.2, 0.1, 0.2}, []string{"v"}},
		{"float", "double", "v = 0.1", [4]any{0.1, 0.2, 0.1, 0.2}, []string{"v"}},
		{"date", "timestamp", "v = '" + day + "'", [4]any{day, next, day + "T00:00:00", day + "T08:00:00"}, []string{"v", "day(v)", "bucket[64](v)"}},
		{"date", "timestamp_ns", "v = '" + day + "'", [4]any{day, next, day + "T00:00:00", day + "T08:00:00"}, []string{"v", "month(v)", "bucket[64](v)"}},
		{"timestamp", "timestamp_ns", "v = '" + day + "'", [4]any{day + "T00:00:00", next + "T00:00:00", day + "T00:00:00", day + "T00:00:00.000000001"}, []string{"v"}},
		{"timestamp", "timestamptz", "v < '" + next + "'", [4]any{day + "T00:00:00", next + "T00:00:00", day + "T00:00:00Z", next + "T00:00:00Z"}, []string{"hour(v)"}},
		{"fixed[1]", "fixed[2]", "v > X'01'", [4]any{[]byte{2}, []byte{1}, []byte{1, 0}, []byte{0, 9}}, []string{"v"}},
		{"string", "uuid", "v = '" + id + "'", [4]any{id, "x", id, "0" + id[1:]}, []string{"bucket[64](v)"}},
	} {
		for _, partition := range append(c.partitions, "id") {
			t.Run(fmt.Sprintf("%s to %s by %s", c.was, c.is, partition), func(t *testing.T) {
				row := func(id int) tw.Row { return tw.Row{"id": id, "v": c.values[id-1]} }
				w := tw.New(t, typed(t, c.was, partition))
				w.Append(row(1), row(2))
				f, view := watch(t, w.Dir()), feed.View{Columns: []string{"id"}, Filter: c.filter}
				live := f.follow(feed.Options{View: view})
				first := live.step()
				says(t, first, "schema", `insert {"id":1}`, "end of backfill")
				w.Replace(typed(t, c.is, partition), tw.Append(row(3), row(4)))
				f.refresh()
				second := live.step()
				if second[0].op == change.OpTruncate {
					says(t, second, "truncate", "schema", `insert {"id":3}`, "end of reset")
				} else {
					says(t, second, `delete {"id":1}`, `insert {"id":3}`, "end of net")
				}
				require.Equal(t, second, f.read(feed.Options{View: view, From: after(first).From}))
				require.Equal(t, first, f.read(feed.Options{View: view, To: feed.AtSnapshot(first[0].cursor.To.ID)}))
			})
		}
	}
}

func TestWideningAFloatIsAResetOnlyIfTheFilterThenKeepsOtherRows(t *testing.T) {
	w := tw.New(t, typed(t, "float"))
	w.Append(tw.Row{"id": 1, "v": 0.1}, tw.Row{"id": 2, "v": 0.75})
	f := watch(t, w.Dir())
	rounded, exact := feed.View{Columns: []string{"id"}, Filter: "v > 0.1"}, feed.View{Columns: []string{"id"}, Filter: "v > 0.5"}
	before, exactBefore := f.read(feed.Options{View: rounded}), f.read(feed.Options{View: exact})
	w.WidenColumn("v", "double")
	w.Commit()
	whole := f.read(feed.Options{View: rounded})
	says(t, whole, "schema", `insert {"id":2}`, "end of backfill", "truncate", "schema", `insert {"id":1}`, `insert {"id":2}`, "end of reset")
	for i := range before {
		require.Equal(t, whole[i+1:], f.read(feed.Options{View: rounded, From: after(before[:i+1]).From}))
	}
	says(t, f.read(feed.Options{View: exact, From: after(exactBefore).From}), "end of commit")
}

func TestAFilterThatDoesNotFitAStepStopsTheFeedThere(t *testing.T) {
	w := tw.New(t, typed(t, "string"))
	first := w.Append(tw.Row{"id": 1, "v": "a"})
	f, view := watch(t, w.Dir()), feed.View{Filter: "v = 'a'"}
	resume := after(f.read(feed.Options{View: view}))
	w.Replace(typed(t, "int"), tw.Append(tw.Row{"id": 2, "v": 7}))
	resume.View = view
	f.refuses(resume, change.Unsupported, `column "v" has the type int`)

	// A reader that only starts from such a snapshot reads none of its rows.
	says(t, f.read(feed.Options{View: feed.View{Filter: "v = 7"}, From: feed.AtSnapshot(first)}),
		"truncate", "schema", `insert {"id":2,"v":7}`, "end of reset")
}
