package differ

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/differ/internal/project"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// evolvingUpdate returns an update of a table with row lineage, whose rows repeat, with deletes and schema changes around it.
func evolvingUpdate(t *testing.T, random *rand.Rand) Request {
	w := tw.New(t, tw.Options{
		Columns: "id int, x double, tags list<string>, place struct<a: int, b: string>, m map<string, int>, ok boolean",
		Version: 3, RowGroupRows: 10 + random.IntN(60), Seed: 1,
	})
	oneOf := func(choices ...any) any { return choices[random.IntN(len(choices))] }
	kinds := make([]tw.Row, 2+random.IntN(40))
	for i := range kinds {
		kinds[i] = tw.Row{
			"id": random.IntN(30), "x": oneOf(nil, math.NaN(), 0.0, math.Copysign(0, -1)), "tags": oneOf(nil, []any{}, []any{"a", nil}),
			"place": oneOf(nil, tw.Row{}, tw.Row{"a": 1, "b": ""}), "m": oneOf(nil, map[string]any{"k": nil}), "ok": oneOf(nil, true, false),
		}
	}
	var from, to int64
	w.Transaction(func() {
		for range 3 {
			rows := make([]tw.Row, 20+random.IntN(60))
			for i := range rows {
				rows[i] = kinds[random.IntN(len(kinds))]
			}
			from = w.Append(rows...)
		}
		if random.IntN(2) == 0 {
			from = w.Commit(tw.DeleteAt(w.Files(tw.Data)[0], 0, 7, 8))
		}
		if random.IntN(2) == 0 {
			w.WidenColumn("id", "long")
			w.AddColumn("n int default 5")
			w.AddColumn("place.c int")
			w.MoveColumnFirst("tags")
		}
		to = w.Commit(tw.UpdateFunc(tw.CopyOnWrite, func(tw.Row) bool { return random.IntN(15) == 0 }, func(row tw.Row) {
			like := kinds[random.IntN(len(kinds))]
			for _, name := range []string{"id", "x", "tags", "place", "m", "ok"} {
				if random.IntN(4) > 0 {
					row[name] = like[name]
				}
			}
		}))
		if random.IntN(2) == 0 {
			to = w.Commit(tw.Compact())
		}
		if files := w.Files(tw.Data); random.IntN(3) == 0 {
			to = w.Commit(tw.DeleteAt(files[len(files)-1], uint64(files[len(files)-1].Rows-1)))
		}
	})
	if random.IntN(4) == 0 {
		from, to = to, from
	}
	return between(t, openTable(t, w.Dir(), nil), from, to)
}

func TestShortCutsChangeNothingWithRowLineage(t *testing.T) {
	paths, aligned := newPaths(t), 0
	for seed := range uint64(15) {
		random := rand.New(rand.NewPCG(seed, 3))
		request := evolvingUpdate(t, random)
		switch fields := request.Schema.Fields; seed % 5 {
		case 1:
			request.Filter = bindFilter(t, request.Schema, "id < 25")
		case 2:
			request.Columns = project.Only(request.Schema, []int{fields[1].ID, fields[3].ID})
		case 3:
			request.Skip = 3
		case 4:
			request.Key = []int{fields[1].ID}
		}
		aligned += paths.agree(t, request, plain, fmt.Sprint("seed ", seed))
	}
	require.Greater(t, aligned, 15, "too few of the tables have aligned segments")
}
