package feed_test

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/table"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// forking is a catalog like Nessie: each commit has a metadata file with one schema, and every number in it goes back with the branch.
type forking struct {
	fixture
	w         *tw.Writer
	snapshots map[int64]*table.Snapshot
	// collected are the snapshots whose files are gone, which the history learns only when it is told to forget.
	collected []int64
}

func newForking(t *testing.T) *forking {
	engine, err := differ.New(differ.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	// A branch that lacks a recent commit would be taken for a lagging one.
	now := time.Now().Add(-time.Hour)
	clock := func() time.Time { now = now.Add(time.Second); return now }
	c := &forking{w: tw.New(t, tw.Options{Columns: "id int, v string", Clock: clock}), snapshots: map[int64]*table.Snapshot{}}
	c.t, c.source = t, &folder{changed: make(chan struct{})}
	c.Feed = feed.New("db.t", published{c.source}, engine, feed.Options{})
	return c
}

type published struct{ *folder }

func (p published) Refresh(ctx context.Context) (*table.Table, error) { return p.Current(ctx) }

// commit appends a row, in a schema that has one more ID than its parent's if it differs.
func (c *forking) commit(row tw.Row, more ...tw.Op) int64 {
	parent, schema := c.snapshots[c.w.Head()], *c.w.Schema()
	id, sequence, lastColumn := c.w.Commit(append(more, tw.Append(row))...), int64(1), schema.Fields[len(schema.Fields)-1].ID
	if schema.ID = 0; parent != nil {
		schema.ID, sequence, lastColumn = parent.Schema.ID, parent.Sequence+1, max(lastColumn, parent.Table.LastColumnID())
		if !slices.EqualFunc(schema.Fields, parent.Schema.Fields, func(a, b change.Field) bool { return a.ID == b.ID && a.Name == b.Name }) {
			schema.ID++
		}
	}
	text, err := os.ReadFile(c.w.MetadataFile())
	require.NoError(c.t, err)
	var metadata map[string]json.RawMessage
	require.NoError(c.t, json.Unmarshal(text, &metadata))
	edited := map[string]any{"schemas": []any{&schema}, "current-schema-id": schema.ID, "last-column-id": lastColumn}
	for key, value := range metadata {
		if edited[key] == nil {
			edited[key] = value
		}
	}
	text, err = json.Marshal(edited)
	require.NoError(c.t, err)
	version, err := table.Parse(text, c.w.MetadataFile(), table.Options{})
	require.NoError(c.t, err)
	c.snapshots[id] = version.Snapshots()[len(version.Snapshots())-1]
	c.snapshots[id].Sequence = sequence
	c.publish(id)
	return id
}

func (c *forking) publish(head int64) {
	version := c.snapshots[head].Table
	c.source.latest = version.WithHistory(kept{version.History(), c})
}

func (c *forking) setBack(id int64) {
	c.w.SetHead(id)
	c.w.SetSchema(c.snapshots[id].Schema)
	c.publish(id)
}

// addThird adds a column with the field ID 3, whether or not another line has one.
func (c *forking) addThird(name string) {
	third := change.Field{ID: 3, Name: name, Type: change.Type{Kind: change.String}}
	c.w.SetSchema(&change.Schema{Fields: append(slices.Clone(c.w.Schema().Fields), third)})
}

type kept struct {
	table.History
	catalog *forking
}

func (k kept) Snapshot(_ context.Context, ref change.SnapshotRef) (*table.Snapshot, error) {
	return k.catalog.snapshots[ref.ID], nil
}

func (k kept) Parent(ctx context.Context, child *table.Snapshot) (*table.Snapshot, error) {
	return k.Snapshot(ctx, child.Parent)
}

func (k kept) Forget() {
	maps.DeleteFunc(k.catalog.snapshots, func(id int64, _ *table.Snapshot) bool { return slices.Contains(k.catalog.collected, id) })
}

// stray commits a column "oops" on a line that is to be abandoned. It returns the fork.
func (c *forking) stray() int64 {
	fork := c.commit(tw.Row{"id": 1, "v": "a"})
	c.addThird("oops")
	c.commit(tw.Row{"id": 2, "oops": "b"})
	return fork
}

func (c *forking) redo(fork int64) {
	c.setBack(fork)
	c.addThird("email")
	c.commit(tw.Row{"id": 3, "email": "c"})
}

func TestABranchThatIsSetBackLeavesItsSchemaBehind(t *testing.T) {
	c := newForking(t)
	fork := c.stray()
	c.commit(tw.Row{"id": 2})
	resume := after(c.read(feed.Options{}))
	c.redo(fork)
	says(t, c.read(resume), "schema", `delete {"id":2,"v":null}`, `delete {"id":2,"v":null}`, "end of rollback",
		"schema", `insert {"email":"c","id":3,"v":null}`, "end of commit")
}

func TestAColumnThatReturnsWithItsBranchIsAReset(t *testing.T) {
	for name, row := range map[string]tw.Row{"with values": {"id": 1, "v": "a"}, "whatever the statistics say": {"id": 1}} {
		t.Run(name, func(t *testing.T) {
			c := newForking(t)
			fork := c.commit(row)
			c.w.DropColumn("v")
			c.commit(tw.Row{"id": 2})
			resume := after(c.read(feed.Options{}))
			c.setBack(fork)
			said := texts(c.read(resume))
			require.Equal(t, []string{"truncate", "schema", texts(c.read(feed.Options{}))[1], "end of reset"}, said)
		})
	}
}

func TestANetStepTellsAReusedFieldIDFromARename(t *testing.T) {
	c := newForking(t)
	fork := c.stray()
	resume := after(c.read(feed.Options{}))
	resume.Net = true
	c.redo(fork)
	items := c.read(resume)
	require.ElementsMatch(t, []string{"truncate", "schema", `insert {"email":null,"id":1,"v":"a"}`, `insert {"email":"c","id":3,"v":null}`, "end of reset"}, texts(items))

	resume.From = after(items).From
	c.setBack(fork)
	c.w.RenameColumn("v", "w")
	c.commit(tw.Row{"id": 5})
	says(t, c.read(resume), "schema", `delete {"id":3,"w":null}`, `insert {"id":5,"w":null}`, "end of net")
}

func TestAViewDoesNotPassToAnotherColumnWithItsFieldID(t *testing.T) {
	for name, view := range map[string]feed.View{"columns": {Columns: []string{"oops"}}, "filter": {Filter: "oops is not null"}, "key": {Key: []string{"oops"}}} {
		t.Run(name, func(t *testing.T) {
			c := newForking(t)
			fork := c.stray()
			reader := c.follow(feed.Options{From: feed.Current(), View: view})
			reader.step()
			c.w.RenameColumn("oops", "whoops")
			c.commit(tw.Row{"id": 4})
			reader.step()
			c.redo(fork)
			_, err, _ := reader.next()
			require.ErrorContains(t, err, `field 3 was column "oops" and is now "email"`)
			require.Equal(t, change.ColumnDropped, change.ReasonOf(err))
		})
	}
}

func TestFilesThatACatalogCollectedAreLostHistory(t *testing.T) {
	c := newForking(t)
	first := c.commit(tw.Row{"id": 1})
	resume := feed.Options{From: feed.AtSnapshot(first), ResetOnLostHistory: true}
	c.commit(tw.Row{"id": 2}, tw.Truncate())
	c.w.Expire(first)
	c.collected = []int64{first}
	says(t, c.read(resume), "truncate", "schema", `insert {"id":2,"v":null}`, "end of reset")
}

func TestACollectedLineThatABranchWasSetBackFromIsLostHistory(t *testing.T) {
	c := newForking(t)
	fork := c.commit(tw.Row{"id": 1})
	abandoned := c.commit(tw.Row{"id": 2})
	resume := after(c.read(feed.Options{}))
	c.setBack(fork)
	delete(c.snapshots, abandoned)
	c.refuses(resume, change.LostHistory, "has expired")
	resume.ResetOnLostHistory = true
	says(t, c.read(resume), "truncate", "schema", `insert {"id":1,"v":null}`, "end of reset")
}

func TestAnEqualityDeleteIsUndoneThoughItsColumnLeftWithIt(t *testing.T) {
	c := newForking(t)
	fork := c.commit(tw.Row{"id": 1, "v": "a"})
	c.addThird("oops")
	c.commit(tw.Row{"id": 2, "oops": "b"}, tw.DeleteKeys([]string{"oops"}, tw.Row{"oops": nil}))
	resume := after(c.read(feed.Options{}))
	c.setBack(fork)
	require.ElementsMatch(t, []string{"schema", `delete {"id":2,"v":null}`, `insert {"id":1,"v":"a"}`, "end of rollback"}, texts(c.read(resume)))
}

func TestACursorOfAnAbandonedLineIsRefusedOnceMoreIsWithheld(t *testing.T) {
	c := newForking(t)
	c.w.AddColumn("card string")
	first := c.commit(tw.Row{"id": 1})
	c.w.AddColumn("later string")
	c.commit(tw.Row{"id": 2})
	ofTable := "@" + uuid.UUID(c.source.latest.UUID()).String()
	items := c.read(withholding("3" + ofTable))
	c.setBack(first)
	more := withholding("3"+ofTable, "2"+ofTable)
	more.From = feed.AtCursor(items[len(items)-1].cursor)
	c.refuses(more, change.BadCursor, "withheld columns")
}

func TestTheFirstReaderOfAForkingCatalogWithholdsWhatLaterOnesDo(t *testing.T) {
	c := newForking(t)
	c.commit(tw.Row{"id": 1, "v": "a"})
	c.w.DropColumn("v")
	c.w.AddColumn("v string")
	c.commit(tw.Row{"id": 2, "v": "b"})
	// This version has the schemas with both fields.
	text, err := os.ReadFile(c.w.MetadataFile())
	require.NoError(t, err)
	version, err := table.Parse(text, c.w.MetadataFile(), table.Options{})
	require.NoError(t, err)
	c.source.latest = version.WithHistory(kept{version.History(), c})
	options := withholding("2@" + uuid.UUID(version.UUID()).String())
	options.From = feed.Current()
	require.Equal(t, texts(c.read(options)), texts(c.read(options)))
}
