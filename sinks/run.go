// Package sinks delivers a feed into files or a webhook, or keeps a copy of its table in SQL, Kafka, OpenSearch or Valkey.
//
// Each sink is a [delivery.Destination] with a journal of its own, so one that
// fails holds back no other. Whenever the process dies:
//
//	files                each change is in exactly one finished file
//	webhook              a batch may come again, but only at once and under the same key
//	sql                  the copy holds the table's rows as of the end of some step
//	kafka                each change is in exactly one committed message
//	opensearch, valkey   the step that had begun is finished, and the copy is exact at its end
//
// Package keyed has what all copies share, and package kv the one sink for all stores of keys and values.
package sinks

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/sinks/internal/keyed"
)

var pauses = retry.Policy{First: 100 * time.Millisecond, Longest: 30 * time.Second}

// Job is one sink of one table. Its Config overrides the options, and it follows the table for ever unless their To is set.
type Job struct {
	delivery.Job
	Config Config
	// Pools may be nil, for connections of the job's own.
	Pools *Pools
	// Dir holds a file until it is finished, and keys while they are sorted. Empty means the system's folder for temporary files.
	Dir string

	// borrowed is the key of the pool that the job uses, or "".
	borrowed string
}

// CheckpointKey names a sink's journal.
func CheckpointKey(table, name string) checkpoint.Key {
	return checkpoint.Key{Kind: journal.Sink, Table: table, Name: name}
}

func (j Job) key() checkpoint.Key { return CheckpointKey(j.Feed.Name(), j.Config.Name) }

// destination is a [changeLog] or a [copier].
type destination interface {
	Open(context.Context, *delivery.Session) (delivery.Destination, error)
}

// changeLog keeps a table's changes.
type changeLog interface {
	destination
	Probe(context.Context) (detail string, err error)
}

// copier keeps a table's rows.
type copier interface {
	destination
	Probe(context.Context, checkpoint.Key, *change.Schema, keyed.Key) (detail string, err error)
	Compare(context.Context, *keyed.Comparison) error
}

// prepare completes the job's options, and returns its destination. Unless it fails, the caller releases the job.
func (j *Job) prepare() (_ destination, err error) {
	if err := j.Config.Validate(); err != nil {
		return nil, err
	}
	if j.Options, err = j.Config.readerOptions(j.Options); err != nil {
		return nil, err
	}
	j.Options.Reader, j.Pools = delivery.Label(j.key()), cmp.Or(j.Pools, new(Pools))
	secure, err := j.Config.secure()
	if err != nil {
		return nil, err
	}
	return j.Config.sinkType().connect(j, secure), nil
}

// Run runs the job, as [delivery.Run] does, and its checks if it has a schedule.
func Run(ctx context.Context, job Job) error {
	destination, err := job.prepare()
	if err != nil {
		return err
	}
	defer job.release()
	var checking sync.WaitGroup
	defer checking.Wait()
	running, stop := context.WithCancel(ctx)
	defer stop()
	if job.Config.CheckEvery > 0 {
		checking.Go(func() { job.keepChecking(running, destination.(copier)) })
	}
	if err = delivery.Run(ctx, job.Job, job.key(), pauses, destination.Open); err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("sink %q: %w", job.Config.Name, err)
}
