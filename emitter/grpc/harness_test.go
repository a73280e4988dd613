package grpc_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	rpc "google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/emitter/grpc"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/wire/rpcerror"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
	tw "github.com/feedd/feedd/testkit/tablewriter"
	"github.com/feedd/feedd/testkit/testserver"
)

// fixture serves db.t, which has three commits, to a client that has only the generated code.
type fixture struct {
	feeddv1.FeedServiceClient
	t       *testing.T
	server  *testserver.Server
	conn    *rpc.ClientConn
	writer  *tw.Writer
	table   *testserver.Table
	commits [3]int64
}

func start(t *testing.T, options grpc.Options, dial ...rpc.DialOption) *fixture {
	f := &fixture{t: t, server: testserver.Start(t, options), writer: tw.New(t, tw.Options{Columns: "id long key, name string, secret string"})}
	f.commits = [3]int64{
		f.writer.Append(tw.Row{"id": 1, "name": "a", "secret": "hush"}, tw.Row{"id": 2, "name": "b"}),
		f.writer.Commit(tw.Update(tw.MergeOnRead, tw.Where("id", 1), tw.Row{"name": "c"})),
		f.writer.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 2))),
	}
	f.table = f.server.Add("db.t", f.writer, feed.Options{})
	var err error
	f.conn, err = rpc.NewClient(f.server.Addr, append(dial, rpc.WithTransportCredentials(insecure.NewCredentials()))...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.conn.Close() })
	f.FeedServiceClient = feeddv1.NewFeedServiceClient(f.conn)
	return f
}

// addLarge serves a table of rows that do not compress.
func (f *fixture) addLarge(name string, sizes ...int) *testserver.Table {
	random, rows := rand.New(rand.NewPCG(1, 2)), make([]tw.Row, len(sizes))
	for i, size := range sizes {
		text := make([]byte, size)
		for at := range text {
			text[at] = 'a' + byte(random.IntN(26))
		}
		rows[i] = tw.Row{"id": i, "text": string(text)}
	}
	writer := tw.New(f.t, tw.Options{Columns: "id long, text string"})
	writer.Append(rows...)
	return f.server.Add(name, writer, feed.Options{})
}

// parse reads a request as grpcurl would take it, but with single quotes allowed.
func parse[M any, P interface {
	*M
	proto.Message
}](t *testing.T, text string) P {
	message := P(new(M))
	require.NoError(t, protojson.Unmarshal([]byte(strings.ReplaceAll(text, "'", `"`)), message))
	return message
}

func (f *fixture) subscribe(ctx context.Context, request string) feeddv1.FeedService_SubscribeClient {
	stream, err := f.Subscribe(ctx, parse[feeddv1.SubscribeRequest](f.t, request))
	require.NoError(f.t, err)
	return stream
}

// all returns the messages of a stream that must end with OK.
func (f *fixture) all(request string) []*feeddv1.SubscribeResponse {
	messages, err := drain(f.subscribe(f.t.Context(), request))
	require.NoError(f.t, err)
	return messages
}

func (f *fixture) failure(request string) error {
	_, err := drain(f.subscribe(f.t.Context(), request))
	return err
}

func drain(stream feeddv1.FeedService_SubscribeClient) (messages []*feeddv1.SubscribeResponse, _ error) {
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return messages, nil
		} else if err != nil {
			return messages, err
		}
		if message.GetHeartbeat() == nil {
			messages = append(messages, message)
		}
	}
}

func untilCommit(t *testing.T, stream feeddv1.FeedService_SubscribeClient) *feeddv1.SubscribeResponse {
	for {
		message, err := stream.Recv()
		require.NoError(t, err)
		if message.GetEvent().GetCommit() != nil {
			return message
		}
	}
}

// lines joins the fragments of a stream of JSON, and returns its payloads' lines.
func lines(t *testing.T, messages []*feeddv1.SubscribeResponse) (all []string) {
	var pieces []byte
	for _, message := range messages {
		event := message.GetEvent()
		if pieces = append(pieces, message.GetFragment().GetData()...); message.GetFragment().GetLast() {
			event = new(feeddv1.Event)
			require.NoError(t, proto.Unmarshal(pieces, event))
			pieces = nil
		}
		for line := range strings.Lines(event.GetPayload().GetText()) {
			all = append(all, strings.TrimSuffix(line, "\n"))
		}
	}
	return all
}

func requireStatus(t *testing.T, err error, code codes.Code, reason change.Reason, text string) {
	t.Helper()
	require.Equal(t, code, status.Code(err), "%v", err)
	require.NotNil(t, rpcerror.Read(err), "no ErrorInfo in %v", err)
	require.Equal(t, reason, rpcerror.Read(err).Reason)
	require.ErrorContains(t, err, text)
}
