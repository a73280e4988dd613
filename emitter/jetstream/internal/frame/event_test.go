package frame

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/encoding/jsonl"
	"github.com/feedd/feedd/internal/wire/subject"
)

// frameReset returns the payload and the event header of each message of a reset with one row, in the Debezium format.
func frameReset(t *testing.T, framing int, doc string) (payloads, headers []string) {
	layout := Layout{Framing: framing, Encoding: encoding.Version, Format: encoding.Debezium, Subject: "feedd.db.t", BatchRows: 1, MessageBytes: 1 << 20}
	require.True(t, layout.IsCurrent())
	schema := &change.Schema{Fields: []change.Field{{ID: 1, Name: "größe😀", Doc: doc, Type: change.Type{Kind: change.Int}}}}
	step := &change.Step{Table: "db.t", Schema: schema, Start: change.Cursor{Kind: change.StepReset, To: change.SnapshotRef{ID: 1, Valid: true}, Announces: true}}
	rows, err := jsonl.DecodeRows(schema, []byte(`{"op":"insert","after":{"größe😀":1}}`))
	require.NoError(t, err)
	framer, err := New(layout, step, Place{}, func(c *Chunk) error {
		for _, m := range c.Messages(0, c.Len()) {
			payloads, headers = append(payloads, string(m.Data)), append(headers, m.Header.Get(subject.HeaderEvent))
		}
		return nil
	})
	require.NoError(t, err)
	for i, e := range []change.Event{{Op: change.OpTruncate}, {Op: change.OpSchema}, {Batch: rows}, {Op: change.OpCommit}} {
		e.Step, e.Index = step, int64(i)
		require.NoError(t, framer.Add(e))
	}
	require.Len(t, payloads, 4)
	return payloads, headers
}

func TestDebeziumPayloadsHoldOnlyRows(t *testing.T) {
	released, none := frameReset(t, 1, "")
	assert.Equal(t, make([]string, 4), none)
	payloads, headers := frameReset(t, Version, "")
	assert.Equal(t, []string{"", "", released[2], ""}, payloads)
	assert.Empty(t, headers[2])
	for i, op := range map[int]string{0: "t", 1: "schema", 3: "commit"} {
		var event struct{ Op string }
		require.NoError(t, json.Unmarshal([]byte(released[i]), &event))
		assert.Equal(t, op, event.Op)
		assert.JSONEq(t, released[i], headers[i])
		assert.Regexp(t, `^[ -~]+$`, headers[i])
	}
}

func TestASchemaTooLargeForAHeaderIsLeftOut(t *testing.T) {
	payloads, headers := frameReset(t, Version, strings.Repeat("x", maxEventHeader))
	assert.Empty(t, payloads[1]+headers[1])
	assert.NotEmpty(t, headers[3])
}

func TestOnlyStepsThatBeginNowHaveAnAuthor(t *testing.T) {
	commit := func(framing int, format encoding.Format, ticket string) (text string) {
		layout := Layout{Framing: framing, Encoding: encoding.Version, Format: format, Subject: "feedd.db.t", BatchRows: 1, MessageBytes: 2 << 10}
		step := &change.Step{Table: "db.t", Schema: &change.Schema{}, Start: change.Cursor{Kind: change.StepCommit}}
		framer, err := New(layout, step, Place{}, func(c *Chunk) error {
			for _, m := range c.Messages(0, c.Len()) {
				text += string(m.Data) + m.Header.Get(subject.HeaderEvent)
			}
			return nil
		})
		require.NoError(t, err)
		e := change.Event{Step: step, Op: change.OpCommit}
		if ticket != "" {
			e.Author = &change.Author{Properties: map[string]string{"ticket": ticket}}
		}
		require.NoError(t, framer.Add(e))
		return text
	}
	for _, format := range []encoding.Format{encoding.JSONL, encoding.Protobuf, encoding.Debezium} {
		assert.Equal(t, commit(1, format, ""), commit(1, format, "OPS-7"))
		assert.Contains(t, commit(Version, format, "OPS-7"), "OPS-7")
	}
	assert.Equal(t, commit(Version, encoding.Debezium, ""), commit(Version, encoding.Debezium, strings.Repeat("x", 2<<10)), "the event matters more")
}
