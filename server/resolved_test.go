package server_test

import (
	"bufio"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheResolvedTimeMovesOnlyWhileAllIsDelivered(t *testing.T) {
	s := newSite(t)
	s.table("quiet", 1)
	held := s.table("held", 1)
	s.start("publish: false\npoll: 20ms\ntables: [db.quiet, db.held]")
	open := func(table string) func(prefix string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.Addresses().HTTP+"/v1/tables/"+table+"/events", nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		t.Cleanup(func() { _ = response.Body.Close() })
		lines := bufio.NewScanner(response.Body)
		return func(prefix string) string {
			for lines.Scan() && !strings.HasPrefix(lines.Text(), prefix) {
				require.NotContains(t, lines.Text(), "failure")
			}
			return strings.TrimPrefix(lines.Text(), "data: ")
		}
	}
	resolved := func(next func(string) string) time.Time {
		var heartbeat struct {
			At time.Time `json:"resolved_at"`
		}
		require.NoError(t, json.Unmarshal([]byte(next(`data: {"resolved_at"`)), &heartbeat))
		return heartbeat.At
	}
	quiet, stalled := open("db.quiet"), open("db.held")
	stalled(`data: {"op":"commit"`)
	s.post("/v1/tables/db.held/pause")
	held.Append(numbered(2, 2)...)
	committed := time.Now()
	for !resolved(quiet).After(committed) {
		resolved(stalled)
	}
	require.True(t, resolved(stalled).Before(committed))
}
