package server_test

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/feedd/feedd/change"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestEventsResumeFromEveryID(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 3)
	w.Append(tw.Row{"n": 4, "note": "a\n\nevent: end\r\ndata: x"})
	s.start("publish: false\ntables: [db.t]")
	path := "/v1/tables/db.t/events?from=earliest&to=latest&filter=" + url.QueryEscape("n > 1")
	code, whole := s.request(http.MethodGet, path, "")
	require.Equal(t, http.StatusOK, code)
	require.Equal(t, 3, strings.Count(whole, `data: {"op":"insert"`))
	require.Equal(t, 1, strings.Count(whole, "\nevent: end\n"), "a value cannot start an event")

	ids := regexp.MustCompile(`(?m)^id: (.+)\n\n`).FindAllStringSubmatchIndex(whole, -1)
	require.Len(t, ids, 8)
	for _, id := range ids[:6] {
		_, resumed := s.request(http.MethodGet, path, "", "Last-Event-ID", whole[id[2]:id[3]])
		_, rest, _ := strings.Cut(resumed, "\n\n")
		require.Equal(t, whole[id[1]:], rest)
	}
	code, _ = s.request(http.MethodGet, path, "", "Last-Event-ID", whole[ids[6][2]:ids[6][3]])
	require.Equal(t, http.StatusNoContent, code)
}

func TestEventsStayEndedWhateverTheTableDoes(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 1)
	first := w.Head()
	tw.NewIn(t, filepath.Join(s.dir, "warehouse", "db", "empty"), tw.Options{Columns: "n int"})
	s.start("publish: false\ntables: [db.t, db.empty]")
	var ids [][]string
	for _, path := range []string{"db.empty/events?to=current", "db.t/events?net", "db.t/events?to=current"} {
		_, whole := s.request(http.MethodGet, "/v1/tables/"+path, "")
		w.Append(tw.Row{"n": 2})
		ids = regexp.MustCompile(`(?m)^id: (.+)$`).FindAllStringSubmatch(whole, -1)
		code, _ := s.request(http.MethodGet, "/v1/tables/"+path, "", "Last-Event-ID", ids[len(ids)-1][1])
		require.Equal(t, http.StatusNoContent, code, path)
	}
	code, _ := s.request(http.MethodGet, fmt.Sprint("/v1/tables/db.t/events?to=", first), "", "Last-Event-ID", ids[len(ids)-2][1])
	require.Equal(t, http.StatusBadRequest, code, "an ID past the end")
}

func TestABrowserIsToldToRetryThroughAnOutage(t *testing.T) {
	catalog := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(catalog.Close)
	s := newSite(t)
	s.start(fmt.Sprintf("publish: false\ncatalogs: {down: {uri: %q}}\ntables: [{table: db.t, catalog: down}, {table: 'found.*', catalog: down}]", catalog.URL))
	last := change.Cursor{Done: true}.String()
	for _, path := range []string{"/v1/tables/db.t/events", "/v1/tables/found.t/events"} {
		s.eventually("503 without the Accept header", func() bool {
			code, _ := s.request(http.MethodGet, path, "")
			return code == http.StatusServiceUnavailable
		})
		code, body := s.request(http.MethodGet, path, "", "Accept", "text/event-stream", "Last-Event-ID", last)
		require.Equal(t, http.StatusOK, code)
		require.Contains(t, body, "retry: 1000\nid: "+last+"\nevent: failure\ndata: {\"reason\":\"UNAVAILABLE\"")
	}
	_, err := s.calls().DescribeTable(t.Context(), &feeddv1.DescribeTableRequest{Table: "found.t"})
	require.Equal(t, codes.Unavailable, status.Code(err), "nor does a gRPC client give up")
	_, err = s.calls().DescribeTable(t.Context(), &feeddv1.DescribeTableRequest{Table: "db.mistyped"})
	require.Equal(t, codes.NotFound, status.Code(err), "no pattern covers it")
	code, _ := s.request(http.MethodGet, "/v1/tables/db.t/events?filtre=n", "", "Accept", "text/event-stream")
	require.Equal(t, http.StatusBadRequest, code)
}

func TestEventsRefuseBadRequestsBeforeStreaming(t *testing.T) {
	s := newSite(t)
	s.table("t", 1)
	s.start("publish: false\ntables: [{table: db.t, withhold: [note]}]")
	for query, want := range map[string]int{
		"events?filtre=n": 400, "events?filter=n%3D": 400, "events?format=avro": 400, "events?from=fc1_x": 400, "events?from=42": 410,
		"events?columns=note": 400, "preview?filter=note+IS+NULL": 400, "preview?limit=1000000": 400, "timeline?branch=x": 404,
	} {
		code, body := s.request(http.MethodGet, "/v1/tables/db.t/"+query, "")
		require.Equal(t, want, code, "%s: %s", query, body)
	}
	_, preview := s.request(http.MethodGet, "/v1/tables/db.t/preview", "")
	require.Contains(t, preview, `"after":{"n":1}`)
	require.NotContains(t, preview, "note")
}

func TestEventsFollowTheTableUntilTheServerCloses(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 1)
	s.start("poll: 10ms\npublish: false\ntables: [db.t]")
	response, err := http.Get("http://" + s.Addresses().HTTP + "/v1/tables/db.t/events?from=latest&format=debezium")
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	require.Equal(t, "text/event-stream", response.Header.Get("Content-Type"))
	w.Append(tw.Row{"n": 2})
	lines := bufio.NewScanner(response.Body)
	for !strings.Contains(lines.Text(), `"op":"c"`) {
		require.True(t, lines.Scan())
	}
	s.Close()
	for lines.Scan() {
		require.NotEqual(t, "event: end", lines.Text())
	}
}
