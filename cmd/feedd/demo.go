package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/cmd/feedd/demo"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/internal/text/units"
	"github.com/feedd/feedd/internal/wire/subject"
	"github.com/feedd/feedd/server"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/embedded/natsserver"
)

const (
	demoTable = "demo.flights"
	demoPoll  = 50 * time.Millisecond
	// demoPublishWait is how long the rollback waits for a publisher that may be paused.
	demoPublishWait = 20 * time.Second
)

type demoCommand struct {
	settings
	output
	folder   string
	commits  uint
	seed     uint64
	interval units.Duration
}

func newDemoCommand() *cobra.Command {
	c := demoCommand{interval: units.Duration(time.Second)}
	command := &cobra.Command{
		Use:   "demo",
		Short: "Write a sample table, serve it, and show its changes",
		Long: `Write a real Iceberg table of flights, keep committing to it, serve it as ` + demoTable + `,
and show what a gRPC subscriber receives. A usual port that is taken gives way to a free one.`,
		Args: needs(0, 0),
		RunE: c.run,
	}
	flags := command.Flags()
	flags.UintVar(&c.commits, "commits", 0, "stop after `N` commits (default never)")
	flags.Var(&c.interval, "interval", "the `TIME` between two commits")
	flags.StringVar(&c.folder, "dir", "", "keep the table and the server's data in this new `DIR` (default a temporary one, removed at the end)")
	flags.Uint64Var(&c.seed, "seed", 0, "the `NUMBER` that decides the flights (default random)")
	c.output.bind(flags)
	c.settings.bind(flags, listenSettings)
	return command
}

func (c *demoCommand) run(command *cobra.Command, _ []string) (err error) {
	ctx, notes := command.Context(), command.ErrOrStderr()
	// The variables of a real server must not lead the demo to its NATS or its checkpoints.
	settings, err := config.Load(c.file, c.given())
	if err = cmp.Or(err, settings.CheckNATS()); err != nil {
		return err
	}
	if c.folder == "" {
		if c.folder, err = os.MkdirTemp("", "feedd-demo-"); err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(c.folder) }()
	}
	flights, err := demo.Create(filepath.Join(c.folder, "demo", "flights"), c.seed)
	if err != nil {
		return err
	}
	writer, err := c.openOutput(command.OutOrStdout(), nil)
	if err != nil {
		return err
	}
	running, err := server.Start(ctx, c.serving(settings, flights), newLogger(config.Log{Level: slog.LevelWarn}, notes))
	if err != nil {
		return err
	}
	defer running.Close()
	subscriber, err := client.Dial(running.Addresses().GRPC, client.Options{})
	if err != nil {
		return err
	}
	defer func() { _ = subscriber.Close() }()
	printDemoHints(notes, running.Addresses(), flights.Dir())
	events := subscriber.Subscribe(client.Request{Table: demoTable, From: "earliest"}).Events(ctx)
	writer.live, writer.endless = true, true
	return writer.writeEvents(ctx, c.commitBetween(ctx, events, flights, running, notes))
}

func (c *demoCommand) serving(settings config.Config, flights *demo.Table) config.Config {
	settings.Tables = append(settings.Tables, config.Table{Name: demoTable, Table: flights.Dir(), Settings: config.Settings{Poll: units.Duration(demoPoll), From: "earliest"}})
	settings.DataDir = filepath.Join(c.folder, "data")
	settings.GRPC.Addr = cmp.Or(settings.GRPC.Addr, freeOrAny(config.DefaultGRPCAddr))
	settings.HTTP.Addr = cmp.Or(settings.HTTP.Addr, freeOrAny(config.DefaultHTTPAddr))
	settings.NATS.Addr = cmp.Or(settings.NATS.Addr, freeOrAny(natsserver.DefaultAddr))
	return settings
}

func freeOrAny(addr string) string {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return "127.0.0.1:0"
	}
	_ = listener.Close()
	return addr
}

// commitBetween commits once, and again each time that the subscriber has had a whole step, so a rollback never hides what it undoes.
// The rollback waits for NATS as well.
func (c *demoCommand) commitBetween(ctx context.Context, events iter.Seq2[change.Event, error], flights *demo.Table, running *server.Server, notes io.Writer) iter.Seq2[change.Event, error] {
	var made uint
	var done demo.Commit
	commit := func(after time.Duration) (err error) {
		_ = retry.Sleep(ctx, after) // an interrupt fails the commit
		for waited := after; done.Mistake && waited < demoPublishWait && !running.Published(demoTable, done.SnapshotID); waited += demoPoll {
			_ = retry.Sleep(ctx, demoPoll)
		}
		done, err = flights.Commit(ctx)
		if made++; err == nil {
			_, _ = fmt.Fprintf(notes, "\nCommit %d: %s\n", made, done.Description)
		}
		return err
	}
	return func(yield func(change.Event, error) bool) {
		if err := commit(0); err != nil {
			yield(change.Event{}, err)
			return
		}
		for event, err := range events {
			if !yield(event, err) || event.Op == change.OpCommit && made == c.commits {
				return
			}
			if event.Op != change.OpCommit {
				continue
			}
			if err := commit(time.Duration(c.interval)); err != nil {
				yield(change.Event{}, err)
				return
			}
		}
	}
}

func printDemoHints(notes io.Writer, at server.Addresses, folder string) {
	self := os.Args[0]
	// "go run" builds into a folder of its own.
	if executable, _ := os.Executable(); strings.Contains(executable, "go-build") {
		self = "go run ./cmd/feedd"
	}
	_, _ = fmt.Fprintf(notes, "Serving the Iceberg table in %s as %s. From a second terminal:\n\n", folder, demoTable)
	_, _ = fmt.Fprintf(notes, "  %s subscribe %s --server %s\n", self, demoTable, at.GRPC)
	_, _ = fmt.Fprintf(notes, "  %s log %s\n", self, folder)
	_, _ = fmt.Fprintf(notes, "  curl -N http://%s%s/events\n", at.HTTP, tablePath(demoTable))
	if at.NATS != "" {
		_, _ = fmt.Fprintf(notes, "  nats --server %s subscribe '%s'\n", at.NATS, subject.All(subject.DefaultPrefix, demoTable))
	}
	_, _ = fmt.Fprintf(notes, "\nThe status page is at http://%s/. What follows is what a gRPC subscriber receives; Ctrl-C stops.\n", at.HTTP)
}
