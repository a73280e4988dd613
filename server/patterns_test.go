package server_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/server/status"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// arrives makes db.NAME appear at once with three commits of a row each. Its files stay where they were written.
func (s *site) arrives(name string) (head int64) {
	w := tw.NewIn(s.t, filepath.Join(s.dir, "elsewhere", name), tw.Options{Columns: "n int"})
	for n := range 3 {
		head = w.Append(tw.Row{"n": n})
	}
	s.link(w, name)
	return head
}

func (s *site) link(w *tw.Writer, name string) {
	staged := filepath.Join(s.t.TempDir(), name)
	require.NoError(s.t, os.CopyFS(staged, os.DirFS(w.Dir())))
	require.NoError(s.t, os.MkdirAll(filepath.Join(s.dir, "warehouse", "db"), 0o700))
	require.NoError(s.t, os.Rename(staged, filepath.Join(s.dir, "warehouse", "db", name)))
}

func (s *site) unlink(name string) {
	require.NoError(s.t, os.RemoveAll(filepath.Join(s.dir, "warehouse", "db", name)))
}

func TestLatestMissesNoCommitOfATableThatComesLater(t *testing.T) {
	s := newSite(t)
	old := s.table("old", 3)
	s.start(fmt.Sprintf(`poll: 10ms
discover_every: 20ms
from: latest
tables: [db.named, db.*]
sinks: [{name: files, table: db.found, from: latest, type: files, path: %s/out}]`, s.dir))
	require.Zero(t, s.published("db.old", old.Head()).Readers[0].Rows.Rows())
	for _, name := range []string{"named", "found"} {
		require.EqualValues(t, 3, s.published("db."+name, s.arrives(name)).Readers[0].Rows.Rows(), name)
	}
	s.await("db.found", "gives its sink every row", func(t status.Table) bool { return len(t.Readers) == 2 && t.Readers[1].Rows.Rows() == 3 })
}

func TestLatestSkipsTheHistoryOfATableThatAReloadBrings(t *testing.T) {
	s := newSite(t)
	s.table("t", 1)
	s.start("from: latest\ndiscover_every: 20ms\nexclude: [db.hidden]\ntables: [db.*]")
	w := s.table("hidden", 1)
	head := w.Head()
	s.eventually("the clock is past the commit", func() bool { return time.Now().After(w.Time(head)) })
	require.NoError(t, s.Reload(t.Context(), s.settings("from: latest\ntables: [db.*]")))
	require.Zero(t, s.published("db.hidden", head).Readers[0].Rows.Rows())
}

func (s *site) requireLeftOut(name string) {
	s.t.Helper()
	described := s.await(name, "is left out", func(t status.Table) bool { return t.Error != nil })
	require.Contains(s.t, described.Error.Message, `served as "db.t", which withholds columns`)
	_, err := s.subscribe(client.Request{Table: name}).step()
	require.Equal(s.t, change.Denied, change.ReasonOf(err))
	for _, route := range []string{"events?from=current&to=latest", "timeline"} {
		code, _ := s.request(http.MethodGet, "/v1/tables/"+name+"/"+route, "")
		require.NotEqual(s.t, http.StatusOK, code, route)
	}
	require.Zero(s.t, described.Totals.Rows.Rows())
}

func TestARenameDoesNotGetRoundWithhold(t *testing.T) {
	for _, entry := range []string{"db.t", "db.?"} {
		t.Run(entry, func(t *testing.T) {
			s := newSite(t)
			w := tw.NewIn(t, filepath.Join(s.dir, "elsewhere"), tw.Options{Columns: "n int, note string"})
			w.Append(tw.Row{"n": 1, "note": "secret"})
			s.link(w, "t")
			other := s.table("other", 1)
			tables := fmt.Sprintf("{table: '%s', withhold: [note], publish: false}, db.*]", entry)
			settings := "poll: 10ms\ndiscover_every: 20ms\ntables: [" + tables
			s.start(settings)
			s.eventually("the table's identity is on record", func() bool {
				store, err := file.OpenBeside(filepath.Join(s.dir, "data", "checkpoints"))
				require.NoError(t, err)
				defer func() { _ = store.Close() }()
				records, _ := store.List(t.Context(), "db.t")
				return len(records) > 0
			})

			s.unlink("t")
			s.link(w, "t_old")
			s.table("t", 1)
			s.requireLeftOut("db.t_old")
			s.published("db.other", other.Head())

			s.Close()
			s.start(settings)
			s.requireLeftOut("db.t_old")

			require.NoError(t, s.Reload(t.Context(), s.settings("poll: 10ms\ntables: [{table: db.t_old, withhold: [note]}, "+tables)))
			s.published("db.t_old", w.Head())
		})
	}
}

func TestTwoPatternsServeATableWithAndWithoutAColumn(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 1)
	const settings = "tables: [{table: db.*, prefix: safe_, withhold: [note]}, db.*]"
	for range 2 {
		s.start(settings)
		s.published("safe_db.t", w.Head())
		s.subscribe(client.Request{Table: "db.t"}).gets(change.StepBackfill, 1)
		s.Close()
	}
}
