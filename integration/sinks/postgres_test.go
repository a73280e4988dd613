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
			assert.ErrorContains(t, s.run(b), `column "v" holds `+c.cause)
			s.table.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 2)))
			require.NoError(t, s.run(b))
		})
	}
	t.Run("numbers", func(t *testing.T) {
		s := site{T: t, table: tw.New(t, tw.Options{Columns: "id int key, wide decimal(38,0), fine decimal(38,38), odd decimal(9,3)"})}
		s.url, s.db = open(t)
		nines := strings.Repeat("9", 38)
		s.table.Append(tw.Row{"id": 1, "wide": "-" + nines, "fine": "0." + nines, "odd": "10000.010"}, tw.Row{"id": 2, "wide": "0", "fine": "-0." + strings.Repeat("0", 37) + "1", "odd": "-0.500"})
		s.requireExact(s.sink("s", "t"), "t")
	})
	t.Run("a publication", func(t *testing.T) {
		s := site{T: t, table: tw.New(t, tw.Options{Columns: "id int key, v string"})}
		s.url, s.db = open(t)
		s.exec("CREATE PUBLICATION everything FOR ALL TABLES")
		defer s.exec("DROP PUBLICATION everything")
		keyed, keyless := s.sink("keyed", "keyed"), s.sink("keyless", "keyless")
		keyless.Config.PrimaryKey = new(false)
		for _, rows := range [][]tw.Row{sinktest.Numbered(3, "a"), sinktest.Numbered(2, "b")} {
			s.table.Commit(tw.Truncate(), tw.Append(rows...))
			s.requireExact(keyed, "keyed")
			s.requireExact(keyless, "keyless")
		}
	})
	t.Run("rights", func(t *testing.T) {
		s := site{T: t, table: tw.New(t, tw.Options{Columns: "id int key, v string"})}
		s.url, s.db = open(t)
		s.table.Append(sinktest.Numbered(2, "a")...)
		s.exec(fmt.Sprintf(`CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v text); CREATE USER guest PASSWORD '%s';
			GRANT ALL ON SCHEMA s%d TO guest; GRANT SELECT, INSERT, UPDATE ON t TO guest`, server.Password, schemas))
		s.url = strings.Replace(s.url, "feedd:", "guest:", 1)
		b := s.sink("s", "t")
		_, err := sinks.Probe(t.Context(), b.Job(sinktest.Version(t, s.table)))
		assert.ErrorContains(t, err, `DELETE on table "t"`)
		s.exec("GRANT DELETE ON t TO guest")
		_, err = sinks.Probe(t.Context(), b.Job(sinktest.Version(t, s.table)))
		require.NoError(t, err)
		s.requireExact(b, "t")
	})
}
