package grpc_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	rpc "google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/emitter/grpc"
	"github.com/feedd/feedd/feed"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestTablesAndCommitsAreListedByThePage(t *testing.T) {
	f := start(t, grpc.Options{})
	f.addLarge("db.a", 1)
	f.addLarge("db.z", 1)
	var names []string
	for request := (&feeddv1.ListTablesRequest{PageSize: 2}); len(names) == 0 || request.PageToken != ""; {
		page, err := f.ListTables(t.Context(), request)
		require.NoError(t, err)
		for _, table := range page.GetTables() {
			names = append(names, table.GetName())
		}
		request.PageToken = page.GetNextPageToken()
	}
	require.Equal(t, []string{"db.a", "db.t", "db.z"}, names)

	var ids []int64
	for request := (&feeddv1.ListCommitsRequest{Table: "db.t", PageSize: 1}); len(ids) == 0 || request.PageToken != ""; {
		page, err := f.ListCommits(t.Context(), request)
		require.NoError(t, err)
		ids, request.PageToken = slices.Insert(ids, 0, page.GetCommits()[0].GetSnapshotId()), page.GetNextPageToken()
	}
	require.Equal(t, f.commits[:], ids)
	_, err := f.ListCommits(t.Context(), &feeddv1.ListCommitsRequest{Table: "db.t", PageToken: "?"})
	requireStatus(t, err, codes.InvalidArgument, change.InvalidArgument, "page token")

	described, err := f.DescribeTable(t.Context(), &feeddv1.DescribeTableRequest{Table: "db.t"})
	require.NoError(t, err)
	require.Equal(t, []int64{f.commits[0], f.commits[2]}, []int64{described.GetOldest().GetSnapshotId(), described.GetHead().GetSnapshotId()})
	require.Len(t, described.GetSchema().GetFields(), 3)
}

func (f *fixture) create(request string) (*feeddv1.Subscription, error) {
	response, err := f.CreateSubscription(f.t.Context(), parse[feeddv1.CreateSubscriptionRequest](f.t, request))
	return response.GetSubscription(), err
}

func (f *fixture) acknowledge(message *feeddv1.SubscribeResponse) error {
	_, err := f.Acknowledge(f.t.Context(), &feeddv1.AcknowledgeRequest{Table: "db.t", Name: "s", Cursor: message.GetCursor(), Receipt: message.GetReceipt()})
	return err
}

func TestASubscriptionRepeatsOnlyWhatWasNotAcknowledged(t *testing.T) {
	f := start(t, grpc.Options{})
	var gated atomic.Int64
	f.server.Gate = func(context.Context, feed.Plan) (feed.Decision, error) {
		gated.Add(1)
		return feed.Proceed, nil
	}
	created, err := f.create(`{'table':'db.t','name':'s','from':{'text':'earliest'},'options':{'columns':['id','name']}}`)
	require.NoError(t, err)
	require.EqualValues(t, 3, created.GetLag().GetCommits())
	_, err = f.create(`{'table':'db.t','name':'s'}`)
	requireStatus(t, err, codes.AlreadyExists, change.Conflict, "already exists")
	_, err = f.create(`{'table':'db.t','name':'s','allowExisting':true,'from':{'snapshotId':'7'}}`)
	require.NoError(t, err)
	_, err = f.create(`{'table':'db.t','name':'s','allowExisting':true,'options':{'columns':['id']}}`)
	requireStatus(t, err, codes.InvalidArgument, change.InvalidArgument, "other options")
	requireStatus(t, f.failure(`{'table':'db.t','subscription':'s','from':{'text':'earliest'}}`), codes.InvalidArgument, change.InvalidArgument, "seek")

	const read = `{'table':'db.t','subscription':'s','format':'FORMAT_JSON',` + toHead + `}`
	first := f.all(read)
	require.GreaterOrEqual(t, gated.Load(), int64(3))
	require.NotContains(t, strings.Join(lines(t, first), ""), "secret")
	require.NoError(t, f.acknowledge(first[4]))
	require.NoError(t, f.acknowledge(first[2]), "an earlier place changes nothing")

	listed, err := f.ListSubscriptions(t.Context(), new(feeddv1.ListSubscriptionsRequest))
	require.NoError(t, err)
	require.Equal(t, first[4].GetCursor(), listed.GetSubscriptions()[0].GetCursor())
	require.EqualValues(t, 2, listed.GetSubscriptions()[0].GetLag().GetCommits())
	require.Equal(t, lines(t, first[5:]), lines(t, f.all(read)))
	requireStatus(t, f.acknowledge(first[6]), codes.Aborted, change.Conflict, "another reader")
}

func TestASubscriptionHasOneReaderUntilItIsSoughtOrDeleted(t *testing.T) {
	t.Parallel()
	f := start(t, grpc.Options{})
	_, err := f.create(`{'table':'db.t','name':'s'}`)
	require.NoError(t, err)
	const read = `{'table':'db.t','subscription':'s'}`
	for _, position := range []string{"earliest", "current"} {
		reader := f.subscribe(t.Context(), read)
		untilCommit(t, reader)
		if position == "current" {
			requireStatus(t, f.failure(read), codes.Aborted, change.Conflict, "already has a reader")
		}
		_, err = f.SeekSubscription(t.Context(), parse[feeddv1.SeekSubscriptionRequest](t, `{'table':'db.t','name':'s','position':{'text':'`+position+`'}}`))
		require.NoError(t, err)
		_, err = drain(reader)
		requireStatus(t, err, codes.Aborted, change.Conflict, "sought")
		require.NotNil(t, f.all(`{'table':'db.t','subscription':'s',` + toHead + `}`)[1].GetEvent().GetTruncate(), position)
	}
	reader := f.subscribe(t.Context(), read)
	untilCommit(t, reader)
	_, err = f.DeleteSubscription(t.Context(), &feeddv1.DeleteSubscriptionRequest{Table: "db.t", Name: "s"})
	require.NoError(t, err)
	_, err = drain(reader)
	requireStatus(t, err, codes.NotFound, change.NotFound, "deleted")
}

func TestAnExpiredSubscriptionIsListedWithItsProblem(t *testing.T) {
	f := start(t, grpc.Options{})
	for _, name := range []string{"b", "a"} {
		_, err := f.create(fmt.Sprintf(`{'table':'db.t','name':'%s','from':{'snapshotId':'%d'}}`, name, f.commits[0]))
		require.NoError(t, err)
	}
	f.writer.KeepLast(1)
	f.table.Publish()
	request := &feeddv1.ListSubscriptionsRequest{Table: "db.t", PageSize: 1}
	for _, name := range []string{"a", "b"} {
		page, err := f.ListSubscriptions(t.Context(), request)
		require.NoError(t, err)
		require.Equal(t, name, page.GetSubscriptions()[0].GetName())
		require.Contains(t, page.GetSubscriptions()[0].GetProblem(), "expired")
		request.PageToken = page.GetNextPageToken()
	}
	require.Empty(t, request.PageToken)
}

// grants lets a token that is a table's name read that table, and the token "admin" do anything.
func grants(ctx context.Context, table string, admin bool) error {
	token := strings.Join(metadata.ValueFromIncomingContext(ctx, "token"), "")
	if token == "admin" || token != "" && !admin && (table == "" || table == token) {
		return nil
	}
	return errors.New("not allowed")
}

func as(t *testing.T, token string) context.Context {
	return metadata.AppendToOutgoingContext(t.Context(), "token", token)
}

func TestEveryMethodAsksForItsRights(t *testing.T) {
	f := start(t, grpc.Options{Authorize: grants})
	call := func(token, method string, request any) error {
		stream, err := f.conn.NewStream(as(t, token), &rpc.StreamDesc{ServerStreams: true}, method)
		require.NoError(t, err)
		_ = stream.SendMsg(request) // a refusal shows when receiving
		return stream.RecvMsg(new(emptypb.Empty))
	}
	methods := feeddv1.File_feedd_v1_service_proto.Services().Get(0).Methods()
	for i := range methods.Len() {
		method := methods.Get(i)
		path, request := "/feedd.v1.FeedService/"+string(method.Name()), dynamicpb.NewMessage(method.Input())
		requireStatus(t, call("", path, request), codes.Unauthenticated, change.Denied, "not allowed")
		table := method.Input().Fields().ByName("table")
		if table == nil {
			continue
		}
		for _, name := range []string{"db.missing", "db.t"} {
			request.Set(table, protoreflect.ValueOfString(name))
			requireStatus(t, call("db.other", path, request), codes.PermissionDenied, change.Denied, "not allowed")
		}
		needsAdmin := method.Name() == "SeekSubscription" || method.Name() == "DeleteSubscription"
		require.Equal(t, needsAdmin, status.Code(call("db.t", path, request)) == codes.PermissionDenied, path)
	}
	require.Equal(t, codes.Unauthenticated, status.Code(call("", "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", new(emptypb.Empty))))
	require.NoError(t, call("", "/grpc.health.v1.Health/Check", new(emptypb.Empty)))
}

func TestListsAndHintsHaveOnlyWhatTheCallerMayRead(t *testing.T) {
	f := start(t, grpc.Options{Authorize: grants})
	_, err := f.CreateSubscription(as(t, "db.t"), &feeddv1.CreateSubscriptionRequest{Table: "db.t", Name: "s"})
	require.NoError(t, err)
	for token, count := range map[string]int{"db.t": 1, "db.tt": 0} {
		tables, err := f.ListTables(as(t, token), new(feeddv1.ListTablesRequest))
		require.NoError(t, err)
		require.Len(t, tables.GetTables(), count)
		subscriptions, err := f.ListSubscriptions(as(t, token), new(feeddv1.ListSubscriptionsRequest))
		require.NoError(t, err)
		require.Len(t, subscriptions.GetSubscriptions(), count)
	}
	_, err = f.DescribeTable(as(t, "db.tt"), &feeddv1.DescribeTableRequest{Table: "db.tt"})
	require.Equal(t, `this server has no table "db.tt"`, status.Convert(err).Message())
}

func TestARevokedCallerGetsNoFurtherStep(t *testing.T) {
	var revoked atomic.Bool
	f := start(t, grpc.Options{Authorize: func(context.Context, string, bool) error {
		if revoked.Load() {
			return errors.New("revoked")
		}
		return nil
	}})
	stream := f.subscribe(t.Context(), `{'table':'db.t'}`)
	untilCommit(t, stream)
	revoked.Store(true)
	f.writer.Append(tw.Row{"id": 9})
	f.table.Publish()
	late, err := drain(stream)
	require.Empty(t, late)
	requireStatus(t, err, codes.PermissionDenied, change.Denied, "revoked")
}
