package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/client/natsfeed"
	"github.com/feedd/feedd/internal/wire/failure"
	"github.com/feedd/feedd/internal/wire/subject"
	"github.com/feedd/feedd/server/embedded/natsserver"
)

func (s *site) jetStream(url string, options ...nats.Option) jetstream.JetStream {
	conn, err := nats.Connect(url, options...)
	require.NoError(s.t, err)
	s.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
	require.NoError(s.t, err)
	return js
}

func askForStream(t *testing.T, js jetstream.JetStream, table, body string) (subject.Started, error) {
	var answer struct {
		subject.Started
		failure.Failure
	}
	reply, err := js.Conn().Request("feedd-start."+table, []byte(body), patience)
	if err != nil {
		return answer.Started, err
	}
	require.NoError(t, json.Unmarshal(reply.Data, &answer))
	return answer.Started, answer.Err()
}

func (s *site) readNATS(stream *natsfeed.Stream) subscriber {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	s.t.Cleanup(cancel)
	next, stop := iter.Pull2(stream.Events(ctx))
	s.t.Cleanup(stop)
	return subscriber{s.t, next}
}

func TestAnOwnStreamWaitsForItsConsumerAndOutlivesTheServer(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 1)
	first := w.Head()
	for n := range 12 {
		w.Append(numbered(10*n+2, 10*n+11)...)
	}
	const settings = "poll: 20ms\nwithhold: [note]\nnats: {start: {max_bytes: 16KiB}}\ntables: [db.t]"
	s.start(settings)
	js := s.jetStream(s.Addresses().NATS)
	started, err := askForStream(t, js, "db.t", fmt.Sprintf(`{"from":%d,"filter":"n > 2"}`, first))
	require.NoError(t, err)
	s.eventually("the stream is full", func() bool { return strings.Contains(s.logged(), "waits for a consumer") })

	request := natsfeed.Request{Table: "db.t", Start: &natsfeed.Start{Filter: "n > 2"}, After: natsfeed.Position{Own: started.Prefix}}
	stream := natsfeed.Subscribe(js, request)
	reader := s.readNATS(stream)
	reader.gets(change.StepCommit, 9)
	for range 10 {
		reader.gets(change.StepCommit, 10)
	}
	last, err := reader.step()
	require.NoError(t, err)
	require.Len(t, last.Step.Schema.Fields, 1)
	request.After = stream.Position(last.Cursor())
	require.Equal(t, started.Prefix, request.After.Own)

	s.Close()
	w.Append(numbered(200, 201)...)
	s.start(settings)
	js = s.jetStream(s.Addresses().NATS)
	stream = natsfeed.Subscribe(js, request)
	s.readNATS(stream).gets(change.StepCommit, 2)
	require.Equal(t, started.Prefix, stream.Position(change.Cursor{}).Own)

	// A reader whose stream has gone gets another, from its cursor.
	_, err = askForStream(t, js, "db.t", fmt.Sprintf(`{"delete":%q}`, started.Prefix))
	require.NoError(t, err)
	s.eventually("the stream is removed", func() bool {
		_, err := js.Stream(t.Context(), started.Stream)
		return err != nil
	})
	s.readNATS(natsfeed.Subscribe(js, request)).gets(change.StepCommit, 2)
}

func TestOwnStreamsKeepToGrantsAndLimitsAndGoWhenAbandoned(t *testing.T) {
	s := newSite(t)
	s.table("t", 2)
	s.table("closed", 1)
	s.table("private", 1)
	s.start(`
tokens: [{name: app, token: a-token-of-some-length, tables: [db.*], exclude: [db.closed]}]
nats: {start: {max_streams: 2, abandon_after: 3s}}
tables: [db.t, db.closed, {table: db.private, publish: false}]`)
	js := s.jetStream(s.Addresses().NATS, nats.Token("a-token-of-some-length"))
	for _, bad := range [][3]string{
		{"db.closed", ``, "not granted"}, {"db.private", ``, "off NATS"}, {"db.none", ``, "not served"},
		{"db.t", `{"fliter":"n > 1"}`, "fliter"}, {"db.t", `{} {}`, "one JSON object"}, {"db.t", `{"from":7}`, "snapshot 7"},
		{"db.t", `{"columns":["m"]}`, `no column "m"`}, {"db.t", `{"format":"csv"}`, "no message form"},
		{"db.t", `{"filter":"` + strings.Repeat(" ", 30<<10) + `"}`, "the limit is"},
	} {
		_, err := askForStream(t, js, bad[0], bad[1])
		require.ErrorContains(t, err, bad[2])
	}
	s.readNATS(natsfeed.Subscribe(js, natsfeed.Request{Table: "db.t", Start: &natsfeed.Start{Format: "arrow"}})).gets(change.StepBackfill, 2)
	left, err := askForStream(t, js, "db.t", "")
	require.NoError(t, err)
	_, err = askForStream(t, js, "db.t", "")
	require.ErrorContains(t, err, "limit of 2 streams")

	s.eventually("the unread stream is removed", func() bool {
		_, err := js.Stream(t.Context(), left.Stream)
		return err != nil
	})
	require.Equal(t, 1, strings.Count(s.logged(), "has abandoned"), "the other has a consumer that waits")
	_, err = askForStream(t, js, "db.t", "")
	require.NoError(t, err)
}

func TestAnOwnStreamThatNoCheckpointKnowsIsRemovedAndItsReaderGoesOn(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 1)
	s.start("poll: 20ms\nnats: {start: {abandon_after: 4s}}\ntables: [db.t]")
	js := s.jetStream(s.Addresses().NATS)
	request := natsfeed.Request{Table: "db.t", Start: &natsfeed.Start{}}
	stream := natsfeed.Subscribe(js, request)
	last, err := s.readNATS(stream).step()
	require.NoError(t, err)
	request.After = stream.Position(last.Cursor())
	lost, err := js.Stream(t.Context(), request.After.Stream)
	require.NoError(t, err)
	_, err = askForStream(t, js, "db.t", fmt.Sprintf(`{"delete":%q}`, request.After.Own))
	require.NoError(t, err)
	s.eventually("the stream is forgotten", func() (forgotten bool) {
		s.edit(func(store checkpoint.Store) error {
			_, listed, err := store.Get(t.Context(), checkpoint.Key{Kind: "streams", Table: "*"})
			forgotten = !listed
			return err
		})
		return forgotten
	})

	// NATS carries out a request to create it that was under way. The others only look like such a stream.
	for name, subjects := range map[string]string{
		request.After.Stream: lost.CachedInfo().Config.Subjects[0],
		"shared":             "feedd-own.team.db.t.>",
		"elsewhere":          "feedd-own.abcdefghijkl.db.other.>",
	} {
		_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{subjects}, Metadata: map[string]string{subject.StreamMark: name}})
		require.NoError(t, err)
	}
	w.Append(numbered(2, 3)...)
	s.readNATS(natsfeed.Subscribe(js, request)).gets(change.StepCommit, 2)
	for _, name := range []string{"shared", "elsewhere"} {
		_, err := js.Stream(t.Context(), name)
		require.NoError(t, err)
	}
}

func TestAReaderThatLosesItsOwnStreamInsideAStepGetsAResetOnlyIfItMay(t *testing.T) {
	s := newSite(t)
	s.table("t", 3)
	s.start("tables: [db.t]")
	js := s.jetStream(s.Addresses().NATS)
	last, err := s.subscribe(client.Request{Table: "db.t"}).step()
	require.NoError(t, err)
	inside := last.Cursor().Start()
	inside.Delivered = 2
	resume := func(resets bool) subscriber {
		return s.readNATS(natsfeed.Subscribe(js, natsfeed.Request{
			Table: "db.t", Start: &natsfeed.Start{ResetOnLostHistory: &resets}, After: natsfeed.Position{Own: "feedd-own.gone", Stream: "gone", Sequence: 2, Cursor: inside},
		}))
	}
	_, err = resume(false).step()
	require.Equal(t, change.LostHistory, change.ReasonOf(err), "%v", err)
	resume(true).gets(change.StepReset, 3)
}

func TestAnOwnStreamTellsWhyItHasStopped(t *testing.T) {
	s := newSite(t)
	require.NoError(t, os.RemoveAll(filepath.Join(s.table("t", 1).Dir(), "data")))
	s.start("tables: [db.t]")
	_, err := s.readNATS(natsfeed.Subscribe(s.jetStream(s.Addresses().NATS), natsfeed.Request{Table: "db.t", Start: &natsfeed.Start{}})).step()
	require.Equal(t, change.Damaged, change.ReasonOf(err), "%v", err)
}

func TestAnOutsideServerGivesNoStreamsUntilThatIsTurnedOn(t *testing.T) {
	s := newSite(t)
	s.table("t", 1)
	outside, err := natsserver.Start(natsserver.Options{Addr: "127.0.0.1:0", Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(outside.Close)
	js := s.jetStream(outside.URL())
	serve := func(start string) {
		settings := s.settings(fmt.Sprintf("tables: [db.t]\nnats: {url: %q, start: {%s}}", outside.URL(), start))
		settings.NATS.Addr = ""
		s.startWith(settings)
	}
	serve("")
	_, err = askForStream(t, js, "db.t", "")
	require.ErrorIs(t, err, nats.ErrNoResponders)
	s.Close()
	serve("enabled: true")
	_, err = askForStream(t, js, "db.t", "")
	require.NoError(t, err)
}
