//go:build servers

package sinks

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/sinks"
	"github.com/feedd/feedd/testkit/cases"
	"github.com/feedd/feedd/testkit/kvtest"
	"github.com/feedd/feedd/testkit/sinktest"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// servers are one of each kind. All tests of Kafka and OpenSearch share them, since they are slow to start.
type servers struct {
	postgres *rig.PostgresServer
	kafka    *rig.KafkaServer
	search   *rig.OpenSearchServer
	valkey   *rig.ValkeyServer
}

func (s servers) stores() map[string]kvtest.Store {
	return map[string]kvtest.Store{"kafka": kvtest.Kafka{Addr: s.kafka.Addr}, "opensearch": kvtest.OpenSearch(s.search.URL), "valkey": kvtest.Valkey(s.valkey.URL)}
}

func TestCopies(t *testing.T) {
	s := servers{rig.Postgres(t), rig.Kafka(t), rig.OpenSearch(t), rig.Valkey(t)}
	t.Run("each", func(t *testing.T) {
		for name, store := range s.stores() {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				targets := 0
				sinktest.Keyed(t, func(t *testing.T) sinktest.Destination {
					targets++
					return sinktest.InStore(t, store, fmt.Sprint("t", targets))
				})
			})
		}
		t.Run("messages", func(t *testing.T) { sinktest.Kafka(t, kvtest.Kafka{Addr: s.kafka.Addr}) })
		t.Run("documents", s.mapsAndRejectsDocuments)
		t.Run("rights", s.triesValkeysRights)
	})
	t.Run("through kills", s.endExactThroughKills)
}

func (s servers) mapsAndRejectsDocuments(t *testing.T) {
	store := kvtest.OpenSearch(s.search.URL)
	k := sinktest.NewKeeper(t, sinktest.InStore(t, store, "typed"))
	k.Table = tw.New(t, tw.Options{Version: 3, Columns: `id string key, d double, price decimal(20,2), day date, nanos timestamptz_ns, at time, bin binary,
		m map<int, string>, places list<struct<x: int>>, text string`})
	k.Table.Append(tw.Row{"id": `a/"b"?`, "d": "NaN", "price": "1.50", "day": "+12000-01-01", "nanos": "2026-03-04T05:06:07.123456789Z", "at": "23:59:59.999999",
		"bin": []byte{1}, "m": map[int]string{1: "x"}, "places": []any{tw.Row{"x": 1}}, "text": "2026-03-04"}, tw.Row{"id": "c", "d": 0.5, "text": "no <date>"})
	k.Sync()

	require.NoError(t, store.Do(http.MethodPut, "/own", []byte(`{"mappings":{"properties":{"v":{"type":"ip"}}}}`), nil))
	k = sinktest.NewKeeper(t, sinktest.InStore(t, store, "own"))
	k.Table.Append(tw.Row{"id": 1, "v": "127.0.0.1"})
	k.Sync()
	k.Table.Append(tw.Row{"id": 2, "v": "no address"})
	err := k.Try()
	assert.ErrorContains(t, err, `the document "2" of index "own"`)
	assert.ErrorContains(t, err, "`feedd checkpoint reset")
	k.Table.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 2)))
	k.Reset()
	k.Sync()
}

func (s servers) triesValkeysRights(t *testing.T) {
	output(t, s.valkey.Command(t, "ACL", "SETUSER", "guest", "on", ">hunter2", "+@all", "~feedd_sinks*", "~open:*"))
	guest := strings.Replace(s.valkey.URL, "default:"+s.valkey.Password, "guest:hunter2", 1)
	for _, c := range []struct {
		url, prefix string
		want        change.Reason
	}{{guest, "open", ""}, {guest, "closed", change.Denied}, {strings.Replace(guest, "guest", "nobody", 1), "open", change.Denied}} {
		k := sinktest.NewKeeper(t, sinktest.InStore(t, kvtest.Valkey(c.url), c.prefix))
		_, err := sinks.Probe(t.Context(), k.Job(sinktest.Version(t, k.Table)))
		assert.Equal(t, c.want, change.ReasonOf(err), "%v", err)
		assert.NotContains(t, fmt.Sprint(err), "hunter2")
	}
	assert.Empty(t, bytes.TrimSpace(output(t, s.valkey.Command(t, "KEYS", "*open*"))), "a probe writes nothing")
}

func output(t *testing.T, command *exec.Cmd) []byte {
	t.Helper()
	var complaints bytes.Buffer
	command.Stderr = &complaints
	text, err := command.Output()
	require.NoError(t, err, "%s", &complaints)
	return text
}

func lines(text []byte) [][]byte { return slices.Collect(bytes.Lines(text)) }

// shop is a server whose five sinks take every table of a namespace.
type shop struct {
	servers
	*rig.Server
	t              *testing.T
	config, sqlite string
	databases      []*sql.DB
}

var sinkNames = []string{"postgres", "sqlite", "kafka", "opensearch", "valkey"}

// feedd runs a command with the server's settings.
func (s shop) feedd(args ...string) (string, error) {
	stdout, stderr, err := rig.Run(s.t, append(args, "--config", s.config)...)
	return stdout + stderr, err
}

// await waits until all copies of a table are at a snapshot, and at the end of a reset if that is asked for.
func (s shop) await(table string, snapshot int64, reset bool) {
	s.Await(s.t, func() (err error) {
		cursors := map[string]change.Cursor{}
		for i, db := range s.databases {
			var text string
			err = errors.Join(err, db.QueryRow("SELECT feed_cursor FROM feedd_sinks WHERE target_table = $1", table).Scan(&text))
			cursors[sinkNames[i]], _ = change.ParseCursor(text)
		}
		for name, store := range s.stores() {
			state, failed := store.State("shop." + table)
			cursors[name], err = kvtest.Cursor(state), errors.Join(err, failed)
		}
		for name, at := range cursors {
			if !at.Done || at.To.ID != snapshot || reset && at.Kind != change.StepReset {
				err = errors.Join(err, fmt.Errorf("%s is at a %s to %s, and not at %d", name, at.Kind, at.To, snapshot))
			}
		}
		return err
	})
}

// read has each server's own client give the rows of the copy of shop.orders.
func (s shop) read() map[string][][]byte {
	t := s.t
	documents, err := kvtest.OpenSearch(s.search.URL).Rows("shop.orders") // its own is HTTP
	require.NoError(t, err)
	keys := strings.Fields(string(output(t, s.valkey.Command(t, "--scan", "--count", "10000", "--pattern", "shop.orders:*"))))
	messages, err := kvtest.Kafka{Addr: s.kafka.Addr}.Messages("shop.orders")
	require.NoError(t, err)
	compacted := map[string][]byte{}
	for _, line := range lines(output(t, rig.KafkaCommand(t, "org.apache.kafka.tools.consumer.ConsoleConsumer", "--bootstrap-server", s.kafka.Addr, "--topic", "shop.orders",
		"--partition", "0", "--offset", "earliest", "--isolation-level", "read_committed", "--formatter-property", "print.key=true",
		"--max-messages", fmt.Sprint(len(messages)), "--timeout-ms", "60000"))) {
		key, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte("\t"))
		require.NotEqual(t, string(compacted[string(key)]), string(value), "a change of %s came twice", key)
		compacted[string(key)] = value
	}
	var values [][]byte
	for _, value := range compacted {
		if string(value) != "null" {
			values = append(values, value)
		}
	}
	const dump = "import json, sqlite3, sys\ndb = sqlite3.connect(sys.argv[1])\ndb.row_factory = sqlite3.Row\nfor row in db.execute('SELECT * FROM orders'): print(json.dumps(dict(row)))"
	return map[string][][]byte{
		"postgres":   lines(output(t, s.postgres.Command("SELECT row_to_json(orders) FROM orders"))),
		"sqlite":     lines(output(t, exec.Command(rig.Python(t), "-c", dump, s.sqlite))),
		"valkey":     lines(output(t, s.valkey.Command(t, append([]string{"MGET"}, keys...)...))),
		"opensearch": documents, "kafka": values,
	}
}

func (s servers) endExactThroughKills(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(5, 5))
	create := func(name string) *tw.Writer {
		return tw.NewIn(t, filepath.Join(dir, "warehouse", "shop", name), tw.Options{Columns: "id int key, v string, gone int"})
	}
	orders := create("orders")
	orders.Append(sinktest.Numbered(1000, "first")...)
	commit := func() int64 {
		var rows []tw.Row
		for _, id := range random.Perm(1500)[:200] {
			rows = append(rows, tw.Row{"id": id, "v": fmt.Sprint(random.Int())})
		}
		orders.Commit(tw.Upsert(rows...))
		turn := random.IntN(20)
		return orders.Commit(tw.Delete(tw.MergeOnRead, func(row tw.Row) bool { return row["id"].(int)%20 == turn }))
	}
	site := shop{servers: s, t: t, config: filepath.Join(dir, "feedd.yaml"), sqlite: filepath.Join(dir, "copy.db")}
	require.NoError(t, os.WriteFile(site.config, fmt.Appendf(nil, `catalog: %[1]s/warehouse
data_dir: %[1]s/data
poll: 20ms
tables: ['shop.*']
sinks:
  - {name: postgres, table: 'shop.*', type: sql, url: '%s', connections: 1, check_every: 1s}
  - {name: sqlite, table: 'shop.*', type: sql, url: 'sqlite:%s'}
  - {name: kafka, table: 'shop.*', type: kafka, brokers: ['%s']}
  - {name: opensearch, table: 'shop.*', type: opensearch, url: '%s'}
  - {name: valkey, table: 'shop.*', type: valkey, url: '%s'}
`, dir, s.postgres.URL, site.sqlite, s.kafka.Addr, s.search.URL, s.valkey.URL), 0o600))
	said, err := site.feedd("check")
	require.NoError(t, err, said)
	require.Equal(t, len(sinkNames), strings.Count(said, "yet to be"), said)
	site.Server = rig.Serve(t, "--config", site.config, "--no-nats", "--data-dir", filepath.Join(dir, "data"))
	site.databases = []*sql.DB{connect(t, "pgx", s.postgres.URL), connect(t, "sqlite", site.sqlite+"?_pragma=busy_timeout(10000)")}

	for kill := range 9 {
		switch before := orders.Head(); kill {
		case 2:
			site.await("orders", commit(), false)
			orders.SetHead(before)
		case 4:
			orders.AddColumn("note string")
			orders.WidenColumn("id", "long")
		case 6:
			orders.DropColumn("gone")
			orders.RenameColumn("note", "remark")
		}
		commit()
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		site.Restart(t)
	}

	// Valkey comes back with the rows of an older step.
	output(t, s.valkey.Command(t, "SAVE"))
	site.await("orders", commit(), false)
	commit()
	time.Sleep(30 * time.Millisecond)
	for _, server := range []*rig.Process{s.kafka.Process, s.search.Process, s.valkey.Process} {
		server.Kill()
	}
	commit()
	s.postgres.Restart(t)
	s.valkey.Restart(t)
	s.kafka.Restart(t)
	s.search.Restart(t)
	later := create("later")
	later.Append(sinktest.Numbered(3, "a")...)
	site.await("orders", orders.Head(), false)
	site.mendsEdits()
	for _, name := range sinkNames {
		said, err := site.feedd("checkpoint", "reset", "shop.orders", "--kind", "sink", "--name", name)
		require.NoError(t, err, said)
	}
	site.await("orders", orders.Head(), true)
	site.await("orders", commit(), false)
	site.await("later", later.Head(), false)

	want := bagOf(t, orders.Schema(), withNulls(orders.Schema(), orders.Rows()))
	for name, rows := range site.read() {
		assert.True(t, assert.ObjectsAreEqual(want, cases.BagOf(t, orders.Schema(), rows)), "%s differs from the table", name)
	}
	said, err = site.feedd("check")
	require.NoError(t, err, said)
	assert.Equal(t, 2*len(sinkNames), strings.Count(said, "is at snapshot"), said)
	site.Await(t, func() error {
		var connections int
		err := site.databases[0].QueryRow("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'feedd'").Scan(&connections)
		if err == nil && connections != 1 {
			err = fmt.Errorf("the tables of a pattern have %d connections, and should share one", connections)
		}
		return err
	})
	assert.NotContains(t, site.Log(), "secret-4711")
}

func withNulls(schema *change.Schema, rows []tw.Row) (whole []tw.Row) {
	for i, row := range rows {
		whole = append(whole, tw.Row{})
		for _, field := range schema.Fields {
			whole[i][field.Name] = row[field.Name]
		}
	}
	return whole
}

// mendsEdits adds a row to each copy. A schedule finds one, and commands find and mend all.
func (s shop) mendsEdits() {
	t := s.t
	for _, db := range s.databases {
		_, err := db.Exec("INSERT INTO orders (id) VALUES (-7)")
		require.NoError(t, err)
	}
	for _, store := range s.stores() {
		require.NoError(t, store.Set("shop.orders", -7, []byte(`{"id":-7}`)))
	}
	s.Await(t, func() error { return s.differs("sink postgres") })
	for _, name := range sinkNames {
		said, err := s.feedd("sink", "check", name)
		require.ErrorContains(t, err, "exit status 1", said)
		require.Regexp(t, `"difference":"extra","key":"[^,]*-7`, said)
		said, err = s.feedd("sink", "repair", name, "--table", "shop.orders")
		require.NoError(t, err, said)
	}
}

func (s shop) differs(reader string) error {
	response, err := http.Get("http://" + s.HTTP + "/v1/tables/shop.orders")
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	var table struct {
		Readers []struct {
			Name, State string
			Differing   int `json:"differing_rows"`
		}
	}
	err = json.NewDecoder(response.Body).Decode(&table)
	for _, listed := range table.Readers {
		if listed.Name == reader && listed.Differing == 1 && listed.State == "at_risk" {
			return nil
		}
	}
	return errors.Join(err, fmt.Errorf("the status shows no difference: %+v", table))
}
