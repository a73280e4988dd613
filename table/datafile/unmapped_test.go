package datafile

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile/stored"
)

func TestFilesWithoutFieldIDsOrAMapping(t *testing.T) {
	a, b, renamed, again := field(1, "a", "int"), field(2, "b", "int"), field(2, "c", "int"), field(3, "b", "int")
	for name, c := range map[string]struct {
		columns       [2]string
		content       table.Content
		before, now   []string
		want, refusal string
	}{
		"by position":              {columns: [2]string{"_col0", "_col1"}, now: []string{a, b}, want: "[10,20]"},
		"renamed":                  {columns: [2]string{"a", "b"}, before: []string{a, b}, now: []string{a, renamed}, want: "[10,20]"},
		"dropped and added":        {columns: [2]string{"a", "b"}, before: []string{a, b}, now: []string{a, again}, want: "[10,null]"},
		"in another order":         {columns: [2]string{"b", "a"}, now: []string{a, b}, refusal: "its position"},
		"more than the table has":  {columns: [2]string{"a", "b"}, now: []string{a}, refusal: "its position"},
		"deletes go by name":       {columns: [2]string{"b", "a"}, content: table.EqualityDeletes, before: []string{a, b}, now: []string{a, renamed}, want: "[20,10]"},
		"a name that two have had": {columns: [2]string{"a", "b"}, content: table.EqualityDeletes, before: []string{a, b}, now: []string{a, again}, refusal: "several fields"},
	} {
		t.Run(name, func(t *testing.T) {
			f := writeParquet(t, batchOf(t, schemaOf(t, field(1, c.columns[0], "int"), field(2, c.columns[1], "int")),
				`[{"`+c.columns[0]+`": 10, "`+c.columns[1]+`": 20}]`))
			f.entry.Content, f.schemas = c.content, [][]string{c.now, c.before}
			reader := f.open(t)
			for _, column := range reader.file.Fields() {
				column.ID = stored.NoID
			}
			rows, err := readRows(t, reader, Scan{Schema: schemaOf(t, c.now...)})
			if c.refusal != "" {
				requireRefusal(t, err, change.Unsupported, c.refusal)
				return
			}
			require.NoError(t, err)
			require.Equal(t, []string{c.want}, rows)
		})
	}
}

func TestPositionDeletesWithOtherFieldIDs(t *testing.T) {
	f := writeParquet(t, batchOf(t, schemaOf(t, field(2147483646, "file_path", "string"), field(2147483645, "pos", "long")), `[{"file_path": "a", "pos": 3}]`))
	f.entry.Content = table.PositionDeletes
	require.Equal(t, []string{`["a",3]`}, f.read(t, &change.Schema{Fields: []change.Field{FilePath, Pos}}))
}

func TestATimeOutsideTheDayIsDamage(t *testing.T) {
	for _, micros := range []string{"-1", "86400000000"} {
		f := writeParquet(t, batchOf(t, schemaOf(t, field(1, "a", "long")), `[{"a": `+micros+`}]`))
		_, err := f.tryRead(t, Scan{Schema: schemaOf(t, field(1, "a", "time"))})
		requireRefusal(t, err, change.Damaged, "outside the day")
	}
}

func TestAnORCFileOfNoBytesHasNoRows(t *testing.T) {
	f := newFixture(table.ORC, nil)
	require.Empty(t, f.read(t, schemaOf(t, field(1, "a", "long"))))
	f.entry.Rows = 1
	_, err := f.tryOpen(t)
	requireRefusal(t, err, change.Damaged, "is empty")
}
