package differ

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/project"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/testkit/cases"
	"github.com/feedd/feedd/testkit/histories"
)

func TestRealTables(t *testing.T) {
	engines := []*Engine{newEngine(t, Options{}), treatAsLarge(newEngine(t, Options{}))}
	for _, c := range cases.All(t) {
		t.Run(c.Name, func(t *testing.T) {
			in := c.Table(t)
			for _, step := range c.Steps {
				request := Request{
					From: cases.Snapshot(t, in, step.From), To: cases.Snapshot(t, in, step.To), Schema: step.Schema,
					TrustRewrite: step.Kind == "commit" && !c.VerifyRewrites(),
				}
				for _, e := range engines {
					mustDiff(t, e, request, canonical(t, step.Schema)).
						check(t, request, cases.BagOf(t, step.Schema, step.Deleted), cases.BagOf(t, step.Schema, step.Inserted))
				}
			}
		})
	}
}

// eachHistory runs a test on some random tables.
func eachHistory(t *testing.T, count uint64, test func(t *testing.T, h *histories.History, in *table.Table, random *rand.Rand)) {
	for seed := range count {
		t.Run(fmt.Sprint("seed ", seed+1), func(t *testing.T) {
			h := histories.Generate(t, seed+1, 16)
			test(t, h, openTable(t, h.Dir(), nil), rand.New(rand.NewPCG(seed, 1)))
		})
	}
}

// somePairs returns every commit, and as many pairs of any two snapshots.
func somePairs(in *table.Table, random *rand.Rand) (pairs [][2]int64) {
	all := in.Snapshots()
	for _, snapshot := range all {
		pairs = append(pairs, [2]int64{snapshot.Parent.ID, snapshot.Ref.ID}, [2]int64{snapshot.Ref.ID, all[random.IntN(len(all))].Ref.ID})
	}
	return append(pairs, [2]int64{0, all[len(all)-1].Ref.ID}, [2]int64{all[len(all)-1].Ref.ID, 0})
}

// The engines differ in threads, in spilling, and in caches that are warm, evicting or absent.
func TestRandomHistoriesUnderAnyOptions(t *testing.T) {
	eachHistory(t, 6, func(t *testing.T, h *histories.History, in *table.Table, random *rand.Rand) {
		var small, large []*Engine
		for _, options := range []Options{{Threads: 4, Following: true}, {Threads: 1, Memory: 1, CacheBytes: 1}, {Threads: 2, Memory: 40 << 10}} {
			small, large = append(small, newEngine(t, options)), append(large, treatAsLarge(newEngine(t, options)))
		}
		for _, pair := range somePairs(in, random) {
			request := between(t, in, pair[0], pair[1])
			request.TrustRewrite = random.IntN(2) == 0
			spell := canonical(t, request.Schema)
			want := mustDiff(t, small[0], request, spell)
			removed, added := h.Diff(pair[0], pair[1], request.Schema)
			want.check(t, request, removed, added)
			other := mustDiff(t, large[0], request, spell)
			if !slices.Equal(other.changes, want.changes) || other.counts != want.counts {
				t.Fatalf("%v: as a large step\n%v %+v\nas a small one\n%v %+v", pair, other, other.counts, want, want.counts)
			}
			for i := range small {
				if got := mustDiff(t, small[i], request, nil); got.digest != want.digest || got.counts != want.counts {
					t.Fatalf("%v: engine %d gives other bytes", pair, i)
				}
			}
			if got := mustDiff(t, large[1+random.IntN(2)], request, nil); got.digest != other.digest {
				t.Fatalf("%v: a large step gives other bytes when it spills", pair)
			}
		}
	})
}

func TestDiffsAddUpAndReverse(t *testing.T) {
	e := newEngine(t, Options{})
	eachHistory(t, 4, func(t *testing.T, h *histories.History, in *table.Table, random *rand.Rand) {
		net := func(steps ...[2]int64) cases.Bag {
			total := cases.Bag{}
			for _, step := range steps {
				removed, added := mustDiff(t, e, between(t, in, step[0], step[1]), canonical(t, in.Schema())).bags()
				for row, count := range removed {
					total.Add(row, -count)
				}
				for row, count := range added {
					total.Add(row, count)
				}
			}
			return total
		}
		ids := h.Snapshots()
		for range 8 {
			a, b, c := ids[random.IntN(len(ids))], ids[random.IntN(len(ids))], ids[random.IntN(len(ids))]
			if !maps.Equal(net([2]int64{a, b}, [2]int64{b, c}), net([2]int64{a, c})) {
				t.Fatalf("%d to %d and on to %d is not the direct diff", a, b, c)
			}
			if left := net([2]int64{a, b}, [2]int64{b, a}); len(left) > 0 {
				t.Fatalf("%d to %d and back leaves %v", a, b, left)
			}
		}
	})
}

func TestSkipAndOpsSelectFromTheWholeStep(t *testing.T) {
	engines := []*Engine{newEngine(t, Options{}), treatAsLarge(newEngine(t, Options{}))}
	choices := [][]change.Op{nil, {change.OpInsert}, {change.OpUpdate}, {change.OpDelete}, {change.OpUpdate, change.OpDelete}}
	eachHistory(t, 4, func(t *testing.T, _ *histories.History, in *table.Table, random *rand.Rand) {
		for _, pair := range somePairs(in, random) {
			request := between(t, in, pair[0], pair[1])
			whole := mustDiff(t, engines[0], request, plain)
			request.Ops = choices[random.IntN(len(choices))]
			want := slices.DeleteFunc(whole.changes, func(c rowChange) bool { return request.Ops != nil && !slices.Contains(request.Ops, c.op) })
			request.Skip = random.Int64N(int64(len(want)) + 1)
			for _, e := range engines {
				got := mustDiff(t, e, request, plain)
				if !slices.Equal(got.changes, want[request.Skip:]) || got.counts.Rows() != int64(len(want)) ||
					got.counts.DuplicateKeys != whole.counts.DuplicateKeys {
					t.Fatalf("%v with %v after %d: %v %+v, want %v", pair, request.Ops, request.Skip, got, got.counts, want[request.Skip:])
				}
			}
		}
	})
}

// The model filters and projects whole snapshots; the differ prunes, and does both before it compares.
func TestViewsRebuildTheFilteredProjectedTable(t *testing.T) {
	engines := []*Engine{newEngine(t, Options{}), treatAsLarge(newEngine(t, Options{}))}
	eachHistory(t, 6, func(t *testing.T, h *histories.History, in *table.Table, random *rand.Rand) {
		schema := in.Schema()
		numbers := slices.DeleteFunc(slices.Clone(schema.Fields), func(f change.Field) bool { return f.Type.Kind != change.Int && f.Type.Kind != change.Long })
		for _, pair := range somePairs(in, random) {
			tested, limit := numbers[random.IntN(len(numbers))], random.IntN(12)
			ids := []int{schema.Fields[random.IntN(len(schema.Fields))].ID, schema.Fields[random.IntN(len(schema.Fields))].ID}
			request := between(t, in, pair[0], pair[1])
			request.Columns, request.Filter = project.Only(schema, ids), bindFilter(t, schema, fmt.Sprintf("%q >= %d", tested.Name, limit))
			net := cases.Bag{}
			for side, sign := range []int{-1, 1} {
				for row, count := range h.Expected(pair[side], schema) {
					if projected, ok := viewOf(t, row, request.Columns, tested.Name, limit); ok {
						net.Add(projected, sign*count)
					}
				}
			}
			removed, added := cases.Bag{}, cases.Bag{}
			for row, count := range net {
				removed.Add(row, max(-count, 0))
				added.Add(row, max(count, 0))
			}
			e, spell := engines[random.IntN(2)], canonical(t, request.Columns)
			alone := mustDiff(t, e, request, spell)
			alone.check(t, request, removed, added)
			request.Beside = []int{schema.Fields[0].ID, schema.Fields[len(schema.Fields)-1].ID}
			if got := mustDiff(t, e, request, spell); !slices.Equal(got.changes, alone.changes) || got.counts != alone.counts {
				t.Fatalf("%v: beside other views\n%v\nalone\n%v", pair, got, alone)
			}
		}
	})
}

// A copy indexed by the key takes every change as "set" or "remove".
func TestUpsertModeRebuildsAKeyedCopy(t *testing.T) {
	e, keysAlone := newEngine(t, Options{}), 0
	for seed := range uint64(4) {
		h := histories.New(t, histories.Options{Seed: seed + 1, Keyed: true, FixedSchema: true, Version: 2 + int(seed%2)})
		copied, at := map[string]string{}, int64(0)
		for range 14 {
			h.Act()
			request := between(t, openTable(t, h.Dir(), nil), at, h.Head())
			request.Upsert, at = true, h.Head()
			spell := func(batch arrow.RecordBatch, row int) string {
				return batch.Column(0).ValueStr(row) + " " + cases.CanonicalRow(t, request.Schema, batch, row)
			}
			got, err := tryDiff(t, e, request, spell)
			if request.Upsert = false; change.ReasonOf(err) == change.Unsupported {
				got = mustDiff(t, e, request, spell)
			} else if err != nil {
				t.Fatal(err)
			} else if got.digest != mustDiff(t, e, request, nil).digest {
				keysAlone++
			}
			for _, c := range got.changes {
				if id, row, _ := strings.Cut(cmp.Or(c.after, c.before), " "); c.op == change.OpDelete {
					delete(copied, id)
				} else {
					copied[id] = row
				}
			}
			rows := cases.Bag{}
			for _, row := range copied {
				rows.Add(row, 1)
			}
			if want := h.Expected(at, request.Schema); !maps.Equal(rows, want) {
				t.Fatalf("seed %d: the copy has %v, want %v", seed+1, rows, want)
			}
		}
	}
	if keysAlone == 0 {
		t.Error("no step had keys alone")
	}
}

func viewOf(t *testing.T, row string, columns *change.Schema, tested string, least int) (projected string, ok bool) {
	var values map[string]json.RawMessage
	var number *int64
	if err := json.Unmarshal([]byte(row), &values); err != nil {
		t.Fatal(err, row)
	}
	if err := json.Unmarshal(values[tested], &number); err != nil {
		t.Fatal(err, row)
	}
	var members []string
	for _, field := range columns.Fields {
		members = append(members, fmt.Sprintf("%q:%s", field.Name, values[field.Name]))
	}
	return cases.Canonical(t, columns, []byte("{"+strings.Join(members, ",")+"}")), number != nil && *number >= int64(least)
}
