//go:build servers

// Package sinks runs the sinks against real servers, and kills the binary under them.
package sinks

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/internal/storage/storagetest"
	"github.com/feedd/feedd/testkit/cases"
	"github.com/feedd/feedd/testkit/sinktest"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const kills = 20

func TestMain(m *testing.M) {
	storagetest.ForgetCloudSettings()
	os.Exit(m.Run())
}

type account struct {
	ID      int64 `json:"id"      parquet:"id,optional"`
	Balance int64 `json:"balance" parquet:"balance,optional"`
}

// ledger commits transfers, so the balances of a whole step always add up to zero.
type ledger struct {
	*tw.Writer
	random *rand.Rand
	next   int
}

func (l *ledger) commit() {
	if ids := l.Snapshots(); len(ids) > 4 && l.random.IntN(6) == 0 {
		l.SetHead(ids[len(ids)-3])
		return
	}
	var rows []tw.Row
	for range 300 {
		amount := l.random.IntN(1000)
		rows = append(rows, tw.Row{"id": l.next, "balance": amount}, tw.Row{"id": l.next + 1, "balance": -amount})
		l.next += 2
	}
	l.Append(rows...)
	turn := l.random.IntN(8)
	l.Commit(tw.UpdateFunc(tw.MergeOnRead, func(row tw.Row) bool { return row["id"].(int)/2%8 == turn }, func(row tw.Row) {
		row["balance"] = -row["balance"].(int)
	}))
}

func bagOf[T any](t *testing.T, schema *change.Schema, rows []T) cases.Bag {
	bag := cases.Bag{}
	for _, row := range rows {
		text, err := json.Marshal(row)
		require.NoError(t, err)
		bag.Add(cases.Canonical(t, schema, text), 1)
	}
	return bag
}

// finished returns a folder's files in order, whose numbers must have no gap.
func finished(t *testing.T, store storage.Store, dir string) (files [][]byte) {
	entries, err := store.List(t.Context(), dir)
	require.NoError(t, err)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name, fmt.Sprintf("changes-%010d.", len(files)+1)) {
			continue
		}
		data, err := store.ReadAll(t.Context(), storage.Join(dir, entry.Name), 1<<30)
		require.NoError(t, err)
		files = append(files, data)
	}
	return files
}

func replayParquet(t *testing.T, files [][]byte) (rows []account) {
	held := map[account]bool{}
	for _, file := range files {
		changes, err := parquet.Read[struct {
			Before *account `parquet:"before"`
			After  *account `parquet:"after"`
		}](bytes.NewReader(file), int64(len(file)))
		require.NoError(t, err)
		for _, c := range changes {
			if c.Before != nil {
				require.True(t, held[*c.Before], "%v is removed twice, or was never added", *c.Before)
				delete(held, *c.Before)
			}
			if c.After != nil {
				require.False(t, held[*c.After], "%v is added twice", *c.After)
				held[*c.After] = true
			}
		}
	}
	for row := range held {
		rows = append(rows, row)
	}
	return rows
}

func isAt(db *sql.DB, snapshot int64) error {
	var at int64
	if err := db.QueryRow("SELECT snapshot_id FROM feedd_sinks").Scan(&at); err != nil || at == snapshot {
		return err
	}
	return fmt.Errorf("the copy is at snapshot %d, not %d", at, snapshot)
}

func TestSinksEndExactAfterRepeatedKills(t *testing.T) {
	postgres, s3, dir := rig.Postgres(t), rig.MinIO(t), t.TempDir()
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer broken.Close()
	table := &ledger{Writer: tw.New(t, tw.Options{Columns: "id long key, balance long"}), random: rand.New(rand.NewPCG(8, 8))}
	table.commit()

	lines, parquets, sqlite := filepath.Join(dir, "lines"), storage.Join(s3.Root, "ledger"), filepath.Join(dir, "copy.db")
	type settings = map[string]any
	all := []settings{
		{"name": "postgres", "type": "sql", "url": postgres.URL},
		{"name": "sqlite", "type": "sql", "url": "sqlite:" + sqlite},
		{"name": "lines", "type": "files", "path": lines, "format": "jsonl", "roll_rows": 150, "roll_after": "10ms"},
		{"name": "parquet", "type": "files", "path": parquets, "storage": s3.Properties, "roll_rows": 400, "roll_after": "10ms"},
		{"name": "broken", "type": "webhook", "url": broken.URL, "secret": "sixteen bytes or more"},
	}
	for _, sink := range all {
		sink["table"] = "db.ledger"
	}
	config, err := json.Marshal(settings{"sinks": all})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "feedd.yaml"), config, 0o600))
	server := rig.Serve(t, "db.ledger="+table.Dir(), "--config", filepath.Join(dir, "feedd.yaml"), "--no-nats", "--poll", "10ms")

	copies := []*sql.DB{connect(t, "pgx", postgres.URL), connect(t, "sqlite", sqlite+"?_pragma=busy_timeout(10000)")}
	catchUp := func() {
		for _, db := range copies {
			server.Await(t, func() error { return isAt(db, table.Head()) })
		}
	}
	catchUp()
	for kill := range kills {
		table.commit()
		time.Sleep(time.Duration(table.random.IntN(120)) * time.Millisecond)
		if kill == kills/2 {
			postgres.Restart(t)
			catchUp()
		}
		server.Kill()
		for _, db := range copies {
			var sum int64
			require.NoError(t, db.QueryRow("SELECT sum(balance) FROM ledger").Scan(&sum))
			require.Zero(t, sum, "a copy shows part of a step")
		}
		server.Restart(t)
	}
	table.Append(tw.Row{"id": -1, "balance": 7})
	catchUp()

	schema := table.Schema()
	want, store := bagOf(t, schema, table.Rows()), storage.New(storage.Options{Properties: s3.Properties, AllowLocal: true})
	for _, db := range copies {
		assert.True(t, assert.ObjectsAreEqual(want, sinktest.Copy(t, db, "ledger", schema)), "a copy differs from the table")
	}
	last := cases.Canonical(t, schema, []byte(`{"id":-1,"balance":7}`))
	for name, read := range map[string]func() cases.Bag{
		"JSON lines": func() cases.Bag { return sinktest.Replay(t, schema, bytes.Join(finished(t, store, lines), nil)) },
		"Parquet":    func() cases.Bag { return bagOf(t, schema, replayParquet(t, finished(t, store, parquets))) },
	} {
		var got cases.Bag
		server.Await(t, func() error {
			if got = read(); got[last] == 0 {
				return errors.New("the last row is in no finished file")
			}
			return nil
		})
		assert.True(t, assert.ObjectsAreEqual(want, got), "the %s files differ from the table", name)
	}
	assert.Contains(t, server.Log(), "502 Bad Gateway")
	assert.NotContains(t, server.Log(), postgres.Password)
}
