package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/metadata"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/emitter/grpc"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/testkit/histories"
	tw "github.com/feedd/feedd/testkit/tablewriter"
	"github.com/feedd/feedd/testkit/testserver"
)

type item struct {
	ID   int
	Name *string
}

func serveItems(t *testing.T, options grpc.Options) (*testserver.Server, *tw.Writer, *testserver.Table) {
	server, writer := testserver.Start(t, options), tw.New(t, tw.Options{Columns: "id long key, name string"})
	writer.Append(tw.Row{"id": 1, "name": "a"}, tw.Row{"id": 2})
	writer.Commit(tw.Update(tw.MergeOnRead, tw.Where("id", 1), tw.Row{"name": "b"}))
	writer.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 2)))
	return server, writer, server.Add("db.t", writer, feed.Options{})
}

func TestTheEventsAreTheFeeds(t *testing.T) {
	server := testserver.Start(t, grpc.Options{})
	for seed := range uint64(4) {
		name := fmt.Sprint("db.t", seed)
		table := server.Add(name, histories.Generate(t, seed+1, 15).Writer, feed.Options{})
		stream := server.Dial(client.Options{}).Subscribe(client.Request{Table: name, From: "earliest", To: "current"})
		require.Equal(t, table.Expected(feed.Earliest()), testserver.AllLines(t, stream.Events(t.Context())))
	}
}

func TestASubscriptionAtTheHeadOutlivesItsSnapshotAndItsServer(t *testing.T) {
	server, writer, _ := serveItems(t, grpc.Options{})
	first := func() client.Step[item] {
		stream := server.Dial(client.Options{}).Subscribe(client.Request{Table: "db.t", Subscription: "s"})
		for step, err := range client.Steps[item](stream.Events(t.Context())) {
			require.NoError(t, err)
			require.NoError(t, stream.Acknowledge(t.Context(), step.Cursor))
			return step
		}
		return client.Step[item]{}
	}
	first()
	server.Stop()
	writer.Append(tw.Row{"id": 3})
	writer.KeepLast(1)
	server.Add("db.t", writer, feed.Options{})
	server.Restart()
	step := first()
	require.Equal(t, []any{change.StepCommit, change.Counts{Inserts: 1}}, []any{step.Kind(), step.Counts})
}

func TestATransactionIsOneStep(t *testing.T) {
	server, writer, table := serveItems(t, grpc.Options{})
	before, halfway := writer.Head(), int64(0)
	writer.Transaction(func() {
		halfway = writer.Commit(tw.Truncate())
		writer.Append(tw.Row{"id": 3})
	})
	table.Publish()
	for to, want := range map[int64]change.Counts{writer.Head(): {Inserts: 1, Deletes: 1}, halfway: {Deletes: 1}} {
		var steps []client.Step[item]
		request := client.Request{Table: "db.t", From: fmt.Sprint(before), To: fmt.Sprint(to)}
		for step, err := range client.Steps[item](server.Dial(client.Options{}).Subscribe(request).Events(t.Context())) {
			require.NoError(t, err)
			steps = append(steps, step)
		}
		require.Len(t, steps, 1)
		step := steps[0]
		require.Equal(t, []any{before, to, want, to == halfway}, []any{step.From().ID, step.Cursor.To.ID, step.Counts, step.Continues})
		require.Len(t, step.Changes, int(want.Rows()))
	}
}

func TestTheLoopSeesEachChangeOnceThroughRestarts(t *testing.T) {
	for _, subscription := range []string{"", "s"} {
		server, writer, table := serveItems(t, grpc.Options{})
		rows := make([]tw.Row, 12_000)
		for i := range rows {
			rows[i] = tw.Row{"id": 10 + i, "name": strings.Repeat("x", 1000)}
		}
		rows[7]["name"] = strings.Repeat("y", 5<<20) // comes in fragments
		writer.Append(rows...)
		table.Publish()
		want := table.Expected(feed.Earliest())

		var got []string
		restarts := 0
		stream := server.Dial(client.Options{}).Subscribe(client.Request{Table: "db.t", From: "earliest", To: "current", Subscription: subscription, ReuseMemory: subscription != ""})
		for e, err := range stream.Events(t.Context()) {
			require.NoError(t, err)
			if got = append(got, testserver.Lines(t, e)...); len(got) > restarts*4000 {
				restarts++
				writer.Append(tw.Row{"id": -restarts}) // after the end, which must not move
				table.Publish()
				server.Restart()
			}
		}
		require.True(t, slices.Equal(want, got), "%d lines instead of %d", len(got), len(want))
	}
}

func TestMemoryIsReusedOnlyOnRequest(t *testing.T) {
	server, writer, table := serveItems(t, grpc.Options{})
	for i, name := range []string{"p", "q", "r", "s"} { // batches of one size, which would overwrite each other
		writer.Append(tw.Row{"id": 100 + i, "name": name})
	}
	table.Publish()
	request := client.Request{Table: "db.t", From: "earliest", To: "current"}
	var kept []change.Event
	for e, err := range server.Dial(client.Options{}).Subscribe(request).Events(t.Context()) {
		require.NoError(t, err)
		e.Batch.Retain()
		kept = append(kept, e)
	}
	var lines []string
	for _, e := range kept {
		lines = append(lines, testserver.Lines(t, e)...)
	}
	require.Equal(t, table.Expected(feed.Earliest()), lines)

	decoded := func() []client.Step[map[string]any] {
		var steps []client.Step[map[string]any]
		for step, err := range client.Steps[map[string]any](server.Dial(client.Options{}).Subscribe(request).Events(t.Context())) {
			require.NoError(t, err)
			steps = append(steps, step)
		}
		return steps
	}
	want := decoded()
	request.ReuseMemory = true
	require.Equal(t, want, decoded(), "decoded rows are copies")

	places, batches := map[*byte]bool{}, 0
	for e, err := range server.Dial(client.Options{}).Subscribe(request).Events(t.Context()) {
		require.NoError(t, err)
		if e.IsRows() && e.Batch.Before == nil {
			places[&e.Batch.After.Column(0).Data().Buffers()[1].Bytes()[0]] = true
			batches++
		}
	}
	require.Less(t, len(places), batches, "no two batches shared their memory")
}

func TestASubscriptionGoesOnAfterItsAcknowledgement(t *testing.T) {
	server, _, _ := serveItems(t, grpc.Options{})
	c := server.Dial(client.Options{})
	request := client.Request{Table: "db.t", From: "earliest", To: "current", Subscription: "s"}
	stream := c.Subscribe(request)
	for ch, err := range client.Changes[item](stream.Events(t.Context())) {
		require.NoError(t, err)
		if ch.Op == change.OpInsert {
			require.NoError(t, stream.Acknowledge(t.Context(), ch.Cursor), "the first row of a batch of two")
			break
		}
	}
	var steps [][]change.Op
	var last client.Step[item]
	stream = c.Subscribe(request)
	for step, err := range client.Steps[item](stream.Events(t.Context())) {
		require.NoError(t, err)
		var ops []change.Op
		for _, ch := range step.Changes {
			ops = append(ops, ch.Op)
		}
		steps, last = append(steps, ops), step
	}
	require.Equal(t, [][]change.Op{{change.OpInsert}, {change.OpUpdate}, {change.OpDelete}}, steps)
	require.Equal(t, &item{ID: 2}, last.Changes[0].Before)
	require.NoError(t, stream.Acknowledge(t.Context(), last.Cursor))
	require.Empty(t, testserver.AllLines(t, c.Subscribe(request).Events(t.Context())))
}

func firstError(ctx context.Context, c *client.Client, request client.Request) error {
	for _, err := range c.Subscribe(request).Events(ctx) {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestErrorsKeepTheirReason(t *testing.T) {
	server, _, _ := serveItems(t, grpc.Options{Authorize: func(ctx context.Context, _ string, _ bool) error {
		if !slices.Contains(metadata.ValueFromIncomingContext(ctx, "authorization"), "Bearer sesame") {
			return errors.New("the token is wrong")
		}
		return nil
	}})
	known := server.Dial(client.Options{Token: "sesame\r\n"})
	lost, _ := errors.AsType[*change.Error](firstError(t.Context(), known, client.Request{Table: "db.t", From: "7"}))
	require.Equal(t, change.LostHistory, lost.Reason)
	require.True(t, lost.Oldest.Valid)

	denied := firstError(t.Context(), server.Dial(client.Options{}), client.Request{Table: "db.t"})
	require.Equal(t, change.Denied, change.ReasonOf(denied))
	require.EqualError(t, denied, "the token is wrong")

	server.Stop()
	require.ErrorContains(t, firstError(t.Context(), server.Dial(client.Options{}), client.Request{Table: "db.t"}), "cannot reach feedd")
	patient := server.Dial(client.Options{WaitForServer: true, GiveUpAfter: time.Millisecond})
	require.Equal(t, change.Unavailable, change.ReasonOf(firstError(t.Context(), patient, client.Request{Table: "db.t"})))
}
