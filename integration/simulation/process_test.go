package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/server"
	"github.com/feedd/feedd/server/config"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// view is the settings that a cursor is bound to.
type view struct {
	// below keeps the rows with a lower ID, and withhold is a field's ID. Either may be 0 for none.
	below, withhold int
}

func (v view) keeps(row tw.Row) bool { return v.below == 0 || row["id"].(int) < v.below }

func (v view) filter() string {
	if v.below == 0 {
		return ""
	}
	return fmt.Sprint("id < ", v.below)
}

func (w *world) withheld(v view) []string {
	if v.withhold == 0 {
		return []string{"secret"}
	}
	return []string{"secret", fmt.Sprintf("%d@%s", v.withhold, w.catalog.uuid())}
}

// settings are the others that moves change.
type settings struct {
	// routing has placeholders for its columns, and stream the names that they had when it was set.
	routing, stream string
	maxStepRows     int
	// window is the most messages in the stream.
	window  int
	protect bool
	// protectedFrom is the index, in the world's touched, of the first snapshot since protect was turned on.
	protectedFrom int
}

// process is one run of the server. Its context ends when it crashes or has stopped.
type process struct {
	*server.Server
	ctx   context.Context
	crash context.CancelFunc
	fault *fault
	http  *http.Client
	// nats is where it reaches the NATS server, and relays is all that serves that.
	nats   net.Listener
	relays sync.WaitGroup
	// sendLate has NATS get a request in a while.
	sendLate func(subject string, body []byte)
	grpc     string
	closed   bool
}

func (p *process) runs() bool { return p != nil && p.ctx.Err() == nil && p.Server != nil }

func (w *world) dataDir() string { return filepath.Join(w.dir, "feedd-data") }

func (w *world) config(p *process) config.Config {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	line("catalog: %s\ntables: [{table: %s, stream: {prefix: feedd}}]\ndata_dir: %s\npoll: 1m\nthreads: 1", w.catalog.uri(), w.table, w.dataDir())
	line("grpc: {addr: %q}\nhttp: {addr: '127.0.0.1:0'}\nnats: {url: 'nats://%s', start: {enabled: true}}", p.grpc, p.nats.Addr())
	line("max_step_rows: %d\nprotect: %t\nstream: {prefix: %s, max_messages: %d, %s}", w.settings.maxStepRows, w.settings.protect, w.prefix(), w.settings.window, w.settings.stream)
	if w.resets {
		line("on_lost_history: reset")
	}
	v := w.views[len(w.views)-1]
	line("filter: %q\nwithhold: ['%s']", v.filter(), strings.Join(w.withheld(v), "', '"))
	var sinks []string
	publishes := false
	for _, r := range w.readers {
		if name, isSink := strings.CutPrefix(r.name, "sink "); isSink {
			sinks = append(sinks, fmt.Sprintf("{name: %s, table: %s, %s}", name, w.table, r.settings()))
		}
		publishes = publishes || r.name == "nats"
	}
	line("publish: %t\nsinks: [%s]", publishes, strings.Join(sinks, ", "))
	path := filepath.Join(w.dir, "feedd.yaml")
	w.must(os.WriteFile(path, []byte(text.String()), 0o600))
	settings, err := config.Load(path, nil)
	w.must(err)
	return settings
}

// Write takes a line of the server's log.
func (w *world) Write(line []byte) (int, error) {
	if w.inspect("the log", line); *showLogs {
		w.note("    %s", strings.TrimSpace(string(line)))
	}
	return len(line), nil
}

// start starts the server unless it runs. It may crash while it starts.
func (w *world) start() {
	w.reap()
	last := w.process.Load()
	if last.runs() {
		return
	}
	w.note("the server starts")
	p := &process{fault: &w.fault, sendLate: w.sendLate, http: &http.Client{Transport: &http.Transport{}}, grpc: "127.0.0.1:0"}
	if last != nil {
		p.grpc = last.grpc // a server knows its own leases by its address
	}
	p.ctx, p.crash = context.WithCancel(context.Background())
	w.must(p.relayTo(w.nats))
	w.fault.strikes(p)
	logger := slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelDebug}))
	faulty := server.WrapStore(func(store checkpoint.Store) checkpoint.Store { return faultyStore{store, p} })
	var err error
	if p.Server, err = server.Start(p.ctx, w.config(p), logger, faulty); change.ReasonOf(err) == change.Conflict {
		p.grpc = "127.0.0.1:0" // another world has taken the port
		p.Server, err = server.Start(p.ctx, w.config(p), logger, faulty)
	}
	if err == nil {
		p.grpc = p.Addresses().GRPC
	}
	if w.process.Store(p); err != nil && p.ctx.Err() == nil {
		w.fail("the server", "it does not start: %v", err)
	}
}

func (w *world) sendLate(subject string, body []byte) {
	w.count("late edits")
	w.late.Go(func() {
		time.Sleep(rand.N(400 * time.Millisecond))
		w.note("NATS gets %s late", subject)
		_, _ = w.js.Conn().Request(subject, body, w.patience)
	})
}

// reap clears away a server that has crashed. Whatever it tries to save by then is refused.
func (w *world) reap() {
	if !w.process.Load().runs() {
		w.stop()
	}
}

func (w *world) stop() {
	p := w.process.Load()
	if p == nil || p.closed {
		return
	}
	if p.closed = true; p.runs() {
		w.note("the server stops")
	}
	p.http.CloseIdleConnections()
	if p.Server != nil {
		p.Close()
	}
	p.crash()
	p.relays.Wait()
}

// apply has the server take on new settings, by a reload or at its next start.
func (w *world) apply() {
	if p := w.process.Load(); !p.runs() || w.random.IntN(3) == 0 {
		w.stop()
	} else if err := p.Reload(p.ctx, w.config(p)); err != nil && p.runs() {
		w.fail("the server", "it does not reload: %v", err)
	}
}

// dial makes a client that follows the server from process to process.
func (w *world) dial() {
	connect := func(ctx context.Context, _ string) (net.Conn, error) {
		for {
			if p := w.process.Load(); p.runs() {
				return new(net.Dialer).DialContext(ctx, "tcp", p.grpc)
			}
			select {
			case <-time.After(20 * time.Millisecond):
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	}
	var err error
	w.client, err = client.Dial("127.0.0.1:1", client.Options{WaitForServer: true, DialOptions: []grpc.DialOption{
		grpc.WithContextDialer(connect), grpc.WithReadBufferSize(4 << 10), grpc.WithWriteBufferSize(4 << 10),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 10 * time.Millisecond, MaxDelay: 10 * time.Millisecond}, MinConnectTimeout: time.Minute}),
	}})
	w.must(err)
}
