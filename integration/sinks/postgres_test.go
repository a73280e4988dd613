//go:build servers

package sinks

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/sinks"
	"github.com/feedd/feedd/testkit/cases"
	"github.com/feedd/feedd/testkit/sinktest"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func connect(t *testing.T, driver, url string) *sql.DB {
	db, err := sql.Open(driver, url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestPostgres(t *testing.T) {
	server, schemas := rig.Postgres(t), 0
	open := func(t *testing.T) (string, *sql.DB) {
		schemas++
		url := fmt.Sprintf("%s&search_path=s%d", server.URL, schemas)
		db := connect(t, "pgx", url+"&default_query_exec_mode=describe_exec")
		_, err := db.Exec(fmt.Sprintf("CREATE SCHEMA s%d", schemas))
		require.NoError(t, err)
		return url, db
	}
	sinktest.SQL(t, open)
	knowsItsCopy(t, open)
	for _, name := range []string{"core/lookalikes", "core/resurrection", "formats/defaults_v3", "formats/types_v3", "formats/variant"} {
		t.Run(name, func(t *testing.T) { sinktest.CopiesCase(t, open, cases.LoadDir(t, rig.Shared(t, "conformance", name))) })
	}

	w := tw.New(t, tw.Options{Columns: "name string"})
	w.Append(tw.Row{"name": "a\x00b"})
	t.Run("a wrong password", func(t *testing.T) {
		err := sinktest.New(t, sinks.Config{Type: "sql", URL: strings.Replace(server.URL, server.Password, "hunter2", 1)}).Run(sinktest.Version(t, w))
		require.Equal(t, change.Denied, change.ReasonOf(err))
		assert.NotContains(t, err.Error(), "hunter2")
	})
	for _, c := range []struct {
		kind         string
		fits, beyond any
		cause        string
	}{
		{"string", "a", "a\x00b", "the character U+0000"},
		{"date", "-4713-11-24", "-4713-11-23", "-4713-11-23, which is outside"},
		{"date", "+5874897-12-31", "+5874898-01-01", "+5874898-01-01, which is outside"},
		{"timestamp", "-4713-11-24T00:00:00", "-4713-11-23T23:59:59.999999", "-4713-11-23T23:59:59.999999, which is outside"},
		{"timestamptz", "+294247-01-01T00:00:00Z", "-4713-11-23T23:59:59Z", "-4713-11-23T23:59:59.000000Z, which is outside"},
	} {
		t.Run("a "+c.kind+" that it cannot hold", func(t *testing.T) {
			s := site{T: t, table: tw.New(t, tw.Options{Columns: "id int, v " + c.kind})}
			s.url, s.db = open(t)
			b := s.sink("s", "t")
			s.table.Append(tw.Row{"id": 1, "v": c.fits})
			require.NoError(t, s.run(b))
			s.table.Append(tw.Row{"id": 2, "v": c.beyond})
			s.table.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 2)))
			err := s.run(b)
			assert.ErrorContains(t, err, `column "v" holds `+c.cause)
			assert.ErrorContains(t, err, "drop the copy")
			s.exec("DROP TABLE t")
			require.NoError(t, s.run(b))
		})
	}
}
