package client_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/emitter/grpc"
	"github.com/feedd/feedd/feed"
	tw "github.com/feedd/feedd/testkit/tablewriter"
	"github.com/feedd/feedd/testkit/testserver"
)

func TestARequestCanTurnATablesSettingOff(t *testing.T) {
	server, writer := testserver.Start(t, grpc.Options{}), tw.New(t, tw.Options{Columns: "id long key, name string"})
	writer.Append(tw.Row{"id": 1, "name": "a"})
	writer.Commit(tw.Upsert(tw.Row{"id": 1, "name": "b"}))
	server.Add("db.t", writer, feed.Options{View: feed.View{Upsert: true}})
	oldNames := func(upsert *bool) (names []string) {
		stream := server.Dial(client.Options{}).Subscribe(client.Request{Table: "db.t", From: "earliest", To: "current", Upsert: upsert})
		for ch, err := range client.Changes[item](stream.Events(t.Context())) {
			require.NoError(t, err)
			if ch.Op != change.OpInsert && ch.Before != nil && ch.Before.Name != nil {
				names = append(names, *ch.Before.Name)
			}
		}
		return names
	}
	require.Empty(t, oldNames(nil))
	require.Equal(t, []string{"a"}, oldNames(new(false)))
}
