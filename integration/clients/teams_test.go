//go:build servers

package clients

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func numbered(count int, row func(id int) tw.Row) (rows []tw.Row) {
	for id := range count {
		rows = append(rows, row(id))
	}
	return rows
}

func awaitLog(t *testing.T, process *rig.Process, text string) {
	process.Await(t, func() error {
		if !strings.Contains(process.Log(), text) {
			return fmt.Errorf("it has not printed %s", text)
		}
		return nil
	})
}

func TestAJoinOverNATSStartsLateAndStaysExact(t *testing.T) {
	customers, orders := tw.New(t, tw.Options{Columns: "id long key, country string"}), tw.New(t, tw.Options{Columns: "id long key, customer long, amount long"})
	customers.Append(tw.Row{"id": 0, "country": "de"}, tw.Row{"id": 1, "country": "fr"})
	sound := orders.Append(numbered(500, func(id int) tw.Row { return tw.Row{"id": id, "customer": id % 2, "amount": 1} })...)
	server := rig.Serve(t, "--poll", "20ms", "shop.customers="+customers.Dir(), "shop.orders="+orders.Dir())
	const purge = `
import asyncio, nats, sys
async def purge():
    js = (await nats.connect(sys.argv[1])).jetstream()
    name = await js.find_stream_name_by_subject("feedd.shop.orders.commit")
    await js.get_last_msg(name, "feedd.shop.orders.commit")
    await js.purge_stream(name, seq=100)
asyncio.run(purge())`
	server.Await(t, func() error { return python(t, "-c", purge, server.NATS).Run() })

	database := filepath.Join(t.TempDir(), "join.sqlite")
	start := func() *rig.Process {
		return rig.Start(t, python(t, "examples/python/join.py", "--nats", server.NATS, "--database", database))
	}
	join := start()
	awaitLog(t, join, `{"de": 250, "fr": 250}`)
	require.Contains(t, join.Log(), "a stream of its own")
	orders.Commit(tw.Update(tw.CopyOnWrite, tw.Where("customer", 1), tw.Row{"amount": 3}))
	awaitLog(t, join, `{"de": 250, "fr": 750}`)

	join.Kill()
	customers.Commit(tw.Update(tw.CopyOnWrite, tw.Where("id", 0), tw.Row{"country": "at"}))
	orders.Append(tw.Row{"id": 1000, "customer": 0, "amount": 7})
	join = start()
	awaitLog(t, join, `{"at": 257, "fr": 750}`)
	orders.SetHead(sound)
	awaitLog(t, join, `"kind": "rollback", "totals": {"at": 250, "fr": 250}`)
	require.NotContains(t, join.Log(), "backfill")
}

func TestFourWorkersCopyATableThoughOneIsKilled(t *testing.T) {
	writer := tw.New(t, tw.Options{Columns: "id long key, n long"})
	writer.Append(numbered(400, func(id int) tw.Row { return tw.Row{"id": id, "n": 0} })...)
	server, database := rig.Serve(t, "--no-nats", "--poll", "20ms", "db.t="+writer.Dir()), filepath.Join(t.TempDir(), "copy.sqlite")
	var workers []*rig.Process
	for range 4 {
		workers = append(workers, rig.Start(t, python(t, "examples/python/workers.py", "--server", server.GRPC, "--table", "db.t", "--key", "id", "--database", database)))
	}
	n := 0
	commit := func() {
		n++
		writer.Commit(tw.Update(tw.CopyOnWrite, func(tw.Row) bool { return true }, tw.Row{"n": n}))
	}
	server.Await(t, func() error {
		commit()
		if slices.ContainsFunc(workers, func(w *rig.Process) bool { return !strings.Contains(w.Log(), `"shard"`) }) {
			return fmt.Errorf("a worker has had no step")
		}
		return nil
	})
	workers[0].Pause()
	commit()
	writer.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 1, 2, 3)))
	workers[0].Kill()
	commit()

	const query = `import sqlite3, sys; print(*sqlite3.connect(sys.argv[1], timeout=60).execute("SELECT count(*), min(json_extract(row, '$.n')) FROM copy"))`
	workers[1].Await(t, func() error {
		if got, err := python(t, "-c", query, database).CombinedOutput(); string(got) != fmt.Sprintf("(397, %d)\n", n) {
			return fmt.Errorf("the copy has %s: %w", got, err)
		}
		return nil
	})
}

func TestTheAuditPassesOneBranchAndFailsAnother(t *testing.T) {
	writer := tw.New(t, tw.Options{Columns: "id long key, amount long, loaded_at long"})
	base := writer.Append(numbered(3, func(id int) tw.Row { return tw.Row{"id": id, "amount": 1} })...)
	writer.Branch("good", base)
	writer.CommitOn("good", tw.Update(tw.CopyOnWrite, tw.Where("id", 0), tw.Row{"loaded_at": 1}))
	writer.CommitOn("good", tw.Append(tw.Row{"id": 7}))
	writer.Stage(tw.Update(tw.CopyOnWrite, tw.Where("id", 0), tw.Row{"amount": 0}), tw.Summary("wap.id", "bad"))
	writer.Append(tw.Row{"id": 8})
	for candidate, status := range map[string]int{"good": 0, "bad": 1, "missing": 2} {
		check := exec.Command(filepath.Join(rig.Root(), "examples", "audit", "check.sh"), writer.Dir(), candidate, "loaded_at")
		check.Env = append(os.Environ(), "FEEDD="+rig.Binary(t))
		output, _ := check.CombinedOutput()
		require.Equal(t, status, check.ProcessState.ExitCode(), "%s", output)
	}
}

func TestSubscribeToAPatternInShards(t *testing.T) {
	a, b := tw.New(t, tw.Options{Columns: "id long key"}), tw.New(t, tw.Options{Columns: "id long key"})
	a.Append(numbered(20, func(id int) tw.Row { return tw.Row{"id": id} })...)
	b.Append(tw.Row{"id": 1})
	server := rig.Serve(t, "--no-nats", "db.a="+a.Dir(), "db.b="+b.Dir(), "other.a="+a.Dir())
	for _, more := range [][]string{nil, {"--name", "s", "--shards", "3"}} {
		args, inserts := append([]string{"subscribe", "db.*", "--server", server.GRPC, "--to", "current"}, more...), map[string]int{}
		for line := range strings.Lines(feedd(t, args...)) {
			var event struct{ Op, Table string }
			if require.NoError(t, json.Unmarshal([]byte(line), &event)); event.Op == "insert" {
				inserts[event.Table]++
			}
		}
		require.True(t, maps.Equal(map[string]int{"db.a": 20, "db.b": 1}, inserts), "%v", inserts)
		if more != nil {
			require.Empty(t, feedd(t, args...))
		}
	}
}
