//go:build servers

package page

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/cmd/feedd/demo"
	"github.com/feedd/feedd/integration/rig"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestTheStatusPage(t *testing.T) {
	b := startBrowser(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *browser)
	}{
		{"overview lists a thousand tables as text and keeps its filter", testOverview},
		{"address holds the chosen commit", testAddress},
		{"tail shows each step in its own columns", testTail},
		{"restart of the demo does not end a tail", testRestart},
		{"frozen server is warned of", testFrozen},
		{"tabs with tails do not block each other", testTabs},
		{"backfill is called one", testBackfill},
		{"values show every difference and every row", testValues},
		{"filter is shown", testFilter},
		{"restored file clears its errors", testRestored},
		{"brake answers each action", testBrake},
		{"tokens can be corrected and changed", testTokens},
		{"steady scroll, focus and clicks", testSteady},
		{"phone has rows and remedies in view", testPhone},
		{"readers, the chart and who holds the stream", testReaders},
		{"TLS", testTLS},
		{"prefix of a proxy", testPrefix},
		{"replicas behind a load balancer", testReplicas},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, b) })
	}
}

// oneTable are the settings that serve a folder as db.t.
const oneTable = "poll: 50ms\ntables: [{name: db.t, table: %q}]\n"

// newTable returns a table with one commit of the rows, or else of one row.
func newTable(t *testing.T, rows ...tw.Row) *tw.Writer {
	w := tw.New(t, tw.Options{Columns: "id long key, note string"})
	if len(rows) == 0 {
		rows = []tw.Row{{"id": 0, "note": "old"}}
	}
	w.Append(rows...)
	return w
}

func numbered(from, to int) (rows []tw.Row) {
	for id := from; id < to; id++ {
		rows = append(rows, tw.Row{"id": id, "note": "plain"})
	}
	return rows
}

func commitTo(w *tw.Writer) func() { return func() { w.Append(tw.Row{"id": 1, "note": "new"}) } }

// flights returns the folder of the demo's table, some commits after its rollback.
func flights(t *testing.T) string {
	table, err := demo.Create(filepath.Join(t.TempDir(), "flights"), 7)
	require.NoError(t, err)
	for range table.StoryLength() + 3 {
		_, err := table.Commit(t.Context())
		require.NoError(t, err)
	}
	return table.Dir()
}

func testOverview(t *testing.T, b *browser) {
	const markup = `<img src=x onerror="window.hit=1">`
	w := tw.New(t, tw.Options{Columns: "id long key, note string"})
	w.RenameColumn("note", "<b>note</b>")
	w.Append(tw.Row{"id": int64(1<<62 + 1), "<b>note</b>": markup})
	var many strings.Builder
	for i := range 998 {
		fmt.Fprintf(&many, "- many.t%03d=%s\n", i, w.Dir())
	}
	server := serve(t, "poll: 1h\npublish: false\ntables:\n- {name: %q, table: %q}\n- {name: db.lost, table: %q}\n%s",
		markup+"/#?", w.Dir(), t.TempDir()+"/<script>", many.String())
	b.check(t, "overview", pageOf(server), nil)
}

func testAddress(t *testing.T, b *browser) {
	b.check(t, "address", pageOf(serve(t, "publish: false\ntables: [{name: db.flights, table: %q}]", flights(t))), nil)
}

func testTail(t *testing.T, b *browser) {
	w := newTable(t)
	var second int64
	b.check(t, "tail", pageOf(serve(t, oneTable, w.Dir())), cues{
		"rename": func() {
			w.Append(tw.Row{"id": 1, "note": "first"})
			w.RenameColumn("note", "remark")
			second = w.Append(tw.Row{"id": 2, "remark": "second"})
			w.Append(tw.Row{"id": 3, "remark": "third"})
		},
		"rollback": func() { w.SetHead(second) },
		"reset": func() {
			w.Replace(tw.Options{Columns: "id long key, remark int"}, tw.Append(tw.Row{"id": 4, "remark": 4}))
		},
	})
}

func testRestart(t *testing.T, b *browser) {
	addr := rig.FreeAddr(t)
	start := func() *rig.Process {
		command := exec.Command(rig.Binary(t), "demo", "--interval", "300ms", "--dir", filepath.Join(t.TempDir(), "demo"),
			"--http-addr", addr, "--grpc-addr", rig.FreeAddr(t), "--nats-addr", rig.FreeAddr(t))
		process := rig.Start(t, command)
		process.AwaitPort(t, addr)
		return process
	}
	first := start()
	b.check(t, "restart", "http://"+addr+"/", cues{"restart": func() { first.Kill(); start() }})
}

func testFrozen(t *testing.T, b *browser) {
	server := serve(t, oneTable, newTable(t).Dir())
	b.check(t, "frozen", pageOf(server), cues{"freeze": server.Pause, "thaw": server.Resume})
}

func testTabs(t *testing.T, b *browser) {
	w := tw.New(t, tw.Options{Columns: "id long key, note string"})
	b.check(t, "tabs", pageOf(serve(t, oneTable, w.Dir())), cues{"commit": commitTo(w)})
}

func testBackfill(t *testing.T, b *browser) {
	w := newTable(t, numbered(0, 13)...)
	w.Commit(tw.Update(tw.CopyOnWrite, tw.Where("id", 1, 2), tw.Row{"note": "changed"}))
	w.Append(numbered(13, 14)...)
	w.KeepLast(2)
	b.check(t, "backfill", pageOf(serve(t, oneTable, w.Dir())), nil)
}

func testValues(t *testing.T, b *browser) {
	long := func(middle string) string { return strings.Repeat("x", 500) + middle + strings.Repeat("y", 500) }
	before := []string{"a b", "end", "a\tb", "a b", "caf\u00e9", "😀", long("OLD")}
	after := []string{"a  b", "end ", "a b", "a\u00a0b", "cafe\u0301", "😁", long("NEW")}
	rows := numbered(0, 450)
	for id, note := range before {
		rows[id]["note"] = note
	}
	w := newTable(t, rows...)
	w.Commit(tw.UpdateFunc(tw.CopyOnWrite, func(row tw.Row) bool { return slices.Contains(before, row["note"].(string)) },
		func(row tw.Row) { row["note"] = after[row["id"].(int)] }))
	b.check(t, "values", pageOf(serve(t, oneTable, w.Dir())), nil)
}

func testFilter(t *testing.T, b *browser) {
	w := newTable(t)
	commitTo(w)()
	b.check(t, "filtered", pageOf(serve(t, oneTable+`filter: "note = '<b>kept</b>'"`, w.Dir())), nil)
}

func testRestored(t *testing.T, b *browser) {
	w := newTable(t)
	w.Append(tw.Row{"id": 1, "note": "back"})
	file := w.LocalPath(w.Files(tw.Data)[1].Path)
	require.NoError(t, os.Rename(file, file+".away"))
	b.check(t, "restored", pageOf(serve(t, oneTable+"publish: false", w.Dir())), cues{
		"restore": func() { require.NoError(t, os.Rename(file+".away", file)) },
	})
}

func testBrake(t *testing.T, b *browser) {
	w := newTable(t, numbered(0, 3)...)
	server := serve(t, oneTable+"max_step_rows: 2", w.Dir())
	b.check(t, "brake", pageOf(server), cues{
		"mistake": func() { w.Append(numbered(3, 6)...) },
		"repair":  func() { w.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 3, 4, 5))) },
		"freeze":  server.Pause, "thaw": server.Resume,
	})
}

func testTokens(t *testing.T, b *browser) {
	b.check(t, "tokens", pageOf(serve(t, oneTable+`tokens:
- {name: reader, token: reader-0123456789, tables: ["*"]}
- {name: admin, token: admin-0123456789, tables: ["*"], access: admin}`, newTable(t).Dir())), nil)
}

// longTable returns a table of 30 commits, which is more than the timeline shows at first.
func longTable(t *testing.T) *tw.Writer {
	w := newTable(t)
	w.Transaction(func() {
		for id := 1; id < 30; id++ {
			w.Append(numbered(id, id+1)...)
		}
	})
	return w
}

func testSteady(t *testing.T, b *browser) {
	w := longTable(t)
	b.check(t, "steady", pageOf(serve(t, oneTable+"publish: false", w.Dir())), cues{
		"commit": func() { w.Append(numbered(len(w.Rows()), len(w.Rows())+60)...) },
	})
}

func testPhone(t *testing.T, b *browser) {
	server := serve(t, "tables: [{name: db.flights, table: %q}, {name: db.lost, table: %q}, {name: db.long, table: %q}]",
		flights(t), t.TempDir()+"/missing", longTable(t).Dir())
	b.check(t, "phone", pageOf(server), nil)
}

func testReaders(t *testing.T, b *browser) {
	w := newTable(t)
	server := serve(t, oneTable+`stream: {max_messages: 100}
sinks:
- {name: archive, table: db.t, type: files, path: %q}
- {name: copy, table: db.t, type: sql, url: "sqlite:%s/copy.db", check_every: 1s}`, w.Dir(), t.TempDir(), t.TempDir())
	_, log, err := rig.Run(t, "subscriptions", "create", "db.t", "billing", "--server", server.GRPC)
	require.NoError(t, err, log)
	conn, err := nats.Connect(server.NATS)
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	var stream string
	rig.Eventually(t, func() (err error) {
		stream, err = js.StreamNameBySubject(t.Context(), "feedd.db.t.insert")
		return err
	})
	for name, acks := range map[string]jetstream.AckPolicy{"stalled": jetstream.AckExplicitPolicy, "careless": jetstream.AckNonePolicy} {
		_, err := js.CreateConsumer(t.Context(), stream, jetstream.ConsumerConfig{Durable: name, AckPolicy: acks})
		require.NoError(t, err)
	}
	b.check(t, "readers", pageOf(server), cues{"fill": func() { w.Append(numbered(1, 300)...) }})
}
