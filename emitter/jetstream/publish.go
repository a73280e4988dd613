package jetstream

import (
	"cmp"
	"context"
	"fmt"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
	"github.com/feedd/feedd/emitter/jetstream/internal/window"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/internal/wire/subject"
)

var pauses = retry.Policy{First: 25 * time.Millisecond, Longest: 4 * time.Second, Attempts: 16}

// Job is one table to publish.
type Job struct {
	delivery.Job
	JS     natsjs.JetStream
	Config Config
	// Replay keeps the journal as a replay's, which is not a reader that waits for new commits.
	Replay bool
	// Private says that the stream is one consumer's. Nothing is purged while it has none, and any will do, whatever subjects it takes.
	// It starts over only if its options say so.
	Private bool
	// Embedded says that the stream is kept in one folder with the journal, so that a copy of either is as old as the other.
	Embedded bool
	// Slots may be nil for a job that has the process to itself.
	Slots *Slots
	// Expiry may be nil. It returns when a snapshot of the step may expire, or zero, and how long the table keeps snapshots.
	Expiry func(ctx context.Context, step change.Cursor) (time.Time, time.Duration)
	// Report takes the place of the job's Observe. It may be nil, and must not block.
	Report func(Status)
}

// Consumer is how one NATS consumer of a table's stream stands.
type Consumer = window.Consumer

// Status is where a job is.
type Status struct {
	delivery.Status
	Stream string
	// Sequence is that of the last message that the server has acknowledged, and Messages counts from the start of [Publish].
	Sequence uint64
	Messages int64
	// Waiting says whom the publisher waits for, while the stream is full. Unread says that this is a consumer that does not exist yet.
	Waiting   string
	Unread    bool
	Consumers []Consumer
}

// Key returns the key of the job's journal.
func (j Job) Key() checkpoint.Key {
	key := checkpoint.Key{Kind: journal.Publisher, Table: j.Feed.Name()}
	if j.Replay {
		key.Kind = journal.Replay
	}
	if j.Config.prefix() != subject.DefaultPrefix {
		key.Name = j.Config.prefix()
	}
	return key
}

// publisher is what outlasts a session.
type publisher struct {
	job    Job
	status Status
	// damage counts the sessions in a row that saw a damaged stream.
	damage int
	// batchLimit is the most messages that the server takes in one atomic batch.
	batchLimit int
	mode       batchMode
	block      blockUse
	consumers  window.Consumers
}

// Publish runs the job, as [delivery.Run] does.
func Publish(ctx context.Context, job Job) error {
	if err := job.Config.Validate(); err != nil {
		return err
	}
	p := &publisher{job: job, batchLimit: frame.AtomicMessages}
	job.Observe = func(status delivery.Status) {
		if p.status.Status = status; status.Working {
			p.damage = 0
		}
		p.report()
	}
	err := delivery.Run(ctx, job.Job, job.Key(), pauses, p.open)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("publishing to NATS: %w", err)
}

func (p *publisher) report() {
	if p.job.Report != nil {
		p.job.Report(p.status)
	}
}

// Remove deletes the stream of a job that is not running, with its consumers, and then its journal.
func Remove(ctx context.Context, js natsjs.JetStream, store checkpoint.Store, key checkpoint.Key) error {
	j, err := journal.Load(ctx, store, key)
	if err != nil {
		return err
	}
	if !j.Exists() {
		return change.Errorf(change.NotFound, "there is no %s", key)
	}
	var own state
	_ = j.Bind(&own) // A journal that makes no sense can still be removed.
	if err := cmp.Or(deleteStream(ctx, js, own.Replaces), deleteStream(ctx, js, j.Stream)); err != nil {
		return err
	}
	return j.Delete(ctx)
}
