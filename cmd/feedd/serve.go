package main

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/server"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/sources"
)

func newServeCommand() *cobra.Command {
	var given settings
	command := &cobra.Command{
		Use:   "serve [[NAME=]TABLE...]",
		Short: "Serve tables' changes over gRPC, NATS and HTTP, and run sinks",
		Long: `Serve tables' changes over gRPC, NATS JetStream and HTTP, and run sinks.

TABLE is a table's folder or URL, or with --catalog namespace.table or a pattern such as 'sales.*'.
These add to the tables of the config file. Flags override the keys at its top, and a table's own
entry wins over both. SIGHUP reads that file again, and SIGTERM drains and stops.`,
		Example: `  feedd serve warehouse/db/flights
  feedd serve --catalog http://localhost:8181 'sales.*'
  feedd serve --config feedd.yaml`,
		RunE: func(command *cobra.Command, args []string) error {
			return serve(command, func() (config.Config, error) { return loadWithTables(&given, args) })
		},
	}
	given.bind(command.Flags(), serverSettings)
	return command
}

func loadWithTables(given *settings, args []string) (config.Config, error) {
	loaded, err := given.load()
	for _, arg := range args {
		loaded.Tables = append(loaded.Tables, sources.ParseArgument(arg))
	}
	return loaded, cmp.Or(err, loaded.CheckNATS())
}

func serve(command *cobra.Command, load func() (config.Config, error)) error {
	ctx := command.Context()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	settings, err := load()
	if err != nil {
		return err
	}
	memory := limitMemory(ctx, settings)
	go shrinkWhileIdle(ctx)
	logger := newLogger(settings.Log, command.ErrOrStderr())
	running, err := server.Start(ctx, settings, logger)
	if err != nil {
		return err
	}
	memory.engine.Store(running.Engine())
	return drainWithin(ctx, drainLimit, logger, func() error { return supervise(ctx, running, hangups, load, logger) })
}

// drainLimit is longer than the listeners take to cut off stalled subscribers.
const drainLimit = 6 * time.Second

// drainWithin stops waiting for work a while after ctx has ended. A write to a server that hangs heeds no
// context, and to leave without it loses no more than a crash does: nothing.
func drainWithin(ctx context.Context, limit time.Duration, logger *slog.Logger, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		logger.Warn("stopping without waiting longer for NATS, a store or a sink; the next start goes on from the checkpoints", "waited", limit)
		return nil
	}
}

func supervise(ctx context.Context, running *server.Server, hangups <-chan os.Signal, load func() (config.Config, error), logger *slog.Logger) error {
	defer running.Close()
	for {
		select {
		case <-hangups:
			reload(ctx, running, load, logger)
		case err := <-running.Failed():
			return err
		case <-ctx.Done():
			logger.Info("stopping")
			return nil
		}
	}
}

func reload(ctx context.Context, running *server.Server, load func() (config.Config, error), logger *slog.Logger) {
	settings, err := load()
	if err == nil {
		err = running.Reload(ctx, settings)
	}
	if err != nil {
		logger.Error("keeping the old settings", "error", err)
	}
}
