package protobuf

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/feedd/feedd/change"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

func stepOf(t *testing.T, columnType string) *change.Step {
	schema := new(change.Schema)
	require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{"schema-id":3,"identifier-field-ids":[1],
		"fields":[{"id":1,"name":"c","type":%s,"doc":"d","initial-default":7}]}`, columnType), schema))
	return &change.Step{
		Table: "db.t", Schema: schema, Operation: "append", CommittedAt: time.UnixMilli(1e12).UTC(),
		Key:   change.Key{Source: change.KeyFromIdentifierFields, FieldIDs: []int{1}},
		Start: change.Cursor{Table: [16]byte{1}, Kind: change.StepBackfill, To: change.SnapshotRef{ID: -5, Valid: true}},
	}
}

func record(t *testing.T, step *change.Step, cells ...string) arrow.RecordBatch {
	text := `[{"c":` + strings.Join(cells, `},{"c":`) + `}]`
	rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, step.Schema.Arrow(), strings.NewReader(text))
	require.NoError(t, err)
	return rows
}

func decode(t *testing.T, data []byte, err error) *feeddv1.Event {
	require.NoError(t, err)
	message := new(feeddv1.Event)
	require.NoError(t, proto.Unmarshal(data, message))
	return message
}

func TestEveryTypeReadsBackWithGeneratedCode(t *testing.T) {
	long := strings.Repeat("x", 20000)
	for _, c := range [][3]string{
		{`"boolean"`, `false`, `{"boolValue":false}`},
		{`"int"`, `-2147483648`, `{"intValue":-2147483648}`},
		{`"long"`, `9007199254740993`, `{"longValue":"9007199254740993"}`},
		{`"float"`, `1.5`, `{"floatValue":1.5}`},
		{`"double"`, `"NaN"`, `{"doubleValue":"NaN"}`},
		{`"string"`, `""`, `{"stringValue":""}`},
		{`"string"`, `"` + long + `"`, `{"stringValue":"` + long + `"}`},
		{`"binary"`, `"AAE="`, `{"bytesValue":"AAE="}`},
		{`"fixed[2]"`, `"AAE="`, `{"bytesValue":"AAE="}`},
		{`"decimal(9,2)"`, `"-0.5"`, `{"decimalValue":"-0.50"}`},
		{`"date"`, `"1969-12-31"`, `{"dateDays":-1}`},
		{`"time"`, `"00:00:01"`, `{"timeMicros":"1000000"}`},
		{`"timestamp"`, `-1`, `{"timestampMicros":"-1"}`},
		{`"timestamptz"`, `2`, `{"timestamptzMicros":"2"}`},
		{`"timestamp_ns"`, `3`, `{"timestampNanos":"3"}`},
		{`"timestamptz_ns"`, `4`, `{"timestamptzNanos":"4"}`},
		{`"uuid"`, `"AAECAwQFBgcICQoLDA0ODw=="`, `{"uuidValue":"00010203-0405-0607-0809-0a0b0c0d0e0f"}`},
		{`"unknown"`, `null`, `{"nullValue":null}`},
		{`"variant"`, `{"metadata":"AQAA","value":"BA=="}`, `{"variantValue":{"json":"true","metadata":"AQAA","value":"BA=="}}`},
		{`{"type":"struct","fields":[{"id":2,"name":"a b","type":"int"}]}`, `{"a b":1}`, `{"structValue":{"fields":{"a b":{"intValue":1}}}}`},
		{`{"type":"list","element-id":2,"element":"int"}`, `[1,null]`, `{"listValue":{"elements":[{"intValue":1},{"nullValue":null}]}}`},
		{`{"type":"list","element-id":2,"element":"int"}`, `[]`, `{"listValue":{}}`},
		{
			`{"type":"map","key-id":2,"key":"int","value-id":3,"value":"string"}`, `[{"key":1,"value":"a"}]`,
			`{"mapValue":{"entries":[{"key":{"intValue":1},"value":{"stringValue":"a"}}]}}`,
		},
	} {
		t.Run(c[0], func(t *testing.T) {
			step := stepOf(t, c[0])
			whole := change.Event{Step: step, Batch: change.Batch{
				Ops: []change.Op{change.OpInsert, change.OpInsert, change.OpInsert}, After: record(t, step, c[1], `null`, c[1]),
			}}
			data, err := new(Messages).Append(nil, whole.Slice(1, 3))
			changes := decode(t, data, err).GetRows().GetChanges()
			require.Len(t, changes, 2)
			require.JSONEq(t, `{"nullValue":null}`, protojson.Format(changes[0].GetAfter().GetValues()[0]))
			require.JSONEq(t, c[2], protojson.Format(changes[1].GetAfter().GetValues()[0]))

			schema, err := readSchema(SchemaMessage(step.Schema))
			require.NoError(t, err)
			require.Equal(t, step.Schema.Fields, schema.Fields)
		})
	}
}

func TestARowMessageHasItsOwnCursorAndOnlyItsImages(t *testing.T) {
	step := stepOf(t, `"int"`)
	e := change.Event{Step: step, Index: 4, Batch: change.Batch{
		Ops:    []change.Op{change.OpDelete, change.OpUpdate, change.OpInsert},
		Before: record(t, step, `1`, `2`, `null`), After: record(t, step, `null`, `3`, `4`),
	}}
	for row, want := range []string{
		`{"op":"OP_DELETE","before":{"values":[{"intValue":1}]}}`,
		`{"op":"OP_UPDATE","before":{"values":[{"intValue":2}]},"after":{"values":[{"intValue":3}]}}`,
		`{"op":"OP_INSERT","after":{"values":[{"intValue":4}]}}`,
	} {
		data, err := new(Messages).AppendRow([]byte("kept"), e, row)
		message := decode(t, data[len("kept"):], err)
		require.Equal(t, e.CursorAfter(row).String(), message.GetCursor())
		require.EqualValues(t, 4+row, message.GetIndex())
		require.JSONEq(t, `{"count":1,"columns":["c"],"changes":[`+want+`]}`, protojson.Format(message.GetRows()))
	}
}

func TestAStringThatIsNotUTF8ComesAsBytes(t *testing.T) {
	step := stepOf(t, `"string"`)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, step.Schema.Arrow())
	builder.Field(0).(*array.StringBuilder).Append("a\xff")
	data, err := new(Messages).Append(nil, change.Event{Step: step, Batch: change.Batch{Ops: []change.Op{change.OpInsert}, After: builder.NewRecordBatch()}})
	require.Equal(t, []byte("a\xff"), decode(t, data, err).GetRows().GetChanges()[0].GetAfter().GetValues()[0].GetBytesValue())
}

func TestControlEventsReadBack(t *testing.T) {
	step := stepOf(t, `"int"`)
	var reader Envelopes
	for _, e := range []change.Event{
		{Step: step, Op: change.OpSchema},
		{Step: step, Op: change.OpCommit, Index: 7, Counts: change.Counts{Inserts: 1, Updates: 2, Deletes: 3, DuplicateKeys: 4}},
	} {
		data, err := new(Messages).Append(nil, e)
		got, err := reader.Read(decode(t, data, err))
		require.NoError(t, err)
		require.Equal(t, e, got)
	}
}

func TestRowsCostNoAllocation(t *testing.T) {
	step := stepOf(t, `"decimal(9,2)"`)
	e := change.Event{Step: step, Batch: change.Batch{Ops: []change.Op{change.OpInsert}, After: record(t, step, `"1.25"`)}}
	messages, buffer := new(Messages), make([]byte, 0, 4096)
	require.Zero(t, testing.AllocsPerRun(100, func() { _, _ = messages.AppendRow(buffer, e, 0) }))
}
