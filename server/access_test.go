package server_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	limits "github.com/feedd/feedd/delivery/subscriber"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/httpapi"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// Every token starts with hush, which no log and no answer may hold.
const (
	hush      = "hush-hush-hush-"
	root      = hush + "root"
	reader    = hush + "reader"
	outsider  = hush + "outsider"
	stranger  = hush + "stranger"
	twoTables = "poll: 10ms\nhttp: {pprof: true}\ntables: [db.payroll, db.menu]\n"
	tokens    = `tokens:
  - {name: root, token: ` + root + `, tables: "*", access: admin}
  - {name: reader, token: ` + reader + `, tables: db.pay*}
  - {name: outsider, token: ` + outsider + `, tables: db.*, exclude: db.payroll, access: admin}
`
)

// guarded is a site where reader may read db.payroll, and outsider administers only db.menu.
type guarded struct {
	*site
	payroll, menu *tw.Writer
}

func newGuarded(t *testing.T, settings string) guarded {
	s := newSite(t)
	g := guarded{s, s.table("payroll", 3), s.table("menu", 2)}
	s.start(twoTables + settings)
	t.Cleanup(func() { assert.NotContains(t, s.logged(), hush) })
	return g
}

func (g guarded) dialWith(options client.Options) *client.Client {
	c, err := client.Dial(g.Addresses().GRPC, options)
	require.NoError(g.t, err)
	g.t.Cleanup(func() { _ = c.Close() })
	return c
}

func (g guarded) subscribeAs(token string, request client.Request) subscriber {
	next, stop := iter.Pull2(g.dialWith(client.Options{Token: token}).Subscribe(request).Events(g.t.Context()))
	g.t.Cleanup(stop)
	return subscriber{g.t, next}
}

func (g guarded) reload(settings string) error {
	return g.Reload(g.t.Context(), g.settings(twoTables+settings))
}

// statusAs reads no body of a success, which may be a stream without an end.
func (g guarded) statusAs(token, method, path string) int {
	request, err := http.NewRequestWithContext(g.t.Context(), method, "http://"+g.Addresses().HTTP+path, nil)
	require.NoError(g.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(g.t, err)
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusBadRequest {
		body, _ := io.ReadAll(response.Body)
		require.NotContains(g.t, string(body), hush)
	}
	return response.StatusCode
}

func TestEveryGRPCMethodChecksItsToken(t *testing.T) {
	g := newGuarded(t, "nats: {off: true}\n"+tokens)
	conn, err := grpc.NewClient(g.Addresses().GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	_, err = g.dialWith(client.Options{Token: reader}).CreateSubscription(t.Context(), client.Request{Table: "db.payroll", Subscription: "payroll-copy"})
	require.NoError(t, err)

	call := func(method protoreflect.MethodDescriptor, token, table string) (codes.Code, string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if token != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
		}
		request, response := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
		if field := method.Input().Fields().ByName("table"); field != nil {
			request.Set(field, protoreflect.ValueOfString(table))
		}
		stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name()))
		require.NoError(t, err)
		_ = stream.SendMsg(request) // A refusal shows below.
		err = stream.RecvMsg(response)
		require.NotContains(t, fmt.Sprint(err), hush)
		return grpcstatus.Code(err), response.String()
	}
	refusals := []codes.Code{codes.Unauthenticated, codes.PermissionDenied}
	methods := servedMethods(t, conn)
	require.Greater(t, len(methods), len(feeddv1.FeedService_ServiceDesc.Methods))
	for _, method := range methods {
		expect := func(want codes.Code, token, table string) {
			got, _ := call(method, token, table)
			assert.Equal(t, want, got, "%s as %q on %s", method.FullName(), token, table)
		}
		service := method.Parent().FullName()
		if service == "grpc.health.v1.Health" {
			expect(codes.OK, "", "")
			continue
		}
		expect(codes.Unauthenticated, "", "db.payroll")
		expect(codes.Unauthenticated, stranger, "db.payroll")
		code, _ := call(method, root, "db.payroll")
		assert.NotContains(t, refusals, code, method.FullName())
		_, listed := call(method, outsider, "")
		assert.NotContains(t, listed, "payroll", method.FullName())
		if strings.HasPrefix(string(service), "grpc.reflection.") || method.Name() == "ListTables" {
			continue
		}
		expect(codes.PermissionDenied, outsider, "db.payroll")
		expect(codes.PermissionDenied, outsider, "hr.absent")
		if slices.Contains([]protoreflect.Name{"SeekSubscription", "DeleteSubscription"}, method.Name()) {
			expect(codes.PermissionDenied, reader, "db.payroll")
		} else {
			code, _ = call(method, reader, "db.payroll")
			assert.NotContains(t, refusals, code, method.FullName())
		}
	}
}

// servedMethods asks the server for its services, so that a new one cannot be left out.
func servedMethods(t *testing.T, conn *grpc.ClientConn) (methods []protoreflect.MethodDescriptor) {
	stream, err := reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+root))
	require.NoError(t, err)
	require.NoError(t, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}))
	listed, err := stream.Recv()
	require.NoError(t, err)
	for _, service := range listed.GetListServicesResponse().GetService() {
		descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.GetName()))
		require.NoError(t, err)
		all := descriptor.(protoreflect.ServiceDescriptor).Methods()
		for i := range all.Len() {
			methods = append(methods, all.Get(i))
		}
	}
	return methods
}

func TestEveryHTTPRouteChecksItsToken(t *testing.T) {
	g := newGuarded(t, "nats: {off: true}\n"+tokens)
	logger := slog.New(slog.DiscardHandler)
	router := httpapi.New(httpapi.Options{Config: config.HTTP{Pprof: true}, Admission: limits.NewAdmission(limits.Limits{}.WithDefaults(), logger), Logger: logger})
	refusals := []int{http.StatusUnauthorized, http.StatusForbidden}
	for _, route := range router.Routes() {
		method, pattern, _ := strings.Cut(route.Pattern, " ")
		path := regexp.MustCompile(`\{.*?\}`).ReplaceAllString(strings.NewReplacer("{table}", "db.payroll", "{$}", "").Replace(pattern), "1")
		expect := func(want int, token string) {
			assert.Equal(t, want, g.statusAs(token, method, path), "%s as %q", route.Pattern, token)
		}
		// What a route needs is worked out from its pattern, so that a wrong entry in the router fails.
		if !regexp.MustCompile(`^/(v1/|metrics|debug/)`).MatchString(path) {
			code, body := g.request(method, path, "")
			assert.Equal(t, http.MethodGet, method)
			assert.NotContains(t, refusals, code, route.Pattern)
			assert.NotContains(t, body, "payroll", route.Pattern)
			continue
		}
		expect(http.StatusUnauthorized, "")
		expect(http.StatusUnauthorized, stranger)
		profiles := strings.HasPrefix(path, "/debug/")
		if profiles || strings.Contains(pattern, "{table}") {
			expect(http.StatusForbidden, outsider)
		} else {
			code, body := g.request(method, path, "", "Authorization", "Bearer "+outsider)
			assert.NotContains(t, refusals, code, route.Pattern)
			assert.NotContains(t, body, "payroll", route.Pattern)
		}
		enough := reader
		if profiles || method != http.MethodGet && !strings.HasSuffix(path, "/nudge") {
			expect(http.StatusForbidden, reader)
			enough = root
		}
		if !profiles || strings.HasSuffix(path, "/") { // The others record for seconds.
			assert.NotContains(t, refusals, g.statusAs(enough, method, path), route.Pattern)
		}
	}
	code, _ := g.request(http.MethodPost, "/v1/nudge", "db.payroll", "Authorization", "Bearer "+outsider)
	assert.Equal(t, http.StatusForbidden, code)
}

func TestACursorGivesNoRightToItsTable(t *testing.T) {
	g := newGuarded(t, "nats: {off: true}\n"+tokens)
	commit, err := g.subscribeAs(reader, client.Request{Table: "db.payroll"}).step()
	require.NoError(t, err)
	cursor := commit.Cursor().String()
	_, err = g.subscribeAs(outsider, client.Request{Table: "db.payroll", From: cursor}).step()
	require.Equal(t, change.Denied, change.ReasonOf(err))
	for _, request := range []client.Request{{Table: "db.menu", From: cursor}, {Table: "db.menu", To: cursor}} {
		_, err, _ = g.subscribeAs(outsider, request).next()
		require.Contains(t, []change.Reason{change.TableReplaced, change.BadCursor}, change.ReasonOf(err))
	}
}

func TestAReloadEndsOnlyTheStreamsThatLostTheirRight(t *testing.T) {
	g := newGuarded(t, tokens)
	kept, revoked, narrowed := g.subscribeAs(root, client.Request{Table: "db.menu"}), g.subscribeAs(reader, client.Request{Table: "db.payroll"}),
		g.subscribeAs(outsider, client.Request{Table: "db.menu"})
	kept.gets(change.StepBackfill, 2)
	revoked.gets(change.StepBackfill, 3)
	narrowed.gets(change.StepBackfill, 2)
	keptConn, keptRows := g.listen(root, "feedd.db.menu.insert")
	revokedConn, _ := g.listen(reader, "feedd.db.payroll.insert")
	narrowedConn, _ := g.listen(outsider, "feedd.db.menu.insert")
	fresh := strings.NewReplacer(reader, stranger, "exclude: db.payroll", "exclude: db.menu").Replace(tokens)

	require.ErrorContains(t, g.reload(fresh+"  - {name: lost, token_file: absent, tables: db.*}"), "token_file")
	require.ErrorContains(t, g.reload(fresh+"sinks: [{name: s, table: db.absent, type: files, path: "+g.dir+"/out}]"), "not served")
	require.Equal(t, http.StatusOK, g.statusAs(reader, http.MethodGet, "/v1/status"), "a bad config changes nothing")
	require.Equal(t, http.StatusUnauthorized, g.statusAs(stranger, http.MethodGet, "/v1/status"))
	require.NoError(t, revokedConn.Flush())

	require.NoError(t, g.reload(fresh))
	require.Equal(t, http.StatusUnauthorized, g.statusAs(reader, http.MethodGet, "/v1/status"))
	require.Equal(t, http.StatusOK, g.statusAs(stranger, http.MethodGet, "/v1/status"))
	g.payroll.Append(tw.Row{"n": 4})
	g.menu.Append(tw.Row{"n": 77})
	kept.gets(change.StepCommit, 1)
	for _, ended := range []subscriber{revoked, narrowed} {
		_, err, _ := ended.next()
		require.Equal(t, change.Denied, change.ReasonOf(err))
	}
	g.eventually("NATS drops the two", func() bool { return revokedConn.IsClosed() && narrowedConn.IsClosed() })
	awaitRow(t, keptRows, 77)
	require.True(t, keptConn.IsConnected())
}
