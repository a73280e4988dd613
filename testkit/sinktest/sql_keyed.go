package sinktest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/sinks"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func (b sqlBench) isSQLite() bool { return strings.HasPrefix(b.Config.URL, "sqlite:") }

// audit has triggers note each write to the copy. The result returns those since its last call.
func (b sqlBench) audit() func() string {
	b.exec("CREATE TABLE audit (what text)")
	for _, op := range []string{"INSERT", "UPDATE", "DELETE"} {
		row := map[bool]string{true: "old", false: "new"}[op == "DELETE"]
		note := fmt.Sprintf("INSERT INTO audit VALUES ('%s ' || %s.id);", op, row)
		if b.isSQLite() {
			b.exec(fmt.Sprintf("CREATE TRIGGER on_%s AFTER %[1]s ON t BEGIN %s END", op, note))
			continue
		}
		b.exec(fmt.Sprintf("CREATE FUNCTION on_%s() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN %s RETURN NULL; END$$", op, note))
		b.exec(fmt.Sprintf("CREATE TRIGGER on_%s AFTER %[1]s ON t FOR EACH ROW EXECUTE FUNCTION on_%[1]s()", op))
	}
	return func() string {
		defer b.exec("DELETE FROM audit")
		return b.one("SELECT coalesce(string_agg(what, ', ' ORDER BY what), '') FROM audit")
	}
}

// writesOnlyWhatDiffers holds for a copy with a primary key, and for one as the first release made them.
func writesOnlyWhatDiffers(primaryKey bool) func(*testing.T, sqlBench) {
	return func(t *testing.T, b sqlBench) {
		b.Config.PrimaryKey = &primaryKey
		w := tw.New(t, tw.Options{Columns: "id int key, v string, gone int"})
		w.Append(Numbered(4, "a")...)
		b.sync(Version(t, w))
		writes := b.audit()
		w.Commit(tw.Truncate())
		w.Append(tw.Row{"id": 0, "v": "a"}, tw.Row{"id": 1, "v": "b"}, tw.Row{"id": 2, "v": "a"}, tw.Row{"id": 4})
		b.sync(Version(t, w))
		assert.Equal(t, "DELETE 3, INSERT 4, UPDATE 1", writes(), "an overwrite in two commits is one step")

		b.exec("UPDATE t SET v = 'edited' WHERE id = 0; DELETE FROM t WHERE id = 4; DELETE FROM audit")
		b.Reset()
		b.sync(Version(t, w))
		assert.Equal(t, "INSERT 4, UPDATE 0", writes())

		w.DropColumn("gone")
		w.Append(tw.Row{"id": 5})
		b.sync(Version(t, w))
		assert.Equal(t, "INSERT 5", writes())
	}
}

func takesOnAnExistingTable(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Columns: "id int key, v string, price decimal(9,2)"})
	w.Append(tw.Row{"id": 1, "v": "a", "price": "1.50"}, tw.Row{"id": 2, "v": "b"})
	run := func() error { return b.Run(Version(t, w)) }
	b.exec("CREATE TABLE t (id bigint PRIMARY KEY, v varchar(3) UNIQUE CHECK (length(v) <= 3), seen text NOT NULL DEFAULT 'never')")
	require.ErrorContains(t, run(), `lacks the column "price"`)
	b.exec("ALTER TABLE t ADD COLUMN price numeric(12,1)")
	b.Config.Key = []string{"v"}
	require.ErrorContains(t, run(), "has the key (id), and the sink's is (v)")
	b.Config.Key = nil
	require.NoError(t, run())
	b.exec("UPDATE t SET seen = 'today'")

	// The unique value of a row that goes is free for another.
	w.AddColumn("note string")
	w.Commit(tw.Truncate(), tw.Append(tw.Row{"id": 1, "v": "b", "note": "n"}, tw.Row{"id": 3, "v": "a", "price": "2.50"}))
	require.NoError(t, run())
	assert.Equal(t, "1 b today n, 3 a never -", b.one("SELECT string_agg(id || ' ' || v || ' ' || seen || ' ' || coalesce(note, '-'), ', ' ORDER BY id) FROM t"))
	assert.Empty(t, b.Compare(Version(t, w), false))

	w.Append(tw.Row{"id": 4, "v": "too long"})
	err := run()
	require.Equal(t, change.Unsupported, change.ReasonOf(err))
	assert.NotContains(t, err.Error(), "drop")
	w.AddColumn("seen string")
	w.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 4)))
	assert.ErrorContains(t, run(), "values of its own")
}

func goesByTheCopysKey(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Columns: "id int, v string"})
	b.exec("CREATE TABLE t (id integer PRIMARY KEY, v text)")
	w.Append(Numbered(3, "a")...)
	b.sync(Version(t, w))
	writes := b.audit()
	w.Commit(tw.Truncate(), tw.Append(tw.Row{"id": 0, "v": "b"}, tw.Row{"id": 1, "v": "a"}, tw.Row{"id": 3}))
	b.sync(Version(t, w))
	assert.Equal(t, "DELETE 2, INSERT 3, UPDATE 0", writes())
}

func refersToItself(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Columns: "id int key, boss int"})
	b.exec("CREATE TABLE t (id integer PRIMARY KEY, boss integer REFERENCES t ON DELETE CASCADE)")
	w.Append(tw.Row{"id": 3, "boss": 2}, tw.Row{"id": 2, "boss": 1}, tw.Row{"id": 1})
	b.sync(Version(t, w))
	w.Commit(tw.Truncate(), tw.Append(tw.Row{"id": 3, "boss": 2}, tw.Row{"id": 2, "boss": 4}, tw.Row{"id": 4}))
	b.sync(Version(t, w))
}

func waitsOutAForeignKey(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Columns: "id int key, parent int"})
	b.exec("CREATE TABLE parents (id integer PRIMARY KEY); CREATE TABLE t (id integer PRIMARY KEY, parent integer REFERENCES parents)")
	b.Config.Connections = 1
	w.Append(tw.Row{"id": 1, "parent": 0})
	parents := NewKeeper(t, Destination{Config: b.Config})
	parents.Config.Name, parents.Config.TargetTable, parents.Config.Columns = "parents", "parents", []string{"id"}
	parents.Table.Append(Numbered(1, "a")...)
	// The parent's sink needs the one connection while the child's waits.
	child, parent := b.Job(Version(t, w)), parents.Job(Version(t, parents.Table))
	child.Pools = new(sinks.Pools)
	parent.Pools = child.Pools
	var waited, failed error
	child.Observe = func(status delivery.Status) {
		if status.Retrying != nil && waited == nil {
			waited, failed = status.Retrying, sinks.Run(context.Background(), parent)
		}
	}
	require.NoError(t, errors.Join(sinks.Run(t.Context(), child), failed))
	assert.Regexp(t, `foreign key ("t_parent_fkey"|from column "parent" of table "t" to table "parents")`, waited.Error())
}

func refusesACascade(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Columns: "id int key, parent int"})
	w.Append(tw.Row{"id": 1, "parent": 0})
	b.exec("CREATE TABLE parents (id integer PRIMARY KEY); INSERT INTO parents VALUES (0)")
	for _, action := range []string{"ON DELETE CASCADE", "ON DELETE SET NULL", "ON UPDATE CASCADE"} {
		b.exec("CREATE TABLE t (id integer PRIMARY KEY, parent integer REFERENCES parents " + action + ")")
		require.ErrorContains(t, b.Run(Version(t, w)), `from (parent) of table "t" to table "parents" has `+action)
		b.exec("DROP TABLE t")
	}
	// The user's own columns may change.
	b.exec("CREATE TABLE t (id integer PRIMARY KEY, parent integer REFERENCES parents ON DELETE RESTRICT, mine integer REFERENCES parents ON DELETE SET NULL)")
	require.NoError(t, b.Run(Version(t, w)))
	// A sink notices a new foreign key even while its table has no commit.
	b.exec("ALTER TABLE t ADD COLUMN owner integer REFERENCES parents ON DELETE CASCADE")
	b.Options.To = feed.Position{}
	require.ErrorContains(t, b.Run(Version(t, w)), "ON DELETE CASCADE")
}

func keepsOrphansOfItsOwnRows(t *testing.T, b sqlBench) {
	w := tw.New(t, tw.Options{Columns: "id int key, boss int"})
	b.exec("CREATE TABLE t (id integer PRIMARY KEY, boss integer REFERENCES t ON DELETE CASCADE)")
	w.Append(tw.Row{"id": 1}, tw.Row{"id": 2, "boss": 1})
	b.sync(Version(t, w))
	// The row that still refers to the deleted one is first an old one, and then a new one.
	for _, orphan := range []int{2, 3} {
		w.Commit(tw.Truncate(), tw.Append(tw.Row{"id": orphan, "boss": 1}))
		ctx, cancel := context.WithCancelCause(t.Context())
		job := b.Job(Version(t, w))
		job.Observe = func(status delivery.Status) {
			if status.Retrying != nil {
				cancel(status.Retrying)
			}
		}
		require.Error(t, sinks.Run(ctx, job))
		require.ErrorContains(t, context.Cause(ctx), `would break the foreign key from (boss) of table "t"`)
		assert.Equal(t, "2", b.one("SELECT count(*) FROM t"))
	}
	w.Commit(tw.Truncate(), tw.Append(tw.Row{"id": 3}))
	b.sync(Version(t, w))
}

func followsWhatIsRequired(t *testing.T, b sqlBench) {
	schema := func(required bool) tw.Options {
		return tw.Options{Schema: &change.Schema{IdentifierFieldIDs: []int{1, 2}, Fields: []change.Field{
			{ID: 1, Name: "region", Required: true, Type: change.Type{Kind: change.String}},
			{ID: 2, Name: "id", Required: true, Type: change.Type{Kind: change.Long}},
			{ID: 3, Name: "v", Required: required, Type: change.Type{Kind: change.String}},
		}}}
	}
	w := tw.New(t, schema(true))
	w.Append(tw.Row{"region": "eu", "id": 1, "v": "a"}, tw.Row{"region": "us", "id": 1, "v": "a"})
	b.sync(Version(t, w))
	for _, refused := range []string{"('eu', 1, 'b')", "('eu', 2, NULL)"} {
		_, err := b.db.Exec("INSERT INTO t VALUES " + refused)
		assert.Error(t, err, refused)
	}
	w.Replace(schema(false), tw.Append(tw.Row{"region": "eu", "id": 1}))
	b.sync(Version(t, w))
}
