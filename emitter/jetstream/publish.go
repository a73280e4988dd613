package jetstream

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/wire/subject"
)

// The kinds of checkpoint that publishers keep.
const (
	KindLive   = "nats"
	KindReplay = "replay"
)

const (
	firstPause, longestPause = 25 * time.Millisecond, 3 * time.Second
	// lastingPause is for a server that answers and keeps refusing, where each attempt costs a checkpoint.
	lastingPause = 15 * time.Second
	// boundedFaults is how many faults in a row end a job that does not follow its table.
	boundedFaults = 15
	// damageFaults is how often a stream must look damaged to stop a job: a deposed NATS leader may have answered.
	damageFaults = 4
)

// Job is one table to publish.
type Job struct {
	Feed *feed.Feed
	// Options say what to read. Their From counts only while there is neither a checkpoint nor a stream.
	Options feed.Options
	Conn    *nats.Conn
	Store   checkpoint.Store
	Config  Config
	// Replay keeps the checkpoint as a replay's, which is not a reader that waits for new commits.
	Replay bool
	// Logger and Observe may be nil. Observe is told of each change of status, and must not block.
	Logger  *slog.Logger
	Observe func(Status)
}

// Status is where a job is.
type Status struct {
	Stream string
	// Sequence and Cursor are those of the last message that the server has acknowledged.
	Sequence uint64
	Cursor   change.Cursor
	// Messages, their payloads' Bytes, and Faults count from the start of [Publish].
	Messages, Bytes, Faults int64
	// Retrying is the error that the job is waiting out, if any.
	Retrying error
}

// Key returns the key of the job's checkpoint.
func (j Job) Key() checkpoint.Key {
	key := checkpoint.Key{Kind: KindLive, Table: j.Feed.Name()}
	if j.Replay {
		key.Kind = KindReplay
	}
	if j.Config.prefix() != subject.DefaultPrefix {
		key.Name = j.Config.prefix()
	}
	return key
}

// publisher runs a job, as one session after another. Each session ends at its first doubt.
type publisher struct {
	Job
	js     natsjs.JetStream
	status Status
	// faults counts the sessions that failed since the last sign of health, and damage those that saw a damaged stream.
	faults, damage int
	// batchLimit is the most messages that the server takes in one atomic batch.
	batchLimit int
	verdict    verdict
}

// Publish publishes the job's table until the options' end, when it returns nil, or until ctx ends, or until an
// error that no retry can cure. Any number of processes may run the same job on one store, at the cost of retries.
func Publish(ctx context.Context, job Job) error {
	if err := job.Config.Validate(); err != nil {
		return err
	}
	js, err := natsjs.New(job.Conn, natsjs.WithDefaultTimeout(requestTimeout))
	if err != nil {
		return err
	}
	job.Logger = cmp.Or(job.Logger, slog.New(slog.DiscardHandler))
	job.Options.Logger, job.Options.Reader = cmp.Or(job.Options.Logger, job.Logger), cmp.Or(job.Options.Reader, job.Key().Kind)
	p := &publisher{Job: job, js: js, batchLimit: frame.AtomicMessages}
	for {
		err := p.runSession(ctx)
		if err == nil {
			return nil
		}
		if err = p.overcome(ctx, err); err != nil {
			return err
		}
	}
}

// overcome waits and returns nil if another session might succeed.
func (p *publisher) overcome(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	reason := change.ReasonOf(err)
	p.faults++
	curable := reason == change.Unavailable || reason == change.Conflict
	if isStreamDamage(err) {
		p.damage++
		curable = p.damage < damageFaults
	}
	if !curable || p.Conn.IsClosed() || !p.Options.Follow && p.faults > boundedFaults {
		return fmt.Errorf("publishing to NATS: %w%s", err, p.whichCheckpoint(err))
	}
	pause := min(longestPause, firstPause<<min(p.faults-1, 10))
	if p.faults > boundedFaults && p.Conn.IsConnected() {
		pause = lastingPause
	}
	pause += rand.N(pause / 2)
	// An outage would otherwise fill the log, once for each table.
	if p.faults&(p.faults-1) == 0 {
		p.Logger.Warn("publishing to NATS will be tried again", "table", p.Feed.Name(), "attempt", p.faults, "error", err)
	}
	p.status.Faults++
	p.status.Retrying = err
	p.report()
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// confirm records that the stream is known to end at a message.
func (p *publisher) confirm(sequence uint64, cursor change.Cursor) {
	p.faults, p.damage = 0, 0
	p.status.Sequence, p.status.Cursor, p.status.Retrying = sequence, cursor, nil
	p.report()
}

func (p *publisher) report() {
	if p.Observe != nil {
		p.Observe(p.status)
	}
}
