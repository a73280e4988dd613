package sinktest

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/sinks"
	"github.com/feedd/feedd/testkit/kvtest"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// topic is a sink's, with a way to spell its messages.
type topic struct {
	*Keeper
	broker kvtest.Kafka
	spell  func([]byte) string
}

// Kafka runs the tests of what a sink's messages are.
func Kafka(t *testing.T, broker kvtest.Kafka) {
	for name, test := range map[string]func(*testing.T, *topic){
		"json": sendsRows, "avro": sendsAvro, "debezium": sendsEnvelopes, "deposed": fencesADeposedWriter, "large": namesAMessageThatIsTooLarge,
	} {
		t.Run(name, func(t *testing.T) {
			test(t, &topic{NewKeeper(t, InStore(t, broker, name)), broker, func(data []byte) string { return string(data) }})
		})
	}
}

// story returns the messages by key, each key's in order.
func (k *topic) story() (lines []string) {
	messages, err := k.broker.Messages(k.Config.Topic)
	require.NoError(k.t, err)
	for _, message := range messages {
		value := "tombstone"
		if message.Value != nil {
			value = k.spell(message.Value)
		}
		lines = append(lines, fmt.Sprintf("%s %s %s", k.spell(message.Key), message.Headers[0].Value, value))
	}
	slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(strings.Fields(a)[0], strings.Fields(b)[0]) })
	return lines
}

// play fills the topic, takes one commit, and gets another by a reset, all through crashes.
func (k *topic) play() []string {
	k.Store = Crashing(k.Store, 4)
	k.Table.Append(Numbered(3, "a")...)
	k.RunThroughCrashes(Version(k.t, k.Table))
	k.Table.Commit(tw.Truncate(), tw.Append(tw.Row{"id": 0, "v": "b"}, tw.Row{"id": 2, "v": "a"}))
	k.RunThroughCrashes(Version(k.t, k.Table))
	k.Table.Commit(tw.Truncate(), tw.Append(tw.Row{"id": 0, "v": "b"}, tw.Row{"id": 3}))
	k.Store = k.Store.(crashing).Store
	k.Reset()
	require.NoError(k.t, k.Try())
	require.Empty(k.t, k.Compare(Version(k.t, k.Table), false))
	return k.story()
}

func sendsRows(t *testing.T, k *topic) {
	assert.Equal(t, []string{
		`{"id":0} insert {"id":0,"v":"a"}`, `{"id":0} update {"id":0,"v":"b"}`,
		`{"id":1} insert {"id":1,"v":"a"}`, `{"id":1} delete tombstone`,
		`{"id":2} insert {"id":2,"v":"a"}`, `{"id":2} delete tombstone`,
		`{"id":3} insert {"id":3,"v":null}`,
	}, k.play())
}

func sendsAvro(t *testing.T, k *topic) {
	registry := srfake.New()
	defer registry.Close()
	client, err := sr.NewClient(sr.URLs(registry.URL()))
	require.NoError(t, err)
	k.Config.Format, k.Config.Registry = "avro", registry.URL()
	k.spell = func(data []byte) string {
		require.Zero(t, data[0])
		registered, err := client.SchemaByID(t.Context(), int(binary.BigEndian.Uint32(data[1:])))
		require.NoError(t, err)
		schema, err := avro.Parse(registered.Schema)
		require.NoError(t, err)
		var record map[string]any
		_, err = schema.Decode(data[5:], &record)
		require.NoError(t, err)
		spelled, err := json.Marshal(record)
		require.NoError(t, err)
		return string(spelled)
	}
	sendsRows(t, k)
	subjects, err := client.Subjects(t.Context())
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"avro-key", "avro-value"}, subjects)
}

func sendsEnvelopes(t *testing.T, k *topic) {
	k.Config.Format = "debezium"
	k.spell = func(data []byte) string {
		var envelope struct {
			Op            string
			Before, After json.RawMessage
		}
		if require.NoError(t, json.Unmarshal(data, &envelope)); envelope.Op == "" {
			return string(data)
		}
		return fmt.Sprintf("%s %s %s", envelope.Op, envelope.Before, envelope.After)
	}
	assert.Equal(t, []string{
		`{"id":0} insert r null {"id":0,"v":"a"}`, `{"id":0} update u {"id":0,"v":"a"} {"id":0,"v":"b"}`,
		`{"id":1} insert r null {"id":1,"v":"a"}`, `{"id":1} delete d {"id":1,"v":"a"} null`, `{"id":1} delete tombstone`,
		`{"id":2} insert r null {"id":2,"v":"a"}`, `{"id":2} delete d {"id":2,"v":"a"} null`, `{"id":2} delete tombstone`,
		`{"id":3} insert r null {"id":3,"v":null}`,
	}, k.play())
}

func fencesADeposedWriter(t *testing.T, k *topic) {
	k.Table.Append(Numbered(1, "a")...)
	k.Sync()
	k.Table.Commit(tw.Upsert(Numbered(1, "b")...))
	version := Version(t, k.Table)
	// The other has checkpoints of its own, so that only Kafka can tell this one that it is too late.
	late, other, overtaken := k.Job(version), New(t, k.Config), false
	late.Options.Gate = func(context.Context, feed.Plan) (_ feed.Decision, err error) {
		if !overtaken {
			overtaken, err = true, other.Run(version)
		}
		return feed.Proceed, err
	}
	require.NoError(t, sinks.Run(t.Context(), late))
	assert.Equal(t, []string{`{"id":0} insert {"id":0,"v":"a"}`, `{"id":0} update {"id":0,"v":"b"}`}, k.story())
}

func namesAMessageThatIsTooLarge(t *testing.T, k *topic) {
	k.Table.Append(Numbered(1, "a")...)
	k.Sync()
	k.Table.Append(tw.Row{"id": 1}, tw.Row{"id": 2, "v": strings.Repeat("x", 2<<20)})
	err := k.Try()
	assert.ErrorContains(t, err, `{\"id\":2}`)
	assert.Equal(t, change.Unsupported, change.ReasonOf(err))
	k.Table.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 2)))
	k.Sync()
	assert.Len(t, k.story(), 2)
}
