package feed_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// A backfill knows nothing of earlier schemas, so it shows what a copy that has lived through them must hold.
func TestACopyOfAnyViewEqualsItsBackfillThroughSchemaChanges(t *testing.T) {
	compared := 0
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			e := evolving{Writer: imported(t), random: rand.New(rand.NewPCG(seed, 0))}
			for range 12 {
				e.act()
			}
			e.mapExtra()
			f := watch(t, e.Dir())
			for range 6 {
				compared += f.compareWithBackfills(e.someView())
			}
		})
	}
	require.Greater(t, compared, 1500)
}

// Names pass from field to field, so more and more is withheld from a reader that stops and resumes anywhere.
func TestACopyStaysExactWhileRenamesWithholdMore(t *testing.T) {
	resets, narrowed := 0, 0
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			e := evolving{Writer: tw.New(t, tw.Options{Columns: "id int, b int, a int, extra int"}), random: rand.New(rand.NewPCG(seed, 0))}
			e.Append(e.someRow(e.Schema().Fields), e.someRow(e.Schema().Fields))
			f, name := watch(t, e.Dir()), oneOf(e.random, "a", "b")
			options := feed.Options{View: feed.View{Withhold: []string{name}, Key: oneOf(e.random, nil, []string{"id"})}, ResetOnLostHistory: true}
			var kept, fresh tableCopy
			var hidden []int
			for round := range 8 {
				e.rewrite()
				if e.random.IntN(2) == 0 {
					e.act()
				} else if round > 0 {
					e.passName(name)
				}
				for _, schema := range append(e.earlier, e.Schema()) {
					if at := slices.IndexFunc(schema.Fields, func(f change.Field) bool { return f.Name == name }); at >= 0 {
						hidden = append(hidden, schema.Fields[at].ID)
					}
				}
				events := e.random.IntN(12)
				if round == 7 {
					events = math.MaxInt
					e.rewrite()
				}
				f.take(&options, events, func(event change.Event) {
					if event.Op == change.OpTruncate {
						resets++
					} else if event.Op == change.OpSchema && len(event.Step.Schema.Fields) < len(kept.fields) {
						narrowed++
					}
					kept.apply(t, event)
					require.False(t, slices.ContainsFunc(event.Step.Schema.Fields, func(f change.Field) bool { return slices.Contains(hidden, f.ID) }))
				})
			}
			f.apply(feed.Options{View: options.View, From: feed.Current()}, &fresh, func(change.Cursor) {})
			require.Equal(t, fresh.fields, kept.fields)
			require.ElementsMatch(t, fresh.rows, kept.rows)
		})
	}
	require.Greater(t, min(resets, narrowed), 20)
}

// take reads some events, a row at a time, and moves the options past them by way of the cursor's text.
func (f fixture) take(options *feed.Options, events int, visit func(change.Event)) {
	reader, err := f.Open(f.t.Context(), *options)
	require.NoError(f.t, err)
	defer reader.Close()
	for event, err := range reader.Events(f.t.Context()) {
		require.NoError(f.t, err)
		for row := range event.Len() {
			if events--; events < 0 {
				return
			}
			one := event
			if event.IsRows() {
				one = event.Slice(row, row+1)
			}
			visit(one)
			one.Batch.Release()
			cursor, err := change.ParseCursor(event.CursorAfter(row).String())
			require.NoError(f.t, err)
			options.From = feed.AtCursor(cursor)
		}
	}
}

func (f fixture) compareWithBackfills(view feed.View) (compared int) {
	var kept tableCopy
	f.apply(feed.Options{View: view}, &kept, func(end change.Cursor) {
		var fresh tableCopy
		f.apply(feed.Options{View: view, To: feed.AtSnapshot(end.To.ID), Net: true}, &fresh, func(backfill change.Cursor) {
			require.Equal(f.t, change.StepBackfill, backfill.Kind)
			require.ElementsMatch(f.t, fresh.rows, kept.rows, "%+v at %d, in %v", view, end.To.ID, change.Type{Kind: change.Struct, Fields: kept.fields})
			compared++
		})
	})
	return compared
}

// apply ends early, as the feed does, at a schema from which a column of the view was dropped.
func (f fixture) apply(options feed.Options, to *tableCopy, atCommit func(change.Cursor)) {
	reader, err := f.Open(f.t.Context(), options)
	require.NoError(f.t, err, "%+v", options.View)
	defer reader.Close()
	for event, err := range reader.Events(f.t.Context()) {
		if change.ReasonOf(err) == change.ColumnDropped {
			return
		}
		require.NoError(f.t, err, "%+v", options.View)
		if to.apply(f.t, event); event.Op == change.OpCommit {
			atCommit(event.Cursor())
		}
	}
}

// tableCopy is a consumer as docs/semantics.md describes one. A row is JSON with field IDs for names.
type tableCopy struct {
	fields []change.Field
	rows   []string
}

func (c *tableCopy) apply(t *testing.T, event change.Event) {
	id, name := func(f change.Field) string { return strconv.Itoa(f.ID) }, func(f change.Field) string { return f.Name }
	respell := func(row string, keyOf func(change.Field) string) string {
		var value any
		require.NoError(t, json.Unmarshal([]byte(row), &value))
		text, err := json.Marshal(byID(value, c.fields, keyOf))
		require.NoError(t, err)
		return string(text)
	}
	for _, one := range itemsOf(t, event) {
		switch one.op {
		case change.OpTruncate:
			c.rows = nil
		case change.OpSchema:
			c.fields = event.Step.Schema.Fields
			for i, row := range c.rows {
				c.rows[i] = respell(row, id)
			}
		}
		if one.before != "" {
			at := slices.Index(c.rows, respell(one.before, name))
			require.NotEqual(t, -1, at, "the copy lacks %s", one.before)
			c.rows = slices.Delete(c.rows, at, at+1)
		}
		if one.after != "" {
			c.rows = append(c.rows, respell(one.after, name))
		}
	}
}

func byID(value any, fields []change.Field, keyOf func(change.Field) string) any {
	members, isStruct := value.(map[string]any)
	if !isStruct {
		return value
	}
	keyed := map[int]any{}
	for _, field := range fields {
		keyed[field.ID] = byID(members[keyOf(field)], field.Type.Fields, keyOf)
	}
	return keyed
}

// evolving changes the schema of a table with an imported file. It uses few names, so that they pass from field to field.
type evolving struct {
	*tw.Writer
	random  *rand.Rand
	earlier []*change.Schema
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (e *evolving) act() {
	columns := slices.Collect(e.Schema().Columns())
	some, name := oneOf(e.random, columns...), oneOf(e.random, "a", "b", "extra")
	isFree := func(path ...string) bool {
		return !slices.ContainsFunc(columns, func(c change.Column) bool { return slices.Equal(c.Path, path) })
	}
	above := some.Path[: len(some.Path)-1 : len(some.Path)-1]
	isAlone := len(above) > 0 && len(e.Schema().Fields[some.Indexes[0]].Type.Fields) == 1
	e.earlier = append(e.earlier, e.Schema())
	switch choice := e.random.IntN(8); {
	case choice < 2 && isFree(name):
		e.AddColumn(name + " int")
	case choice < 4 && isFree("s"):
		e.AddColumn("s struct<a: int>")
	case choice < 4 && isFree("s", name):
		e.AddColumn("s." + name + " int")
	case choice == 4 && some.ID > 1 && !isAlone:
		e.DropColumn(some.FullName())
	case choice == 5 && some.ID > 1 && !some.Type.IsNested() && isFree(append(above, name)...):
		e.RenameColumn(some.FullName(), name)
	case choice == 6:
		e.SetSchema(oneOf(e.random, e.earlier...))
	}
	if e.random.IntN(3) == 0 {
		e.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", e.random.IntN(3)+2)))
	} else {
		e.Append(e.someRow(e.Schema().Fields))
	}
}

// rewrite changes some column in some rows, and adds two.
func (e *evolving) rewrite() {
	if field := oneOf(e.random, e.Schema().Fields...); !field.Type.IsNested() {
		e.Commit(tw.Update(tw.CopyOnWrite, tw.Where("id", e.random.IntN(3)+2), tw.Row{field.Name: 2 + e.random.IntN(3)}))
	}
	e.Append(e.someRow(e.Schema().Fields), e.someRow(e.Schema().Fields))
}

// passName drops a column and gives its name to another, with no commit.
func (e *evolving) passName(name string) {
	heir := oneOf(e.random, e.Schema().Fields...)
	if heir.ID == 1 || heir.Name == name {
		return
	}
	e.earlier = append(e.earlier, e.Schema())
	if slices.ContainsFunc(e.Schema().Fields, func(f change.Field) bool { return f.Name == name }) {
		e.DropColumn(name)
	}
	e.RenameColumn(heir.Name, name)
}

// mapExtra gives the imported file's last column to the newest field that has had its name.
func (e *evolving) mapExtra() {
	newest := 0
	for _, schema := range append(e.earlier, e.Schema()) {
		for _, field := range schema.Fields {
			if field.Name == "extra" && field.ID > 2 {
				newest = max(newest, field.ID)
			}
		}
	}
	if newest > 0 {
		e.SetProperty(mappingProperty, fmt.Sprintf(`[{"field-id":1,"names":["id"]},{"field-id":2,"names":["a"]},{"field-id":%d,"names":["extra"]}]`, newest))
	}
}

func (e *evolving) someRow(fields []change.Field) tw.Row {
	row := tw.Row{}
	for _, field := range fields {
		switch {
		case e.random.IntN(5) == 0:
		case field.Type.IsNested():
			row[field.Name] = e.someRow(field.Type.Fields)
		default:
			row[field.Name] = 2 + e.random.IntN(3)
		}
	}
	return row
}

func (e *evolving) someView() (view feed.View) {
	var names, leaves []string
	for column := range e.Schema().Columns() {
		if names = append(names, column.FullName()); !column.Type.IsNested() {
			leaves = append(leaves, column.FullName())
		}
	}
	leaf := oneOf(e.random, leaves...)
	switch e.random.IntN(5) {
	case 0:
		view.Key = []string{leaf}
	case 1:
		view.Filter = leaf + oneOf(e.random, " = 3", " is null", " is not null")
	case 2:
		view.Columns, view.Filter = []string{oneOf(e.random, names...), oneOf(e.random, names...)}, leaf+" is not null"
	case 3:
		view.Columns = []string{"id", oneOf(e.random, names...)}
	case 4:
		if leaf != "id" {
			view.Withhold = []string{leaf}
		}
	}
	return view
}
