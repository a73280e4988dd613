package server_test

import (
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/server"
	"github.com/feedd/feedd/server/served/nudge"
	"github.com/feedd/feedd/server/status"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestOneFailingTableStopsNoOther(t *testing.T) {
	s := newSite(t)
	good, bad := s.table("good", 1), s.table("bad", 1)
	file := bad.LocalPath(bad.Files(tw.Data)[0].Path)
	require.NoError(t, os.Rename(file, file+".away"))
	s.start("poll: 10ms\ntables: [db.good, db.bad, db.missing]")

	s.published("db.good", good.Append(tw.Row{"n": 2}))
	stopped := s.await("db.bad", "has stopped", func(t status.Table) bool { return t.State == status.Stopped })
	require.Contains(t, stopped.Readers[0].Error.Message, file)
	require.Equal(t, change.NotFound, s.await("db.missing", "has an error", func(t status.Table) bool { return t.Error != nil }).Error.Reason)
	code, _ := s.request(http.MethodGet, "/readyz", "")
	require.Equal(t, http.StatusOK, code)

	require.NoError(t, os.Rename(file+".away", file))
	s.published("db.bad", bad.Head())
	s.published("db.missing", s.table("missing", 1).Head())
}

func TestASecondServerIsRefusedItsPortAndItsFolder(t *testing.T) {
	s := newSite(t)
	s.table("t", 1)
	s.start("tables: [db.t]")
	second := s.settings("tables: [db.t]")
	_, err := server.Start(t.Context(), second, slog.New(slog.DiscardHandler))
	require.ErrorContains(t, err, "another feedd is using")
	second.DataDir, second.GRPC.Addr = t.TempDir(), s.Addresses().GRPC
	_, err = server.Start(t.Context(), second, slog.New(slog.DiscardHandler))
	require.ErrorContains(t, err, "already in use: choose another with --grpc-addr")
}

func TestPatternsFindNewTablesAndLetDroppedOnesGo(t *testing.T) {
	s := newSite(t)
	first := s.table("first", 1)
	s.table("tmp_1", 1)
	s.start("poll: 10ms\ndiscover_every: 20ms\nexclude: [db.tmp_*]\ntables: [db.*]")
	reader := s.subscribe(client.Request{Table: "db.first"})
	reader.gets(change.StepBackfill, 1)
	s.published("db.second", s.table("second", 1).Head())

	first.Drop()
	_, err := reader.step()
	require.Equal(t, change.NotFound, change.ReasonOf(err))
	s.eventually("the drop is reported", func() bool {
		_, report := s.request(http.MethodGet, "/v1/status", "")
		require.NotContains(t, report, "tmp_1")
		return strings.Contains(report, "dropped")
	})
}

func TestAReloadKeepsStreamsAndABadOneKeepsTheSettings(t *testing.T) {
	s := newSite(t)
	kept := s.table("kept", 1)
	s.table("hidden", 1)
	s.start("poll: 1h\ntables: [db.kept, db.hidden]")
	reader, exposed := s.subscribe(client.Request{Table: "db.kept"}), s.subscribe(client.Request{Table: "db.hidden"})
	reader.gets(change.StepBackfill, 1)
	exposed.gets(change.StepBackfill, 1)
	added := s.table("added", 1)

	require.NoError(t, s.Reload(t.Context(), s.settings("poll: 10ms\ntables: [{table: db.hidden, withhold: [note]}, db.*]")))
	require.ErrorContains(t, s.Reload(t.Context(), s.settings("tables: [db.kept, db.kept]")), "two tables")
	require.ErrorContains(t, s.Reload(t.Context(), s.settings("tables: [db.kept]\nsinks: [{name: s, table: db.kpet, type: files, path: out}]")), `the nearest is "db.kept"`)

	s.published("db.added", added.Head())
	kept.Append(numbered(2, 3)...)
	reader.gets(change.StepCommit, 2)
	require.EqualValues(t, 3, s.published("db.kept", kept.Head()).Readers[1].Rows.Inserts, "the stream is the first one")
	_, err := exposed.step()
	require.Error(t, err, "a stream that has the newly withheld column ends")
}

func TestNudges(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 1)
	s.start("poll: 1h\ntables: [db.t]")
	s.published("db.t", w.Head())
	conn, err := nats.Connect(s.Addresses().NATS)
	require.NoError(t, err)
	defer conn.Close()
	for _, send := range []func(){
		func() { s.post("/v1/tables/db.t/nudge") },
		func() { s.request(http.MethodPost, "/v1/nudge", `{"path":"`+w.MetadataFile()+`"}`) },
		func() { require.NoError(t, conn.Publish(nudge.Subject, []byte("db.t"))) },
	} {
		w.Append(tw.Row{"n": 2})
		send()
		s.published("db.t", w.Head())
	}
}

func TestAPageOfAnotherOriginCannotDriveTheServer(t *testing.T) {
	s := newSite(t)
	s.table("t", 1)
	s.start("tables: [db.t]\nhttp: {origins: [https://app.example]}")
	for _, attempt := range []struct {
		want         int
		method, path string
		headers      []string
	}{
		{403, "POST", "/v1/tables/db.t/pause", []string{"Origin", "https://other.example"}},
		{403, "POST", "/v1/tables/db.t/pause", []string{"Origin", "null"}},
		{403, "POST", "/v1/tables/db.t/pause", []string{"Origin", "https://app.example"}},
		{403, "GET", "/v1/status", []string{"Sec-Fetch-Site", "same-site"}},
		{403, "GET", "/v1/status", []string{"Host", "rebound.example", "Sec-Fetch-Site", "same-origin"}},
		{200, "GET", "/v1/status", []string{"Origin", "https://app.example", "Sec-Fetch-Site", "cross-site"}},
		{200, "GET", "/v1/status", []string{"Host", "feedd.data.svc:7480"}},
		{404, "GET", "/debug/pprof/", nil},
	} {
		code, body := s.request(attempt.method, attempt.path, "", attempt.headers...)
		require.Equal(t, attempt.want, code, "%v: %s", attempt, body)
	}
	require.False(t, s.await("db.t", "answers", func(status.Table) bool { return true }).Paused)
}
