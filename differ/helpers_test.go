package differ

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/filter"
	"github.com/feedd/feedd/testkit/cases"
)

// newEngine returns an engine that must give back every batch, byte of budget and page of spill.
func newEngine(t testing.TB, options Options) *Engine {
	t.Helper()
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	e, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	allocator := memory.NewCheckedAllocator(memory.NewGoAllocator())
	e.shared.Allocator = allocator
	t.Cleanup(func() {
		e.warmer.stop()
		e.shared.Spilled.Close()
		if left := [...]int64{e.shared.Work.Used(), e.shared.Spill.Memory.Used(), e.shared.Spill.Disk.Used()}; left != [3]int64{} {
			t.Errorf("bytes still taken for work, in memory and on disk: %v", left)
		}
		if allocator.CurrentAlloc() != 0 {
			t.Errorf("%d bytes of batches were not released", allocator.CurrentAlloc())
		}
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	return e
}

// treatAsLarge sends even tiny steps down the paths of large ones.
func treatAsLarge(e *Engine) *Engine {
	e.smallRows = 0
	return e
}

func openTable(t testing.TB, dir string, store storage.Store) *table.Table {
	t.Helper()
	opened, err := table.Open(t.Context(), dir, table.Options{Store: store})
	if err != nil {
		t.Fatal(err)
	}
	return opened
}

// between returns the request for two snapshots in the table's current schema. The ID 0 is no snapshot.
func between(t testing.TB, in *table.Table, from, to int64) Request {
	t.Helper()
	find := func(id int64) *table.Snapshot {
		return cases.Snapshot(t, in, change.SnapshotRef{ID: id, Valid: id != 0})
	}
	return Request{From: find(from), To: find(to), Schema: in.Schema()}
}

func bindFilter(t testing.TB, schema *change.Schema, text string) *filter.Filter {
	t.Helper()
	parsed, err := filter.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	bound, err := parsed.Bind(schema)
	if err != nil {
		t.Fatal(err)
	}
	return bound
}

type rowChange struct {
	op            change.Op
	before, after string
}

type outcome struct {
	changes []rowChange
	counts  change.Counts
	key     change.Key
	// digest covers the batches as Arrow's IPC format has them.
	digest xxh3.Uint128
}

// tryDiff spells each row with the given function, or not at all.
func tryDiff(t testing.TB, e *Engine, request Request, spell func(arrow.RecordBatch, int) string) (out outcome, err error) {
	t.Helper()
	d, err := e.Diff(t.Context(), request)
	if err != nil {
		return out, err
	}
	defer d.Close()
	hash := xxh3.New()
	for batch, err := range d.Batches(t.Context()) {
		if err != nil {
			return out, err
		}
		if batch.Len() == 0 {
			t.Error("a batch is empty")
		}
		for _, image := range []arrow.RecordBatch{batch.Before, batch.After} {
			if image != nil {
				_, _ = hash.Write(serialize(t, image))
			}
		}
		for row := 0; spell != nil && row < batch.Len(); row++ {
			next := rowChange{op: batch.Ops[row]}
			if next.op != change.OpInsert {
				next.before = spell(batch.Before, row)
			}
			if next.op != change.OpDelete {
				next.after = spell(batch.After, row)
			}
			out.changes = append(out.changes, next)
		}
	}
	out.counts, out.key, out.digest = d.Counts(), d.Key(), hash.Sum128()
	return out, nil
}

func serialize(t testing.TB, batch arrow.RecordBatch) []byte {
	var out bytes.Buffer
	if err := ipc.NewWriter(&out, ipc.WithSchema(batch.Schema())).Write(batch); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func mustDiff(t testing.TB, e *Engine, request Request, spell func(arrow.RecordBatch, int) string) outcome {
	t.Helper()
	out, err := tryDiff(t, e, request, spell)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// canonical spells rows as the expected answers do.
func canonical(t testing.TB, schema *change.Schema) func(arrow.RecordBatch, int) string {
	return func(batch arrow.RecordBatch, row int) string { return cases.CanonicalRow(t, schema, batch, row) }
}

// plain spells a row as "1,a".
func plain(batch arrow.RecordBatch, row int) string {
	values := make([]string, batch.NumCols())
	for i := range values {
		if !batch.Column(i).IsNull(row) {
			values[i] = batch.Column(i).ValueStr(row)
		}
	}
	return strings.Join(values, ",")
}

// String spells the changes as "-1,a +2,b 3,c>3,d".
func (o outcome) String() string {
	words := make([]string, len(o.changes))
	for i, c := range o.changes {
		switch c.op {
		case change.OpInsert:
			words[i] = "+" + c.after
		case change.OpDelete:
			words[i] = "-" + c.before
		default:
			words[i] = c.before + ">" + c.after
		}
	}
	return strings.Join(words, " ")
}

func (o outcome) bags() (removed, added cases.Bag) {
	removed, added = cases.Bag{}, cases.Bag{}
	for _, c := range o.changes {
		if c.op != change.OpInsert {
			removed.Add(c.before, 1)
		}
		if c.op != change.OpDelete {
			added.Add(c.after, 1)
		}
	}
	return removed, added
}

// check holds a whole step against its answer, and against the rules of order and counting.
func (o outcome) check(t testing.TB, request Request, wantRemoved, wantAdded cases.Bag) {
	t.Helper()
	step := fmt.Sprint(refOf(request.From), " to ", refOf(request.To))
	if removed, added := o.bags(); !maps.Equal(removed, wantRemoved) || !maps.Equal(added, wantAdded) {
		t.Fatalf("%s:\nremoved %v\nwant    %v\nadded   %v\nwant    %v", step, removed, wantRemoved, added, wantAdded)
	}
	ops := map[change.Op]int64{}
	for _, c := range o.changes {
		ops[c.op]++
	}
	if c := o.counts; c.Inserts != ops[change.OpInsert] || c.Updates != ops[change.OpUpdate] || c.Deletes != ops[change.OpDelete] {
		t.Fatalf("%s: counts %+v, but delivered %v", step, c, ops)
	}
	if slices.ContainsFunc(o.changes[o.counts.Deletes:], func(c rowChange) bool { return c.op == change.OpDelete }) {
		t.Fatalf("%s: a delete follows another change", step)
	}
}

func refOf(snapshot *table.Snapshot) change.SnapshotRef {
	if snapshot == nil {
		return change.SnapshotRef{}
	}
	return snapshot.Ref
}
