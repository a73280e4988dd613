package main

import (
	"context"
	"io"
	"iter"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/internal/text/units"
)

// acknowledgeGrace is how long an interrupted subscriber tries to acknowledge what it has written.
const acknowledgeGrace = 3 * time.Second

type subscribeCommand struct {
	connection
	output
	readFlags
	giveUpAfter units.Duration
}

func newSubscribeCommand() *cobra.Command {
	var c subscribeCommand
	command := &cobra.Command{
		Use:   "subscribe NAME|PATTERN",
		Short: "Print the changes of a table that a server follows",
		Long: `Print the changes of a table that a server follows. If the connection breaks, the command
connects again and goes on from the same row. With --name the server keeps the position: each
step is acknowledged once it is written, or in a pipe once it is read, and the next run starts after it.

A pattern such as 'shop.*' reads every table that matches, and new ones join. With --shards, several runs
share one subscription. With either, --output makes a folder for each table and shard.

` + positionHelp,
		Example: `  feedd subscribe db.flights --filter "delay_min > 30"
  feedd subscribe db.flights --from earliest --to current --format arrow > flights.arrows
  feedd subscribe 'shop.*' --name lake --format parquet --output changes
  feedd subscribe db.flights --server feedd.example.com:7470 --tls --name audit >> audit.jsonl`,
		Args: needs(1, 1),
		RunE: c.run,
	}
	flags := command.Flags()
	flags.StringVar(&c.request.To, "to", "", "end with this `POSITION` (default never)")
	flags.BoolVar(&c.request.Net, "net", false, "one step from --from to --to or the head, whatever lies between")
	flags.StringVar(&c.request.Subscription, "name", "", "read this `SUBSCRIPTION`, which is created at --from if it does not exist")
	flags.StringVar(&c.request.Worker, "worker", "", "the `NAME` under which this worker has its shards back after a quick restart")
	flags.BoolVar(&c.options.WaitForServer, "wait", false, "wait for a server that is not up yet")
	flags.Var(&c.giveUpAfter, "give-up-after", "fail once the server has been out of reach for this `TIME` (default never)")
	flags.Lookup("give-up-after").DefValue = "0" // or the help would add "(default 0s)"
	c.readFlags.bind(flags)
	c.output.bind(flags)
	c.connection.bind(flags)
	return command
}

func (c *subscribeCommand) run(command *cobra.Command, args []string) error {
	ctx := command.Context()
	request, err := c.of(args[0])
	if err != nil {
		return err
	}
	request.ReuseMemory = true // a writer keeps nothing of a batch
	c.options.GiveUpAfter = time.Duration(c.giveUpAfter)
	server, err := c.dial(slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil)))
	if err != nil {
		return err
	}
	defer server.Close()
	open := func() (*feedWriter, error) { return c.openOutput(command.OutOrStdout(), nil) }
	if names.IsPattern(request.Table) || request.Shards > 0 {
		open = func() (*feedWriter, error) { return c.openSplits(command.OutOrStdout(), request) }
	}
	writer, err := open()
	if err != nil {
		return err
	}
	stream, endless := server.Subscribe(request), request.To == "" && !request.Net
	writer.live, writer.endless = endless, endless
	if request.Subscription == "" {
		defer writer.sayHowToGoOn(command.ErrOrStderr(), change.Cursor{})
		return writer.writeEvents(ctx, stream.Events(ctx))
	}
	return c.writeSubscription(ctx, stream, writer, command.OutOrStdout())
}

// writeSubscription acknowledges only what a reader of the output could use, and in a pipe only what it has read.
func (c *subscribeCommand) writeSubscription(ctx context.Context, stream *client.Stream, writer *feedWriter, stdout io.Writer) error {
	withGrace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(acknowledgeGrace, cancel) })()

	writer.wholeSteps = true
	// Parquet on standard output cannot be read until it is closed.
	format, _ := encoding.ParseFormat(c.format)
	atClose := format == encoding.Parquet && c.dir == ""
	var table string
	var written change.Cursor
	acknowledge := func() error {
		if err := awaitRead(ctx, stdout); err != nil {
			return err
		}
		return stream.AcknowledgeIn(withGrace, table, written)
	}
	events := afterEachStep(stream.Events(ctx), func(commit change.Event) error {
		if table, written = commit.Step.Table, commit.Cursor(); atClose {
			return nil
		}
		if err := writer.Flush(); err != nil {
			return err
		}
		// A worker goes on with its other shards if one has been taken over.
		if err := acknowledge(); commit.Step.Shard.Of == 0 || change.ReasonOf(err) != change.Conflict {
			return err
		}
		return nil
	})
	if err := writer.writeEvents(ctx, events); err != nil || !atClose || written.IsZero() {
		return err
	}
	return acknowledge()
}

// afterEachStep calls done when the loop has dealt with a commit event.
func afterEachStep(events iter.Seq2[change.Event, error], done func(change.Event) error) iter.Seq2[change.Event, error] {
	return func(yield func(change.Event, error) bool) {
		for e, err := range events {
			if !yield(e, err) {
				return
			}
			if e.Op != change.OpCommit {
				continue
			}
			if err := done(e); err != nil {
				yield(change.Event{}, err)
				return
			}
		}
	}
}
