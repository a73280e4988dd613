package server_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"iter"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client/natsfeed"
	"github.com/feedd/feedd/internal/wire/subject"
	"github.com/feedd/feedd/server/served/nudge"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const (
	operator   = hush + "operator"
	natsTokens = tokens + "  - {name: operator, token: " + operator + `, tables: "*", access: admin, unrestricted_nats: true}` + "\n"
)

func (g guarded) connect(token string, options ...nats.Option) (*nats.Conn, jetstream.JetStream) {
	g.t.Helper()
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	conn, err := nats.Connect(g.Addresses().NATS, append(options, nats.Token(token), nats.NoReconnect(), nats.Timeout(patience), quiet)...)
	require.NoError(g.t, err)
	g.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
	require.NoError(g.t, err)
	return conn, js
}

func (g guarded) listen(token, to string) (*nats.Conn, *nats.Subscription) {
	g.t.Helper()
	conn, _ := g.connect(token)
	subscription, err := conn.SubscribeSync(to)
	require.NoError(g.t, err)
	require.NoError(g.t, conn.Flush())
	return conn, subscription
}

// stream waits until the table's stream holds its first step.
func (g guarded) stream(js jetstream.JetStream, prefix, table string) (stream jetstream.Stream) {
	g.t.Helper()
	g.eventually(table+" is published", func() bool {
		name, err := subject.FindStream(g.t.Context(), js, prefix, table)
		if err == nil {
			stream, err = js.Stream(g.t.Context(), name)
		}
		if err == nil {
			_, err = stream.GetLastMsgForSubject(g.t.Context(), subject.Of(prefix, table, change.OpCommit))
		}
		return err == nil
	})
	_, err := stream.Info(g.t.Context())
	require.NoError(g.t, err)
	return stream
}

// awaitRow returns the subjects of the messages up to the one with that row.
func awaitRow(t *testing.T, subscription *nats.Subscription, n int) (subjects string) {
	t.Helper()
	for {
		message, err := subscription.NextMsg(patience)
		require.NoError(t, err)
		if subjects += message.Subject + " "; strings.Contains(string(message.Data), fmt.Sprintf(`"n":%d,`, n)) {
			return subjects
		}
	}
}

func TestANATSTokenReadsItsTablesInEveryWay(t *testing.T) {
	g := newGuarded(t, "stream: {prefix: acme.lake, route_columns: [n]}\n"+tokens)
	conn, js := g.connect(reader, nats.CustomInboxPrefix("_INBOX_billing"))
	stream := g.stream(js, "acme.lake", "db.payroll")
	_, live := g.listen(reader, "acme.lake.db.payroll.>")
	// A row in fragments is enough for the server to ask for flow control.
	g.payroll.Append(tw.Row{"n": 4, "note": strings.Repeat("x", 3<<20)}, tw.Row{"n": 5})
	awaitRow(t, live, 5)

	next, stop := iter.Pull2(natsfeed.Subscribe(js, natsfeed.Request{Table: "db.payroll", Prefix: "acme.lake"}).Events(t.Context()))
	defer stop()
	subscriber{t, next}.gets(change.StepBackfill, 3)
	subscriber{t, next}.gets(change.StepCommit, 2)

	pull, err := stream.CreateOrUpdateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "pull", FilterSubject: "acme.lake.db.payroll.insert.>"})
	require.NoError(t, err)
	message, err := pull.Next(jetstream.FetchMaxWait(patience))
	require.NoError(t, err)
	require.NoError(t, message.DoubleAck(t.Context()))
	info, err := pull.Info(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 1, info.AckFloor.Consumer)

	older, err := conn.JetStream(nats.MaxWait(patience))
	require.NoError(t, err)
	ordered, err := older.SubscribeSync("acme.lake.db.payroll.>", nats.OrderedConsumer())
	require.NoError(t, err)
	awaitRow(t, ordered, 5)

	// A worker that joins a durable push consumer learns its inbox from the server.
	_, err = older.AddConsumer(info.Stream, &nats.ConsumerConfig{Durable: "push", DeliverSubject: "_INBOX.push", DeliverGroup: "workers"})
	require.NoError(t, err)
	worker, err := older.QueueSubscribeSync("", "workers", nats.Bind(info.Stream, "push"))
	require.NoError(t, err)
	awaitRow(t, worker, 5)
	require.NoError(t, stream.DeleteConsumer(t.Context(), "pull"))

	_, err = js.AccountInfo(t.Context())
	require.NoError(t, err)
	require.NoError(t, conn.LastError())
}

func TestANATSTokenSeesNothingOfOtherTables(t *testing.T) {
	g := newGuarded(t, natsTokens)
	for _, token := range []string{"", stranger} {
		_, err := nats.Connect(g.Addresses().NATS, nats.Token(token), nats.Timeout(patience))
		require.ErrorIs(t, err, nats.ErrAuthorization)
	}
	readerConn, readerJS := g.connect(reader)
	payroll := g.stream(readerJS, "feedd", "db.payroll")
	name := payroll.CachedInfo().Config.Name
	conn, js := g.connect(outsider)
	menu := g.stream(js, "feedd", "db.menu").CachedInfo().Config.Name

	seen := make(chan *nats.Msg, 1000)
	for _, to := range []string{">", "*.>", "$JS.>", "$SYS.>", "$KV.>", "feedd.db.payroll.>"} {
		_, err := conn.ChanSubscribe(to, seen)
		require.NoError(t, err)
		require.NoError(t, conn.Flush())
		assert.ErrorContains(t, conn.LastError(), fmt.Sprintf("Subscription to %q", to))
	}
	for _, to := range []string{"_INBOX.>", "_INBOX_of.>", "_INBOX_of.reader.>", "feedd.*.payroll.>", "feedd.>"} {
		_, err := conn.ChanSubscribe(to, seen)
		require.NoError(t, err)
	}
	_, err := conn.ChanQueueSubscribe("feedd.*.*.insert", "workers", seen)
	require.NoError(t, err)
	require.NoError(t, conn.Flush())

	// The rightful reader gets every row, live and by a consumer, while the outsider listens.
	worker, err := readerConn.QueueSubscribeSync("feedd.db.payroll.insert", "workers")
	require.NoError(t, err)
	require.NoError(t, readerConn.Flush())
	g.payroll.Append(numbered(4, 20)...)
	for n := 4; n <= 20; n++ {
		awaitRow(t, worker, n)
	}
	consumer, err := payroll.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "c"})
	require.NoError(t, err)
	delivered, err := consumer.Next(jetstream.FetchMaxWait(patience))
	require.NoError(t, err)
	g.menu.Append(tw.Row{"n": 3})
	for message := range seen {
		require.NotContains(t, message.Subject+message.Reply+string(message.Data), "payroll")
		if message.Subject == "feedd.db.menu.commit" {
			break
		}
	}

	conn, _ = g.connect(outsider)
	for _, call := range []string{"STREAM.NAMES", "STREAM.LIST"} {
		assert.Contains(t, ask(t, conn, call, ""), menu)
		assert.NotContains(t, ask(t, conn, call, "")+ask(t, conn, call, `{"subject":"feedd.db.payroll.>"}`), "payroll")
	}
	assert.Contains(t, ask(t, conn, "INFO", ""), `"streams":0`)
	for _, call := range []string{"STREAM.INFO.%s", "STREAM.MSG.GET.%s", "CONSUMER.CREATE.%s.x", "CONSUMER.LIST.%s", "CONSUMER.INFO.%s.c", "CONSUMER.DELETE.%s.c"} {
		assert.Equal(t, ask(t, conn, fmt.Sprintf(call, "absent"), "{}"), ask(t, conn, fmt.Sprintf(call, name), "{}"), call)
	}
	assert.Contains(t, ask(t, conn, "CONSUMER.CREATE."+menu, `{"stream_name":"`+name+`","config":{}}`), "does not match")
	_, err = conn.Request("$JS.API.CONSUMER.MSG.NEXT."+name+".c", []byte("1"), patience)
	assert.ErrorIs(t, err, nats.ErrNoResponders)
	refusedToPublish(t, conn, &nats.Msg{Subject: delivered.Reply(), Data: []byte("+NXT")}, delivered.Reply())
	refusedToPublish(t, conn, &nats.Msg{Subject: nudge.Subject, Data: []byte("db.payroll")}, nudge.Subject)
}

func ask(t *testing.T, conn *nats.Conn, call, body string) string {
	t.Helper()
	answer, err := conn.Request("$JS.API."+call, []byte(body), patience)
	require.NoError(t, err, call)
	return string(answer.Data)
}

func refusedToPublish(t *testing.T, conn *nats.Conn, message *nats.Msg, blamed string) {
	t.Helper()
	require.NoError(t, conn.PublishMsg(message))
	require.NoError(t, conn.Flush())
	assert.ErrorIs(t, conn.LastError(), nats.ErrPermissionViolation)
	assert.ErrorContains(t, conn.LastError(), fmt.Sprintf("%q", blamed))
}

func TestEvenAnAdminTokenChangesNoStreamOrCheckpoint(t *testing.T) {
	g := newGuarded(t, natsTokens)
	operatorConn, operatorJS := g.connect(operator)
	bucket, err := operatorJS.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "feedd-checkpoints"})
	require.NoError(t, err)
	conn, js := g.connect(root)
	stream := g.stream(js, "feedd", "db.payroll")
	before, name := stream.CachedInfo().State, stream.CachedInfo().Config.Name

	const feed, key = "feedd.db.payroll.insert", "$KV.feedd-checkpoints.k"
	for _, target := range []string{feed, key, "$SYS.REQ.SERVER.PING", "_INBOX.x"} {
		refusedToPublish(t, conn, &nats.Msg{Subject: target}, target)
	}
	for _, target := range []string{feed, key, "$JS.API.STREAM.PURGE." + name, "_INBOX.*"} {
		refusedToPublish(t, conn, &nats.Msg{Subject: "$JS.API.STREAM.INFO." + name, Reply: target}, target)
		require.NoError(t, conn.PublishMsg(&nats.Msg{Subject: nudge.Subject, Header: nats.Header{"Nats-Trace-Dest": {target}}}))
		for _, config := range []string{`"deliver_subject":%q`, `"deliver_subject":"_INBOX.x","Deliver_Subject":%q`} {
			assert.Contains(t, ask(t, conn, "CONSUMER.CREATE."+name, fmt.Sprintf(`{"stream_name":%q,"config":{`+config+`}}`, name, target)), "only to an inbox")
		}
	}
	for _, call := range []string{"PURGE", "DELETE", "UPDATE", "CREATE", "MSG.DELETE", "SNAPSHOT", "RESTORE"} {
		assert.Contains(t, ask(t, conn, "STREAM."+call+"."+name, ""), `"code":403`, call)
	}
	_, err = js.KeyValue(t.Context(), "feedd-checkpoints")
	assert.ErrorIs(t, err, jetstream.ErrBucketNotFound)
	assert.NotContains(t, ask(t, conn, "STREAM.LIST", ""), "checkpoints")

	assert.Contains(t, ask(t, operatorConn, "STREAM.LIST", ""), "checkpoints")
	_, err = bucket.Get(t.Context(), "k")
	assert.ErrorIs(t, err, jetstream.ErrKeyNotFound)
	after, err := stream.Info(t.Context())
	require.NoError(t, err)
	assert.Equal(t, before, after.State)
}

func TestANATSTokenMayNudge(t *testing.T) {
	s := newSite(t)
	g := guarded{site: s, payroll: s.table("payroll", 1)}
	s.start("poll: 1h\ntables: [db.payroll]\n" + tokens)
	conn, rows := g.listen(reader, "feedd.db.payroll.insert")
	_, js := g.connect(reader)
	g.stream(js, "feedd", "db.payroll")
	g.payroll.Append(tw.Row{"n": 2})
	require.NoError(t, conn.Publish(nudge.Subject, []byte("db.payroll")))
	awaitRow(t, rows, 2)
}

func TestNATSAnswersAPersonWhoTypes(t *testing.T) {
	g := newGuarded(t, tokens)
	converse := func(typed string) (answers []string) {
		conn, err := net.Dial("tcp", strings.TrimPrefix(g.Addresses().NATS, "nats://"))
		require.NoError(t, err)
		defer func() { _ = conn.Close() }()
		_, err = conn.Write([]byte(typed))
		require.NoError(t, err)
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			answers = append(answers, lines.Text())
		}
		var info struct {
			AuthRequired bool `json:"auth_required"`
		}
		require.NoError(t, json.Unmarshal([]byte(strings.TrimPrefix(answers[0], "INFO")), &info))
		require.True(t, info.AuthRequired)
		return answers[1:]
	}
	assert.Equal(t, []string{"-ERR 'Authorization Violation'"}, converse("sub > 1\n"))
	assert.Equal(t, []string{"+OK", "+OK", "+OK", "-ERR 'Unknown Protocol Operation'"},
		converse(`connect {"auth_token":"`+reader+`"}`+"\nsub feedd.db.payroll.absent 1\nunsub 1\nconnect {}\n"))
}

func TestStreamsSurviveTurningTokensOnAndOff(t *testing.T) {
	g := newGuarded(t, "")
	anonymous, js := g.connect("")
	name := g.stream(js, "feedd", "db.payroll").CachedInfo().Config.Name
	for i, phase := range []struct{ settings, token string }{{tokens, reader}, {"", ""}} {
		require.NoError(t, g.reload(phase.settings))
		g.eventually("the anonymous client is dropped", anonymous.IsClosed)
		require.Equal(t, phase.token == "", g.statusAs("", http.MethodGet, "/v1/status") == http.StatusOK)
		_, rows := g.listen(phase.token, "feedd.db.payroll.insert")
		g.payroll.Append(tw.Row{"n": 4 + i})
		awaitRow(t, rows, 4+i)
		_, js = g.connect(phase.token)
		require.Equal(t, name, g.stream(js, "feedd", "db.payroll").CachedInfo().Config.Name)
	}
}
