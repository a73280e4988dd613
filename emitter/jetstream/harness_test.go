package jetstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding/jsonl"
	"github.com/feedd/feedd/internal/wire/subject"
	"github.com/feedd/feedd/server/embedded/natsserver"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/testkit/tablewriter"
)

const tableName = "db.flights"

type row = tablewriter.Row

// folder is a source that sees a table's new versions when it is refreshed.
type folder struct {
	dir     string
	mu      sync.Mutex
	version *table.Table
	changed chan struct{}
}

func (f *folder) Current(context.Context) (*table.Table, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.version, nil
}

func (f *folder) Refresh(ctx context.Context) (*table.Table, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	version, err := table.Open(ctx, f.dir, table.Options{})
	if err == nil && (f.version == nil || version.MetadataLocation() != f.version.MetadataLocation() || version.UUID() != f.version.UUID()) {
		close(f.changed)
		f.version, f.changed = version, make(chan struct{})
	}
	return f.version, err
}

func (f *folder) Next(ctx context.Context, after *table.Table) (*table.Table, error) {
	f.mu.Lock()
	version, changed := f.version, f.changed
	f.mu.Unlock()
	if version != after {
		return version, nil
	}
	select {
	case <-changed:
		return f.Current(ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// world is a table, a NATS server and a checkpoint store, with the job that joins them.
type world struct {
	Job
	t         testing.TB
	table     *tablewriter.Writer
	source    *folder
	natsDir   string
	configure func(*server.Options)
	server    *natsserver.Server
	Conn      *nats.Conn
}

func newWorld(t testing.TB, configure func(*server.Options)) *world {
	return worldOf(t, tablewriter.New(t, tablewriter.Options{Columns: "id long key, origin string, note string, stops list<struct<at: string, late: boolean>>"}), configure)
}

func worldOf(t testing.TB, writer *tablewriter.Writer, configure func(*server.Options)) *world {
	engine, err := differ.New(differ.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	store, err := file.Open(t.TempDir())
	require.NoError(t, err)
	w := &world{t: t, table: writer, source: &folder{dir: writer.Dir(), changed: make(chan struct{})}, natsDir: t.TempDir(), configure: configure}
	w.Job = Job{Job: delivery.Job{Feed: feed.New(tableName, w.source, engine, feed.Options{}), Options: feed.Options{From: feed.Earliest()}, Store: store}}
	w.refresh()
	w.startNATS()
	t.Cleanup(func() {
		w.stopNATS()
		require.NoError(t, errors.Join(store.Close(), engine.Close()))
	})
	return w
}

// smallServer takes messages and batches so small that a few rows meet every limit.
func smallServer(options *server.Options) {
	options.MaxPayload, options.JetStreamLimits.MaxBatchSize = 4096, 3
}

func (w *world) startNATS() {
	var err error
	w.server, err = natsserver.Start(natsserver.Options{Addr: ":0", Dir: w.natsDir, Configure: func(options *server.Options) {
		if options.SyncAlways = false; w.configure != nil {
			w.configure(options)
		}
	}})
	require.NoError(w.t, err)
	w.Conn, err = w.server.Connect()
	require.NoError(w.t, err)
	w.JS = jetStream(w.t, w.Conn)
}

func jetStream(t testing.TB, conn *nats.Conn) natsjs.JetStream {
	js, err := Connection{}.JetStream(conn)
	require.NoError(t, err)
	return js
}

func (w *world) stopNATS() {
	w.Conn.Close()
	w.server.Close()
}

// flights returns rows with IDs in [from, to). Every seventh has a note that needs fragments on a small server.
func flights(from, to int) (rows []row) {
	for id := from; id < to; id++ {
		flight := row{"id": id, "origin": []any{"LHR", "LHR", "LHR", "FRA", nil}[id%5], "note": nil, "stops": nil}
		if id%7 == 3 {
			flight["note"] = strings.Repeat(fmt.Sprint(id, "é"), 1700)
		}
		if id%2 == 0 {
			flight["stops"] = []any{row{"at": "AMS", "late": id%4 == 0}, nil}
		}
		rows = append(rows, flight)
	}
	return rows
}

func (w *world) try() error {
	w.refresh()
	return Publish(w.t.Context(), w.Job)
}

func (w *world) publish() {
	w.t.Helper()
	require.NoError(w.t, w.try())
}

func (w *world) refuses(reason change.Reason, words ...string) {
	w.t.Helper()
	err := w.try()
	require.Equal(w.t, reason, change.ReasonOf(err), err)
	for _, word := range words {
		require.ErrorContains(w.t, err, word)
	}
}

// fuse is a connection that breaks some bytes after a batch is stored. With no bytes, it loses the acknowledgement.
type fuse struct {
	net.Conn
	left  int
	armed atomic.Bool
	deaf  bool
}

func (f *fuse) Dial(network, address string) (_ net.Conn, err error) {
	f.Conn, err = net.Dial(network, address)
	return f, err
}

func (f *fuse) Read(p []byte) (int, error) {
	n, err := f.Conn.Read(p)
	if bytes.Contains(p[:n], []byte(`"batch":"`)) && !f.armed.Swap(true) && f.deaf {
		return 0, errors.Join(net.ErrClosed, f.Close())
	}
	return n, err
}

func (f *fuse) Write(p []byte) (int, error) {
	if !f.armed.Load() {
		return f.Conn.Write(p)
	}
	n, err := f.Conn.Write(p[:min(len(p), f.left)])
	if f.left -= n; f.left == 0 {
		return n, errors.Join(net.ErrClosed, f.Close())
	}
	return n, err
}

// deadStore takes no writes once its publisher has died, not even the one made on the way out.
type deadStore struct {
	checkpoint.Store
	conn *nats.Conn
}

func (d deadStore) Put(ctx context.Context, record checkpoint.Record) (uint64, error) {
	if d.conn.IsClosed() {
		return 0, errDisconnected
	}
	return d.Store.Put(ctx, record)
}

// crashAfter runs a publisher that dies when its fuse breaks, and reports whether it finished first.
func (w *world) crashAfter(sent int) (finished bool) {
	w.t.Helper()
	conn, err := nats.Connect(w.server.URL(), nats.SetCustomDialer(&fuse{left: sent, deaf: sent == 0}), nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	require.NoError(w.t, err)
	defer conn.Close()
	job := w.Job
	job.JS, job.Store = jetStream(w.t, conn), deadStore{w.Store, conn}
	if err = Publish(w.t.Context(), job); err != nil {
		require.ErrorIs(w.t, err, nats.ErrConnectionClosed)
	}
	return err == nil
}

// stopInsideStep leaves the stream with part of a step of 1,000 messages or more.
func (w *world) stopInsideStep() {
	ctx, cancel := context.WithCancel(w.t.Context())
	defer cancel()
	job := w.Job
	job.Report = func(status Status) {
		if status.Messages > 0 && !status.Cursor.Done {
			cancel()
		}
	}
	require.ErrorIs(w.t, Publish(ctx, job), context.Canceled)
}

func (w *world) stream() natsjs.Stream {
	w.t.Helper()
	name, err := subject.FindStream(w.t.Context(), w.JS, w.Config.prefix(), tableName)
	require.NoError(w.t, err)
	stream, err := w.JS.Stream(w.t.Context(), name)
	require.NoError(w.t, err)
	return stream
}

// more adds the messages that follow those already read. It keeps what does not depend on prefix or attempt.
func (w *world) more(read []nats.Msg) []nats.Msg {
	w.t.Helper()
	stream := w.stream()
	for sequence := uint64(len(read)) + 1; sequence <= stream.CachedInfo().State.LastSeq; sequence++ {
		raw, err := stream.GetMsg(w.t.Context(), sequence)
		require.NoError(w.t, err)
		for name := range raw.Header {
			if strings.HasPrefix(name, "Nats-") {
				delete(raw.Header, name)
			}
		}
		read = append(read, nats.Msg{Subject: strings.TrimPrefix(raw.Subject, subject.Table(w.Config.prefix(), tableName)+"."), Header: raw.Header, Data: raw.Data})
	}
	return read
}

func (w *world) messages() []nats.Msg { return w.more(nil) }

// undisturbed returns the messages of a publisher that meets no fault.
func (w *world) undisturbed() []nats.Msg {
	w.t.Helper()
	calm := *w
	calm.Config.Prefix = "calm"
	calm.publish()
	return calm.messages()
}

func (w *world) loseCheckpoint() { require.NoError(w.t, w.Store.Delete(w.t.Context(), w.Key(), 0)) }

// requireExact applies a JSON stream as a consumer would, and compares the result with the table.
func (w *world) requireExact() {
	w.t.Helper()
	held := map[string]int{}
	count := func(image []byte, by int) {
		var value any
		if image != nil && json.Unmarshal(image, &value) == nil {
			text, _ := json.Marshal(value)
			if held[string(text)] += by; held[string(text)] == 0 {
				delete(held, string(text))
			}
		}
	}
	var joiner subject.Joiner
	for i, msg := range w.messages() {
		_, err := subject.ReadLabel(msg.Header, uint64(i+1))
		require.NoError(w.t, err)
		payload, _, err := joiner.Add(uint64(i+1), msg.Header, msg.Data)
		require.NoError(w.t, err)
		for text := range strings.Lines(string(payload)) {
			line, err := jsonl.Parse([]byte(text))
			require.NoError(w.t, err)
			require.Equal(w.t, line.Op.String(), strings.Split(msg.Subject, ".")[0])
			if line.Op == change.OpTruncate {
				clear(held)
			}
			count(line.Before, -1)
			count(line.After, 1)
		}
	}
	for _, want := range w.table.Rows() {
		text, err := json.Marshal(want)
		require.NoError(w.t, err)
		count(text, -1)
	}
	require.Empty(w.t, held)
}

func subjectsOf(messages []nats.Msg) string {
	var subjects []string
	for _, msg := range messages {
		subjects = append(subjects, msg.Subject)
	}
	return strings.Join(subjects, " ")
}

// plain returns rows with IDs in [from, to) and nothing else.
func plain(from, to int) (rows []row) {
	for id := from; id < to; id++ {
		rows = append(rows, row{"id": id})
	}
	return rows
}
