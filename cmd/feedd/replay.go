package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint/natskv"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/internal/wire/subject"
	"github.com/feedd/feedd/server/embedded/natsserver"
)

var replaySettings = []setting{
	{"nats-url", "nats.url", "the NATS server's `URL` (default that of a feedd serve on this machine)"},
	{"format", "stream.format", "the messages' `FORMAT`: jsonl, debezium, avro, protobuf or arrow (default jsonl)"},
	{"batch-rows", "stream.batch_rows", "put up to `N` rows in a message (default 1)"},
	{"max-bytes", "stream.max_bytes", "the `SIZE` of the stream, beyond which the replay waits for its consumers (default 1GiB)"},
}

type replayCommand struct {
	settings
	from, to, name      string
	net, follow, delete bool
}

func newReplayCommand() *cobra.Command {
	var c replayCommand
	command := &cobra.Command{
		Use:   "replay [NAME=]TABLE",
		Short: "Publish a range of a table's history to a NATS stream of its own",
		Long: `Publish a range of a table's history on feedd-replay.REPLAY.NAMESPACE.TABLE.OP, beside the live feed.

Its checkpoint is kept in NATS, so the same command goes on where it was stopped, on any machine.
` + positionHelp,
		Example: `  feedd replay warehouse/db/flights --from 3051729675574597004 --name audit
  feedd replay warehouse/db/flights --name audit --delete`,
		Args: needs(1, 1),
		RunE: c.run,
	}
	flags := command.Flags()
	flags.StringVar(&c.from, "from", "", "start after this `POSITION`, unless the replay has begun (default earliest)")
	flags.StringVar(&c.to, "to", "", "end with this `POSITION` (default the branch's head)")
	flags.StringVar(&c.name, "name", "", "the `REPLAY` token of the subjects (default the text of --from)")
	flags.BoolVar(&c.net, "net", false, "one step from --from to --to, whatever lies between")
	flags.BoolVarP(&c.follow, "follow", "f", false, "wait for new commits")
	flags.BoolVar(&c.delete, "delete", false, "delete the replay's stream and checkpoint instead")
	c.bind(flags, replaySettings, catalogSettings, branchSettings, viewSettings, followSettings, guessSettings, engineSettings, logSettings)
	return command
}

func (c *replayCommand) run(command *cobra.Command, args []string) error {
	ctx := command.Context()
	needed := following(c.follow)
	if c.delete {
		needed = nameOnly // a replay outlives its table
	}
	opened, err := c.openFeed(ctx, args[0], needed)
	if err != nil {
		return err
	}
	defer opened.Close()
	job, err := c.job(opened)
	if err != nil {
		return err
	}
	settings := opened.config
	connection := settings.NATS.Outside
	if err := connection.Validate(); err != nil {
		return err
	}
	connection.URL = cmp.Or(connection.URL, settings.NATS.Addr, natsserver.DefaultAddr)
	if job.JS, err = connectJetStream(connection, job.Logger); err != nil {
		return err
	}
	defer job.JS.Conn().Close()
	job.Flags = []string{"--nats-url", connection.PublicURL()}
	if job.Store, err = natskv.Open(ctx, job.JS, settings.Checkpoints.Config); err != nil {
		return err
	}
	if c.delete {
		return jetstream.Remove(ctx, job.JS, job.Store, job.Key())
	}
	return replay(ctx, job, command.ErrOrStderr())
}

func (c *replayCommand) job(opened *openedFeed) (jetstream.Job, error) {
	job := jetstream.Job{Config: opened.settings.Stream, Replay: true}
	job.Feed, job.Options, job.Logger = opened.Feed, opened.Defaults(), opened.Defaults().Logger
	job.Options.Net, job.Options.Follow = c.net, c.follow
	from := cmp.Or(strings.TrimSpace(c.from), "earliest")
	if err := parseRange(&job.Options, from, c.to); err != nil {
		return job, err
	}
	name := cmp.Or(strings.TrimSpace(c.name), replayName(from))
	if strings.Contains(name, ".") || subject.CheckPrefix(name) != nil {
		return job, change.Errorf(change.InvalidArgument, "%q cannot name a replay: pass --name with letters, digits, '-' and '_'", name)
	}
	job.Config.Prefix = cmp.Or(job.Config.Prefix, subject.DefaultPrefix) + "-replay." + name
	return job, job.Config.Validate()
}

// replayName makes a token of a position. A cursor's end holds its checksum.
func replayName(from string) string {
	name := strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '-'
	}, from)
	return name[max(0, len(name)-40):]
}

func replay(ctx context.Context, job jetstream.Job, messages io.Writer) error {
	subjects := subject.All(job.Config.Prefix, job.Feed.Name())
	_, begun, err := job.Store.Get(ctx, job.Key())
	if err != nil {
		return err
	}
	if begun {
		fmt.Fprintf(messages, "Going on with the replay on %s; --delete or another --name starts afresh.\n", subjects)
	} else {
		fmt.Fprintf(messages, "Replaying on %s\n", subjects)
	}
	var status jetstream.Status
	job.Report = func(now jetstream.Status) { status = now }
	if err := jetstream.Publish(ctx, job); err != nil {
		return err
	}
	fmt.Fprintf(messages, "Published %d messages; the stream %s ends at message %d.\n", status.Messages, status.Stream, status.Sequence)
	return nil
}
