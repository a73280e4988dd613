package grpc_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	rpc "google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/emitter/grpc"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/wire/rpcerror"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const toHead = `'to':{'anchor':'ANCHOR_CURRENT'}`

func TestEveryKindOfStart(t *testing.T) {
	f := start(t, grpc.Options{})
	f.writer.Tag("v1", f.commits[0])
	f.table.Publish()
	afterFirst := feed.AtSnapshot(f.commits[0])
	for from, same := range map[string]feed.Position{
		`{}`:                              feed.Current(),
		`{'anchor':'ANCHOR_EARLIEST'}`:    feed.Earliest(),
		`{'anchor':'ANCHOR_LATEST'}`:      feed.Latest(),
		`{'time':'2999-01-01T00:00:00Z'}`: feed.Latest(),
		`{'text':' Earliest '}`:           feed.Earliest(),
		`{'tag':'v1'}`:                    afterFirst,
		fmt.Sprintf(`{'snapshotId':'%d'}`, f.commits[0]): afterFirst,
	} {
		messages := f.all(`{'table':'db.t','format':'FORMAT_JSON','from':` + from + `,` + toHead + `}`)
		require.Equal(t, f.commits[2], messages[0].GetStarted().GetEndSnapshotId())
		require.Equal(t, f.table.Expected(same), lines(t, messages), from)
	}
}

func TestTheCursorOfEveryMessageResumesExactly(t *testing.T) {
	f := start(t, grpc.Options{})
	f.addLarge("db.large", slices.Concat(slices.Repeat([]int{500}, 200), []int{150_000, 10})...)
	for _, name := range []string{"db.t", "db.large"} {
		request := `{'table':'` + name + `','format':'FORMAT_JSON','maxMessageBytes':65536,` + toHead + `,'from':{'text':'%s'}}`
		messages := f.all(fmt.Sprintf(request, "earliest"))
		whole := lines(t, messages)
		for i, message := range messages {
			require.LessOrEqual(t, proto.Size(message), 65536)
			rest := f.all(fmt.Sprintf(request, message.GetCursor()))
			require.Equal(t, whole, append(lines(t, messages[:i+1]), lines(t, rest)...), "after message %d", i)
			if len(rest) > 1 && rest[1].GetEvent() != nil {
				first := rest[1].GetEvent()
				require.True(t, first.GetSchema() != nil || first.GetStep().GetSchema() != nil, "the first event has no schema")
			}
		}
	}
}

func TestEveryFormatCarriesEveryRowInMessagesOfTheRightSize(t *testing.T) {
	f := start(t, grpc.Options{})
	f.addLarge("db.large", slices.Concat(slices.Repeat([]int{1}, 2000), slices.Repeat([]int{2000}, 1500))...)
	for number, format := range feeddv1.Format_name {
		var rows, largest int
		for _, message := range f.all(`{'table':'db.large','format':'` + format + `',` + toHead + `}`) {
			event := message.GetEvent()
			rows, largest = rows+int(event.GetRows().GetCount()), max(largest, proto.Size(message))
			if event != nil {
				require.Equal(t, message.GetCursor(), event.GetCursor())
				require.Equal(t, number > 1, event.GetPayload().GetContentType() != "", format)
			}
			if event.GetSchema() != nil {
				require.Equal(t, format == "FORMAT_AVRO", strings.Contains(event.GetSchema().GetAvroJson(), `"record"`))
			}
		}
		require.Equal(t, 3500, rows, format)
		require.InDelta(t, 512<<10, largest, 300<<10, format)
	}
}

func TestOptionsShapeTheFeed(t *testing.T) {
	f := start(t, grpc.Options{})
	var changes []string
	for _, message := range f.all(`{'table':'db.t','from':{'text':'earliest'},` + toHead + `,
		'options':{'columns':['name'],'filter':'id = 1','ops':['OP_DELETE']}}`) {
		for _, one := range message.GetEvent().GetRows().GetChanges() {
			changes = append(changes, protojson.Format(one))
		}
	}
	require.Len(t, changes, 1)
	require.JSONEq(t, `{"op":"OP_DELETE","before":{"values":[{"stringValue":"a"}]}}`, changes[0])

	net := f.all(fmt.Sprintf(`{'table':'db.t','net':true,'from':{'snapshotId':'%d'}}`, f.commits[0]))
	last := net[len(net)-1].GetEvent()
	require.Equal(t, feeddv1.StepKind_STEP_KIND_NET, last.GetStep().GetKind())
	require.JSONEq(t, `{"updates":"1","deletes":"1"}`, protojson.Format(last.GetCommit()))
}

func TestBadRequestsGetACodeAReasonAndASentence(t *testing.T) {
	f := start(t, grpc.Options{Limits: subscriber.Limits{MaxFilterSize: 100}})
	f.addLarge("db.other", 1)
	own, foreign := f.all(`{'table':'db.t',` + toHead + `}`)[0].GetCursor(), f.all(`{'table':'db.other',` + toHead + `}`)[0].GetCursor()
	for _, c := range []struct {
		request string
		code    codes.Code
		reason  change.Reason
		text    string
	}{
		{`'table':''`, codes.InvalidArgument, change.InvalidArgument, "names no table"},
		{`'table':'db.othr'`, codes.NotFound, change.NotFound, "db.other"},
		{`'table':'db.t','from':{'snapshotId':'7'}`, codes.OutOfRange, change.LostHistory, "snapshot 7"},
		{`'table':'db.t','from':{'tag':'nope'}`, codes.NotFound, change.NotFound, "nope"},
		{`'table':'db.t','from':{'anchor':9}`, codes.InvalidArgument, change.InvalidArgument, "anchor"},
		{`'table':'db.t','from':{'cursor':'` + own[:30] + `'}`, codes.InvalidArgument, change.BadCursor, "damaged"},
		{`'table':'db.t','from':{'cursor':'` + foreign + `'}`, codes.FailedPrecondition, change.TableReplaced, "UUID"},
		{`'table':'db.t','from':{'cursor':'` + own + `'},'options':{'columns':['id']}`, codes.InvalidArgument, change.BadCursor, "options"},
		{`'table':'db.t','options':{'key':['nme']}`, codes.InvalidArgument, change.InvalidArgument, `"name"`},
		{`'table':'db.t','options':{'ops':[6]}`, codes.InvalidArgument, change.InvalidArgument, "not an operation"},
		{`'table':'db.t','options':{'filter':'` + strings.Repeat(" ", 101) + `'}`, codes.InvalidArgument, change.InvalidArgument, "max_filter_size"},
		{`'table':'db.t','format':99`, codes.InvalidArgument, change.InvalidArgument, "format"},
		{`'table':'db.t','maxMessageBytes':-1`, codes.InvalidArgument, change.InvalidArgument, "max_message_bytes"},
		{`'table':'db.t','receipt':'x'`, codes.InvalidArgument, change.InvalidArgument, "no subscription"},
	} {
		requireStatus(t, f.failure("{"+c.request+"}"), c.code, c.reason, c.text)
	}
	require.Equal(t, f.commits[0], rpcerror.Read(f.failure(`{'table':'db.t','from':{'snapshotId':'7'}}`)).Oldest.ID)
	require.Equal(t, codes.ResourceExhausted, status.Code(f.failure(`{'table':'`+strings.Repeat("x", 300<<10)+`'}`)))
}

func TestAWithheldColumnIsNowhereToBeHad(t *testing.T) {
	f := start(t, grpc.Options{})
	earlier := f.all(`{'table':'db.t',` + toHead + `}`)[0].GetCursor()
	open := f.subscribe(t.Context(), `{'table':'db.t'}`)
	untilCommit(t, open)

	f.table.Feed.SetDefaults(feed.Options{View: feed.View{Withhold: []string{"secret"}}})
	f.writer.RenameColumn("secret", "harmless")
	f.writer.Append(tw.Row{"id": 3, "harmless": "hush"})
	f.table.Publish()

	late, err := drain(open)
	require.Empty(t, late)
	requireStatus(t, err, codes.Unavailable, change.Unavailable, "withholds")
	requireStatus(t, f.failure(`{'table':'db.t','from':{'cursor':'`+earlier+`'}}`), codes.InvalidArgument, change.BadCursor, "")
	for _, options := range []string{`{'columns':['harmless']}`, `{'key':['secret']}`, `{'filter':'harmless IS NULL'}`} {
		requireStatus(t, f.failure(`{'table':'db.t','options':`+options+`}`), codes.InvalidArgument, change.InvalidArgument, "")
	}
	described, err := f.DescribeTable(t.Context(), &feeddv1.DescribeTableRequest{Table: "db.t"})
	require.NoError(t, err)
	require.NotRegexp(t, "hush|secret|harmless", fmt.Sprint(described, f.all(`{'table':'db.t','from':{'text':'earliest'},`+toHead+`}`)))
}

func TestSubscribersPastTheLimitAreRefused(t *testing.T) {
	f := start(t, grpc.Options{Limits: subscriber.Limits{MaxSubscribers: 1}})
	requireStatus(t, f.failure(`{'table':'db.t','from':{'tag':'nope'}}`), codes.NotFound, change.NotFound, "")
	f.all(`{'table':'db.t',` + toHead + `}`)
	untilCommit(t, f.subscribe(t.Context(), `{'table':'db.t'}`))
	requireStatus(t, f.failure(`{'table':'db.t'}`), codes.Unavailable, change.Unavailable, "max_subscribers")
}

func TestAStalledSubscriberGivesUpItsTurnAndLosesNothing(t *testing.T) {
	t.Parallel()
	f := start(t, grpc.Options{Limits: subscriber.Limits{MaxReplays: 1}}, rpc.WithStaticStreamWindowSize(64<<10))
	large := f.addLarge("db.large", slices.Repeat([]int{40}, 100_000)...)
	request := `{'table':'db.large','format':'FORMAT_JSON',` + toHead + `}`
	stalled := f.subscribe(t.Context(), request)
	_, err := stalled.Recv()
	require.NoError(t, err)
	first, err := stalled.Recv()
	require.NoError(t, err)

	want := large.Expected(feed.Current())
	require.True(t, slices.Equal(want, lines(t, f.all(request))))
	rest, err := drain(stalled)
	require.NoError(t, err)
	require.True(t, slices.Equal(want, lines(t, append([]*feeddv1.SubscribeResponse{first}, rest...))))
}

func TestShutdownEndsEveryStreamEvenAStalledOne(t *testing.T) {
	t.Parallel()
	f := start(t, grpc.Options{}, rpc.WithStaticStreamWindowSize(64<<10))
	f.addLarge("db.large", slices.Repeat([]int{1000}, 3000)...)
	idle, stalled := f.subscribe(t.Context(), `{'table':'db.t'}`), f.subscribe(t.Context(), `{'table':'db.large'}`)
	untilCommit(t, idle)
	health, err := healthpb.NewHealthClient(f.conn).Watch(t.Context(), &healthpb.HealthCheckRequest{Service: "feedd.v1.FeedService"})
	require.NoError(t, err)
	serving, err := health.Recv()
	require.NoError(t, err)
	require.Equal(t, healthpb.HealthCheckResponse_SERVING, serving.GetStatus())
	_, err = stalled.Recv()
	require.NoError(t, err)

	f.server.Shutdown(context.Background())
	_, err = drain(idle)
	requireStatus(t, err, codes.Unavailable, change.Unavailable, "shutting down")
	_, err = drain(stalled)
	require.Equal(t, codes.Unavailable, status.Code(err))
	subscribers, replays := f.server.Admission().Count()
	require.Zero(t, subscribers+replays)
}

func TestAHeartbeatHasTheLastCursor(t *testing.T) {
	t.Parallel()
	stream := start(t, grpc.Options{}).subscribe(t.Context(), `{'table':'db.t'}`)
	commit := untilCommit(t, stream)
	message, err := stream.Recv()
	require.NoError(t, err)
	require.NotNil(t, message.GetHeartbeat())
	require.Equal(t, commit.GetCursor(), message.GetCursor())
}
