package feed_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const (
	mappingProperty = "schema.name-mapping.default"
	plainMapping    = `[{"field-id":1,"names":["id"]},{"field-id":2,"names":["a"]}]`
)

// imported returns a table of id and a. Its file has no field IDs, and one row: id 1, a 2 and extra 3.
func imported(t *testing.T) *tw.Writer {
	return withoutFieldIDs(t, tw.New(t, tw.Options{Columns: "id int, a int", Properties: map[string]string{mappingProperty: plainMapping}}))
}

func withoutFieldIDs(t *testing.T, w *tw.Writer) *tw.Writer {
	w.Append(tw.Row{"id": 1, "a": 2})
	var columns schema.FieldList
	for _, name := range []string{"id", "a", "extra"} {
		columns = append(columns, schema.NewInt32Node(name, parquet.Repetitions.Required, -1))
	}
	var content bytes.Buffer
	writer := file.NewParquetWriter(&content, schema.MustGroup(schema.NewGroupNode("root", parquet.Repetitions.Required, columns, -1)))
	group, err := writer.AppendRowGroupChecked()
	require.NoError(t, err)
	for value := range int32(3) {
		column, err := group.NextColumn()
		require.NoError(t, err)
		_, err = column.(*file.Int32ColumnChunkWriter).WriteBatch([]int32{value + 1}, nil, nil)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	require.NoError(t, os.WriteFile(w.LocalPath(w.Files(tw.Data)[0].Path), content.Bytes(), 0o600))
	return w
}

func TestANewColumnIsAResetOnlyIfImportedFilesHaveIt(t *testing.T) {
	w := imported(t)
	f := watch(t, w.Dir())
	resume := after(f.read(feed.Options{}))
	w.AddColumn("b int")
	w.Commit()
	w.AddColumn("extra int")
	w.SetProperty(mappingProperty,
		`[{"field-id":1,"names":["id"]},{"field-id":2,"names":["a"]},{"field-id":3,"names":["b"]},{"field-id":4,"names":["extra"]}]`)
	w.Commit()
	says(t, f.read(resume), "schema", "end of commit", "truncate", "schema", `insert {"a":2,"b":null,"extra":3,"id":1}`, "end of reset")
}

func TestAnEditedNameMappingIsAReset(t *testing.T) {
	w := imported(t)
	f := watch(t, w.Dir())
	live := f.follow(feed.Options{})
	live.step()
	w.RenameColumn("a", "b")
	w.SetProperty(mappingProperty, `[{"field-id":1,"names":["id"]},{"field-id":2,"names":["a","b"]}]`)
	w.Commit()
	f.refresh()
	says(t, live.step(), "schema", "end of commit")
	w.SetProperty(mappingProperty, `[{"field-id":1,"names":["id"]},{"field-id":2,"names":["extra"]}]`)
	f.refresh()
	says(t, live.step(), "truncate", "schema", `insert {"b":3,"id":1}`, "end of reset")
}

func TestACursorKnowsItsNameMapping(t *testing.T) {
	w := imported(t)
	w.AddColumn("extra int")
	w.Commit()
	f := watch(t, w.Dir())
	items := f.read(feed.Options{From: feed.Current()})
	says(t, items, "schema", `insert {"a":2,"extra":null,"id":1}`, "end of backfill")

	// What writers do to a mapping is no edit.
	w.RenameColumn("a", "b")
	w.AddColumn("c int")
	w.SetProperty(mappingProperty, `[{"field-id":1,"names":["id"]},{"field-id":2,"names":["a","b"]},{"field-id":4,"names":["c"]}]`)
	says(t, f.read(after(items)))

	w.SetProperty(mappingProperty, `[{"field-id":1,"names":["id"]},{"field-id":2,"names":["a","b"]},{"field-id":3,"names":["extra"]}]`)
	reset := []string{"truncate", "schema", `insert {"a":2,"extra":3,"id":1}`, "end of reset"}
	again := f.read(after(items))
	says(t, again, reset...)
	says(t, f.read(after(again)))

	// A step that has begun ends first, and its last cursor still calls for the reset.
	rest := f.read(feed.Options{}.Finishing(items[1].cursor))
	says(t, rest, "end of backfill")
	says(t, f.read(after(rest)), reset...)
	w.Commit()
	says(t, f.read(after(items)), "truncate", "schema", `insert {"b":2,"c":null,"extra":3,"id":1}`, "end of reset")
}

func TestAFirstNameMappingIsAResetOnlyIfItDepartsFromTheNames(t *testing.T) {
	w := withoutFieldIDs(t, tw.New(t, tw.Options{Columns: "id int, a int, extra int"}))
	f := watch(t, w.Dir())
	live := f.follow(feed.Options{})
	resume := after(live.step())
	w.SetProperty(mappingProperty, `[{"field-id":1,"names":["id"]},{"field-id":2,"names":["a"]},{"field-id":3,"names":["extra"]}]`)
	says(t, f.read(resume))
	w.SetProperty(mappingProperty, `[{"field-id":1,"names":["id"]},{"field-id":2,"names":["extra"]},{"field-id":3,"names":["a"]}]`)
	says(t, f.read(resume), "truncate", "schema", `insert {"a":3,"extra":2,"id":1}`, "end of reset")
	w.SetProperty(mappingProperty, plainMapping)
	f.refresh()
	says(t, live.step(), "truncate", "schema", `insert {"a":2,"extra":null,"id":1}`, "end of reset")
}

func TestANewColumnOpensNoFileThatIsShownToBeOlder(t *testing.T) {
	w, ids := counting(t, 2)
	proof := w.MetadataFile()
	w.AddColumn("m int")
	w.Commit()
	for _, file := range w.Files(tw.Data) {
		require.NoError(t, os.Remove(w.LocalPath(file.Path)))
	}
	options := feed.Options{From: feed.AtSnapshot(ids[1])}
	says(t, watch(t, w.Dir()).read(options), "schema", "end of commit")
	require.NoError(t, os.Remove(proof))
	watch(t, w.Dir()).refuses(options, change.Damaged, ".parquet")
}

func TestAnUnmappedColumnThatMayBeOlderThanItsFieldIsRefused(t *testing.T) {
	w := withoutFieldIDs(t, tw.New(t, tw.Options{Columns: "id int, a int"}))
	w.AddColumn("extra int")
	w.Commit()
	watch(t, w.Dir()).refuses(feed.Options{}, change.Unsupported, "before the table did")
}

// A view reads its columns in the steps before they were added too, which does not mean that it delivered them.
func TestANewColumnThatAViewNamesIsAResetUnlessItWasDelivered(t *testing.T) {
	w := imported(t)
	first := w.Head()
	w.AddColumn("extra int")
	w.SetProperty(mappingProperty, `[{"field-id":1,"names":["id"]},{"field-id":2,"names":["a"]},{"field-id":3,"names":["extra"]}]`)
	w.Commit()
	f := watch(t, w.Dir())
	reset := []string{"truncate", "schema", `insert {"a":2,"extra":3,"id":1}`, "end of reset"}
	for _, view := range []feed.View{{Key: []string{"extra"}}, {DefaultKey: []string{"extra"}}, {Filter: "extra = 3"}} {
		whole := f.read(feed.Options{View: view})
		says(t, whole[:3], "schema", `insert {"a":2,"id":1}`, "end of backfill")
		says(t, whole[3:], reset...)
		says(t, f.read(feed.Options{View: view, From: after(whole[:3]).From}), reset...)
		says(t, f.read(feed.Options{View: view, From: feed.AtSnapshot(first), Net: true}), reset...)
	}
	says(t, f.read(feed.Options{View: feed.View{Columns: []string{"id", "extra"}}}),
		"schema", `insert {"extra":3,"id":1}`, "end of backfill", "end of commit")
}

func TestAFieldThatReturnsIsAResetForAViewThatNamesIt(t *testing.T) {
	w := people(t)
	original := w.Schema()
	w.DropColumn("ssn")
	without := w.Commit()
	w.SetSchema(original)
	w.Commit()
	says(t, watch(t, w.Dir()).read(feed.Options{From: feed.AtSnapshot(without), View: feed.View{Filter: "ssn = 's'"}}),
		"truncate", "schema", `insert {"city":"Oslo","id":1,"ssn":"s"}`, "end of reset")
}

// A consumer would make the struct null in every row.
func TestAWithheldStructThatGainsAFieldIsAReset(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int, owner struct<ssn: string>"})
	w.Append(tw.Row{"id": 1, "owner": tw.Row{"ssn": "s"}})
	w.AddColumn("owner.city string")
	w.Commit()
	says(t, watch(t, w.Dir()).read(feed.Options{View: feed.View{Withhold: []string{"owner.ssn"}}}),
		"schema", `insert {"id":1}`, "end of backfill", "truncate", "schema", `insert {"id":1,"owner":{"city":null}}`, "end of reset")
}

func TestAColumnThatLosesItsNameInImportedFilesIsAReset(t *testing.T) {
	w := imported(t)
	f, view := watch(t, w.Dir()), feed.View{Columns: []string{"id", "b"}}
	w.RenameColumn("a", "b")
	w.Commit()
	resume := after(f.read(feed.Options{View: view}))
	w.AddColumn("a int")
	w.SetProperty(mappingProperty, `[{"field-id":1,"names":["id"]},{"field-id":2,"names":["b"]},{"field-id":3,"names":["a"]}]`)
	w.Commit()
	resume.View = view
	says(t, f.read(resume), "truncate", "schema", `insert {"b":null,"id":1}`, "end of reset")
}

// A transaction that appends rows and then adds their column leaves such a snapshot.
func TestAColumnThatFilesHaveBeforeTheirSnapshotDoesIsAReset(t *testing.T) {
	w, _ := counting(t, 0)
	w.AddColumn("m int")
	w.Append(tw.Row{"n": 1, "m": 2})
	w.Commit()
	editMetadata(t, w, func(metadata map[string]any) { metadata["snapshots"].([]any)[0].(map[string]any)["schema-id"] = 0 })
	says(t, watch(t, w.Dir()).read(feed.Options{}), "schema", one, "end of backfill", "truncate", "schema", `insert {"m":2,"n":1}`, "end of reset")
}

// twoColumns is a schema as REPLACE TABLE makes it, where a name keeps its field ID whatever its type.
func twoColumns(id, value change.Kind) tw.Options {
	return tw.Options{Version: 3, Schema: &change.Schema{Fields: []change.Field{
		{ID: 1, Name: "id", Type: change.Type{Kind: id}}, {ID: 2, Name: "v", Type: change.Type{Kind: value}},
	}}}
}

func TestADefaultThatReplaceTableTakesAwayIsAReset(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int", Version: 3})
	w.Append(tw.Row{"id": 1})
	w.AddColumn("v int default 5")
	w.Commit()
	f := watch(t, w.Dir())
	resume := after(f.read(feed.Options{}))
	w.Replace(twoColumns(change.Int, change.Int), tw.Append(tw.Row{"id": 1}))
	says(t, f.read(resume), "truncate", "schema", `insert {"id":1,"v":null}`, "end of reset")
}

func TestTypesThatReplaceTableChanges(t *testing.T) {
	w := tw.New(t, twoColumns(change.Int, change.Int))
	first := w.Append(tw.Row{"id": 1, "v": 1})
	f, view := watch(t, w.Dir()), feed.View{Columns: []string{"v"}, Filter: "id is not null"}
	resume := after(f.read(feed.Options{View: view}))
	w.Replace(twoColumns(change.String, change.Int), tw.Append(tw.Row{"id": "a", "v": 2}))
	w.Commit(tw.DeleteKeys([]string{"id"}, tw.Row{"id": "a"}))
	resume.View = view
	says(t, f.read(resume), "truncate", "schema", `insert {"v":2}`, "end of reset", `delete {"v":2}`, "end of commit")
	says(t, f.read(feed.Options{From: feed.Latest(), To: feed.AtSnapshot(first), Net: true}),
		"truncate", "schema", `insert {"id":1,"v":1}`, "end of reset")
}

func TestEqualityDeletesMatchInTheTypeOfTheirOwnHistory(t *testing.T) {
	const early, late = "2026-03-04T00:00:00.000000001", "2026-03-04T00:00:00.000000002"
	w := tw.New(t, twoColumns(change.Timestamp, change.Int))
	replaced := w.Replace(twoColumns(change.TimestampNano, change.Int), tw.Append(tw.Row{"id": early, "v": 1}, tw.Row{"id": late, "v": 2}))
	w.Commit(tw.DeleteKeys([]string{"id"}, tw.Row{"id": late}))
	says(t, watch(t, w.Dir()).read(feed.Options{From: feed.AtSnapshot(replaced), View: feed.View{Columns: []string{"v"}}}),
		"schema", `delete {"v":2}`, "end of commit")
}
