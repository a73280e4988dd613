package server_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/server/status"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func isHeld(t status.Table) bool { return len(t.Held) > 0 }

func TestABadMergeAndItsRollbackReachNobody(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 3)
	good := w.Head()
	s.start("poll: 10ms\nmax_step_rows: 5\ntables: [db.t]")
	reader := s.subscribe(client.Request{Table: "db.t"})
	reader.gets(change.StepBackfill, 3)
	s.published("db.t", good)

	w.Append(numbered(4, 100)...)
	require.EqualValues(t, 97, s.await("db.t", "is held", isHeld).Held[0].Rows)
	w.SetHead(good)
	w.Append(tw.Row{"n": 4})
	reader.gets(change.StepCommit, 1)
	require.EqualValues(t, 4, s.published("db.t", w.Head()).Readers[0].Rows.Rows())
}

func TestAHeldStepIsSkippedOrReleased(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 50)
	s.start("poll: 10ms\nmax_step_rows: 20\ntables: [db.t]")
	require.Equal(t, "backfill", s.await("db.t", "is held", isHeld).Held[0].Step)
	s.post("/v1/tables/db.t/release")
	s.published("db.t", w.Head())

	w.Append(numbered(51, 100)...)
	s.await("db.t", "is held", isHeld)
	w.Commit(tw.Delete(tw.CopyOnWrite, func(row tw.Row) bool { return row["n"].(int) > 52 }))
	s.post("/v1/tables/db.t/skip")
	require.Equal(t, change.Counts{Inserts: 52}, s.published("db.t", w.Head()).Readers[0].Rows)
}

func TestOneEqualityDeleteOfManyRowsIsHeld(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 50)
	s.start("poll: 10ms\nfrom: latest\nmax_step_rows: 20\ntables: [db.t]")
	w.Commit(tw.DeleteKeys([]string{"n"}, tw.Row{"n": 1}))
	s.published("db.t", w.Head())

	w.Commit(tw.DeleteKeys([]string{"note"}, tw.Row{"note": nil}))
	require.Greater(t, s.await("db.t", "is held", isHeld).Held[0].Rows, int64(20))
	s.post("/v1/tables/db.t/release")
	require.Equal(t, change.Counts{Deletes: 50}, s.published("db.t", w.Head()).Readers[0].Rows)
}

func TestAPauseOutlivesARestartAndShowsInTheMetrics(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 1)
	const settings = "poll: 10ms\nexpiry_horizon: 100ms\ntables: [db.t]"
	s.start(settings)
	s.published("db.t", w.Head())
	s.post("/v1/tables/db.t/pause")
	s.Close()
	w.Append(tw.Row{"n": 2})
	w.Append(tw.Row{"n": 3})

	s.start(settings)
	risky := s.await("db.t", "is at risk", func(t status.Table) bool { return t.State == status.AtRisk })
	require.True(t, risky.Paused)
	require.Contains(t, risky.Readers[0].Error.Message, "may expire")
	_, metrics := s.request(http.MethodGet, "/metrics", "")
	require.Contains(t, metrics, `feedd_reader_lag_commits{reader="nats",table="db.t"} 2`)
	require.Contains(t, metrics, `feedd_reader_expires_in_seconds{reader="nats",table="db.t"}`)

	s.post("/v1/tables/db.t/resume")
	s.published("db.t", w.Head())
	_, metrics = s.request(http.MethodGet, "/metrics", "")
	require.Contains(t, metrics, `feedd_table_rows_total{op="insert",table="db.t"} 2`)
	require.NotContains(t, metrics, "feedd_reader_expires_in_seconds")
}

func TestProtectTagsAStepBeforeItsReaderGetsIt(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 1)
	first := w.Head()
	second := w.Append(tw.Row{"n": 2})
	w.Append(tw.Row{"n": 3})
	s.start("poll: 10ms\nprotect: true\npublish: false\ntables: [db.t]")
	s.subscribe(client.Request{Table: "db.t", From: fmt.Sprint(first), Subscription: "ledger"}).gets(change.StepCommit, 1)

	require.Subset(t, s.protected(w), []int64{first, second})
}

func TestLatestIsSettledWhenTheServerIsReadyAndOutlivesARestart(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 3)
	settings := fmt.Sprintf("poll: 10ms\nfrom: latest\ntables: [db.t]\nsinks: [{name: files, table: db.t, type: files, path: %s/out}]", s.dir)
	s.start(settings)
	s.Close()
	w.Append(tw.Row{"n": 4})
	w.Append(tw.Row{"n": 5})

	s.start(settings)
	s.await("db.t", "gives both readers the two commits", func(t status.Table) bool {
		return len(t.Readers) == 2 && t.Readers[0].Rows.Rows() == 2 && t.Readers[1].Rows.Rows() == 2
	})
}
