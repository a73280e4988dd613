//go:build servers

package pipe

import (
	"bytes"
	"context"
	"iter"
	"maps"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/encoding/jsonl"
	"github.com/feedd/feedd/testkit/cases"
)

// subscriber keeps a copy of a table, from JSON events.
type subscriber struct {
	t *testing.T
	// next waits for one or more lines.
	next func() []byte
	// expected has the table's rows at the snapshots that the case knows.
	expected map[int64]cases.Bag

	rows   cases.Bag
	schema *change.Schema
	at     change.Cursor
	kinds  []change.StepKind
}

func newSubscriber(t *testing.T, c *cases.Case, next func() []byte) *subscriber {
	expected := map[int64]cases.Bag{0: {}}
	for _, step := range c.Steps {
		if from, known := expected[step.From.ID]; known {
			rows := maps.Clone(from)
			for _, row := range step.Deleted {
				rows.Add(cases.Canonical(t, step.Schema, row), -1)
			}
			for _, row := range step.Inserted {
				rows.Add(cases.Canonical(t, step.Schema, row), 1)
			}
			expected[step.To.ID] = rows
		}
	}
	return &subscriber{t: t, next: next, expected: expected, rows: cases.Bag{}}
}

// readTo applies events until a step ends at the snapshot.
func (s *subscriber) readTo(snapshot change.SnapshotRef) {
	for snapshot.Valid && (!s.at.Done || !s.at.To.Same(snapshot)) {
		for text := range bytes.Lines(s.next()) {
			line, err := jsonl.Parse(text)
			require.NoError(s.t, err)
			s.apply(line)
		}
	}
}

func (s *subscriber) apply(line jsonl.Line) {
	if s.at.Done {
		s.at.Delivered = 0
	}
	require.Equal(s.t, s.at.Delivered+1, line.Cursor.Delivered, "an event is missing or repeated")
	s.at = line.Cursor
	if line.Before != nil {
		s.rows.Add(cases.Canonical(s.t, s.schema, line.Before), -1)
	}
	if line.After != nil {
		s.rows.Add(cases.Canonical(s.t, s.schema, line.After), 1)
	}
	switch line.Op {
	case change.OpSchema:
		s.schema = line.Schema
	case change.OpTruncate:
		clear(s.rows)
	case change.OpCommit:
		s.kinds = append(s.kinds, line.Kind)
		if want, known := s.expected[s.at.To.ID]; known {
			require.Equal(s.t, want, s.rows, "after the %s to snapshot %s", line.Kind, s.at.To)
		}
	}
}

func overGRPC(t *testing.T, c *cases.Case, addr, table string) *subscriber {
	connection, err := client.Dial(addr, client.Options{})
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	next, stop := iter.Pull2(connection.Subscribe(client.Request{Table: table, From: "earliest"}).Events(ctx))
	t.Cleanup(func() { cancel(); stop(); _ = connection.Close() })
	var encoder jsonl.Encoder
	return newSubscriber(t, c, func() []byte {
		e, err, more := next()
		require.NoError(t, err)
		require.True(t, more)
		lines, err := encoder.Append(nil, e)
		require.NoError(t, err)
		return lines
	})
}

func connect(t *testing.T, url string) jetstream.JetStream {
	conn, err := nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	return js
}

// overNATS uses nothing of feedd's to find and read the stream.
func overNATS(t *testing.T, c *cases.Case, url, subjects string) *subscriber {
	js, sequence := connect(t, url), uint64(0)
	return newSubscriber(t, c, func() (data []byte) {
		sequence++
		rig.Eventually(t, func() error {
			name, err := js.StreamNameBySubject(t.Context(), subjects)
			if err != nil {
				return err
			}
			stream, err := js.Stream(t.Context(), name)
			if err != nil {
				return err
			}
			msg, err := stream.GetMsg(t.Context(), sequence)
			if err == nil {
				data = msg.Data
			}
			return err
		})
		return data
	})
}

func headOf(t *testing.T, c *cases.Case, version int) change.SnapshotRef {
	head, err := c.Version(t, version).History().Head(t.Context(), "")
	require.NoError(t, err)
	if head == nil {
		return change.SnapshotRef{}
	}
	return head.Ref
}
