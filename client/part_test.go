package client_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/emitter/grpc"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/testkit/histories"
	"github.com/feedd/feedd/testkit/testserver"
)

func TestPartsHaveEachChangeOnce(t *testing.T) {
	server, history := testserver.Start(t, grpc.Options{}), histories.Generate(t, 2, 15)
	server.Add("db.t", history.Writer, feed.Options{})
	connection := server.Dial(client.Options{})
	read := func(part client.Part) (changes []string) {
		stream := connection.Subscribe(client.Request{Table: "db.t", From: "earliest", To: fmt.Sprint(history.Head()), Part: part})
		for one, err := range client.Changes[struct{ ID int }](stream.Events(t.Context())) {
			require.NoError(t, err)
			if one.Op.IsRow() {
				changes = append(changes, fmt.Sprint(one.Step.Start.To, one.Op, one.Before, one.After))
			}
		}
		return changes
	}
	var all []string
	for index := range int32(3) {
		own := read(client.Part{Index: index, Count: 3})
		require.NotEmpty(t, own)
		all = append(all, own...)
	}
	require.ElementsMatch(t, read(client.Part{}), all)

	for saying, request := range map[string]client.Request{
		"fixed end":    {Table: "db.t", Part: client.Part{Count: 2}},
		"no part 2/2":  {Table: "db.t", Part: client.Part{Index: 2, Count: 2}},
		"pattern":      {Table: "db.*", Part: client.Part{Count: 2}},
		"subscription": {Table: "db.t", Subscription: "s", Part: client.Part{Count: 2}},
	} {
		var refusal error
		for _, refusal = range connection.Subscribe(request).Events(t.Context()) {
			break
		}
		require.ErrorContains(t, refusal, saying)
		require.Equal(t, change.InvalidArgument, change.ReasonOf(refusal))
	}
}
