package differ

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/testkit/cases"
	"github.com/feedd/feedd/testkit/histories"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// addsUp checks that the parts hold the step's changes and pairs, and returns each part's number of them. The engines take turns.
func addsUp(t *testing.T, engines []*Engine, request Request, spell func(arrow.RecordBatch, int) string, counts ...int) (sizes []int) {
	t.Helper()
	whole := mustDiff(t, engines[0], request, spell)
	for _, count := range counts {
		left := map[rowChange]int{}
		for _, c := range whole.changes {
			left[c]++
		}
		for index := range count {
			request.Part = Part{Index: index, Count: count}
			part := mustDiff(t, engines[index%len(engines)], request, spell)
			require.EqualValues(t, len(part.changes), part.counts.Rows())
			for _, c := range part.changes {
				if left[c]--; left[c] == 0 {
					delete(left, c)
				}
			}
			sizes = append(sizes, len(part.changes))
		}
		require.Empty(t, left, "%d parts of %v to %v", count, refOf(request.From), refOf(request.To))
	}
	return sizes
}

func partsOfCasesAddUp(t *testing.T, all []*cases.Case) {
	engines := []*Engine{newEngine(t, Options{}), newEngine(t, Options{})}
	for _, c := range all {
		t.Run(c.Name, func(t *testing.T) {
			in := c.Table(t)
			for _, step := range c.Steps {
				addsUp(t, engines, Request{From: cases.Snapshot(t, in, step.From), To: cases.Snapshot(t, in, step.To), Schema: step.Schema}, plain, 1, 3, 16)
			}
		})
	}
}

func TestPartsOfRealTablesAddUp(t *testing.T) { partsOfCasesAddUp(t, cases.All(t)) }

func TestPartsOfRandomHistoriesAddUp(t *testing.T) {
	eachHistory(t, 6, func(t *testing.T, _ *histories.History, in *table.Table, random *rand.Rand) {
		engines := []*Engine{newEngine(t, Options{Following: true}), treatAsLarge(newEngine(t, Options{Threads: 1, CacheBytes: 1}))}
		for _, pair := range somePairs(in, random) {
			request := between(t, in, pair[0], pair[1])
			if random.IntN(3) == 0 {
				request.Key = []int{request.Schema.Fields[0].ID}
			}
			addsUp(t, engines, request, plain, 3, []int{1, 2, 16}[random.IntN(3)])

			request.Part = Part{Index: random.IntN(3), Count: 3, Unpaired: random.IntN(2) == 0}
			all := mustDiff(t, engines[0], request, plain).changes
			request.Skip = random.Int64N(int64(len(all)) + 1)
			require.True(t, slices.Equal(all[request.Skip:], mustDiff(t, engines[1], request, plain).changes), "another process resumes %v of %v", request.Part, pair)
		}
	})
}

func TestUnpairedPartsCancelToTheStep(t *testing.T) {
	e := newEngine(t, Options{})
	eachHistory(t, 3, func(t *testing.T, _ *histories.History, in *table.Table, random *rand.Rand) {
		for _, pair := range somePairs(in, random) {
			request, net := between(t, in, pair[0], pair[1]), cases.Bag{}
			add := func(sign int) change.Counts {
				got := mustDiff(t, e, request, plain)
				removed, added := got.bags()
				for row, count := range removed {
					net.Add(row, -sign*count)
				}
				for row, count := range added {
					net.Add(row, sign*count)
				}
				return got.counts
			}
			add(-1)
			for index := range 3 {
				request.Part = Part{Index: index, Count: 3, Unpaired: true}
				require.Zero(t, add(1).Updates)
			}
			require.Empty(t, net, pair)
		}
	})
}

func TestPartsInUpsertModeAddUp(t *testing.T) {
	engines, at := []*Engine{newEngine(t, Options{})}, int64(0)
	h := histories.New(t, histories.Options{Seed: 2, Keyed: true, FixedSchema: true, Version: 2})
	for range 20 {
		h.Act()
		request := between(t, openTable(t, h.Dir(), nil), at, h.Head())
		request.Upsert, at = true, h.Head()
		if _, err := tryDiff(t, engines[0], request, nil); change.ReasonOf(err) != change.Unsupported {
			addsUp(t, engines, request, plain, 3)
		}
	}
}

func TestEachSplitIsBalanced(t *testing.T) {
	const count = 24_000
	updated := func(rows []pair) []pair {
		for i := 0; i < len(rows); i += 10 {
			rows[i].n = -1
		}
		return rows
	}
	scattered := make([]pair, count)
	for i := range scattered {
		scattered[i].id = int64(i*7919%count - count/2)
	}
	w := tw.New(t, tw.Options{Columns: "id long key, n long", Seed: 1})
	appended := w.Commit(appendPairs(w, counting(count), 8)...)
	for want, request := range map[Split]Request{
		SplitFiles:  between(t, openTable(t, w.Dir(), nil), 0, appended),
		SplitRanges: rewritten(t, counting(count), updated(counting(count))),
		SplitHash:   rewritten(t, scattered, updated(slices.Clone(scattered))),
	} {
		t.Run(string(want), func(t *testing.T) {
			engines := []*Engine{newEngine(t, Options{}), treatAsLarge(newEngine(t, Options{}))}
			d, err := engines[0].Diff(t.Context(), request)
			require.NoError(t, err)
			require.Equal(t, want, d.Split())
			sizes := addsUp(t, engines, request, spellPair, 4)
			require.Less(t, slices.Max(sizes), slices.Min(sizes)*3/2, sizes)
			if want == SplitHash {
				require.Equal(t, "[616 580 621 583]", fmt.Sprint(sizes), "cursors count on a hash that never changes")
			}
		})
	}
}

func TestPartsPairedByRowIDsAddUp(t *testing.T) {
	engines := []*Engine{newEngine(t, Options{Following: true}), treatAsLarge(newEngine(t, Options{}))}
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 4))
		request := evolvingUpdate(t, random)
		if seed%4 == 1 {
			request.Filter = bindFilter(t, request.Schema, "id < 25")
		}
		addsUp(t, engines, request, plain, 3, 16)
	}
}

// Updates move rows to other ranges, and onto the values of rows with other IDs.
func TestRangesFollowRowIDs(t *testing.T) {
	const count, parts = 600, 4
	engines := []*Engine{newEngine(t, Options{}), treatAsLarge(newEngine(t, Options{}))}
	for seed := range uint64(12) {
		random, moves := rand.New(rand.NewPCG(seed, 5)), seed >= 2
		w := tw.New(t, tw.Options{Columns: "id int, n int", Version: 3, RowGroupRows: 25, Seed: 1})
		var from int64
		for _, file := range random.Perm(6) {
			rows := make([]tw.Row, count/6)
			for i := range rows {
				rows[i] = tw.Row{"id": (file*len(rows) + i) / 2, "n": 0}
			}
			from = w.Append(rows...)
		}
		mode := []tw.Mode{tw.CopyOnWrite, tw.MergeOnRead}[seed%2]
		to := w.Commit(tw.UpdateFunc(mode, func(tw.Row) bool { return random.IntN(5) == 0 }, func(row tw.Row) {
			if !moves || random.IntN(8) > 0 {
				row["n"] = 1
			} else if row["id"] = random.IntN(count / 2); seed%3 == 0 && random.IntN(5) == 0 {
				row["id"] = nil
			}
		}))
		if seed%4 == 3 {
			from, to = to, from
		}
		request := between(t, openTable(t, w.Dir(), nil), from, to)
		sizes := addsUp(t, engines, request, plain, parts)
		require.NotZero(t, slices.Min(sizes), "seed %d", seed)

		request.Part = Part{Index: 1, Count: parts}
		all := mustDiff(t, engines[0], request, plain).changes
		request.Skip = int64(len(all) / 2)
		require.Equal(t, all[request.Skip:], mustDiff(t, engines[1], request, plain).changes, "seed %d", seed)

		d, err := engines[0].Diff(t.Context(), request)
		require.NoError(t, err)
		require.Equal(t, change.KeyFromRowLineage, d.Key().Source)
		end := d.begin()
		own, err := d.divide(t.Context())
		end()
		require.NoError(t, err)
		require.NotNil(t, own.compared, "seed %d is split by ranges", seed)
		require.Equal(t, moves, own.delivered != nil, "in seed %d, a part compares the rows of others only if some have moved", seed)
	}
}

func TestParsePart(t *testing.T) {
	part, err := ParsePart("7/8")
	require.NoError(t, err)
	require.Equal(t, Part{Index: 7, Count: 8}, part)
	for _, text := range []string{"", "3", "8/8", "-1/8", "0/0", "1/2/3", "a/b", "0/65537"} {
		_, err := ParsePart(text)
		require.Equal(t, change.InvalidArgument, change.ReasonOf(err), text)
	}
}
