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
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/sinks/internal/files"
	"github.com/feedd/feedd/sinks/internal/keyed"
	"github.com/feedd/feedd/sinks/internal/kv"
	"github.com/feedd/feedd/sinks/internal/opensearch"
	"github.com/feedd/feedd/sinks/internal/sqlcopy"
	"github.com/feedd/feedd/sinks/internal/valkey"
	"github.com/feedd/feedd/sinks/internal/webhook"
)

const defaultConnections = 4

var pauses = retry.Policy{First: 100 * time.Millisecond, Longest: 30 * time.Second}

// Job is one sink of one table. Its Config overrides the options, and it follows the table for ever unless their To is set.
type Job struct {
	delivery.Job
	Config Config
	// Pools may be nil, for connections of the job's own.
	Pools *Pools
	// Dir holds a file until it is finished, and keys while they are sorted. Empty means the system's folder for temporary files.
	Dir string
}

// CheckpointKey names a sink's journal.
func CheckpointKey(table, name string) checkpoint.Key {
	return checkpoint.Key{Kind: journal.Sink, Table: table, Name: name}
}

func (j Job) key() checkpoint.Key { return CheckpointKey(j.Feed.Name(), j.Config.Name) }

// copier is a destination that keeps a copy.
type copier interface {
	Open(context.Context, *delivery.Session) (delivery.Destination, error)
	Compare(context.Context, *keyed.Comparison) error
	Probe(context.Context, checkpoint.Key, *change.Schema, keyed.Key) (detail string, err error)
}

// prepare settles the job's options, and returns its destination if that is a copy.
func (j *Job) prepare() (_ copier, release func(), err error) {
	c := j.Config
	release = func() {}
	if err := c.Validate(); err != nil {
		return nil, nil, err
	}
	if j.Options, err = c.reading(j.Options); err != nil || !c.IsCopy() {
		return nil, release, err
	}
	j.Options.Reader = delivery.Label(j.key())
	secure, err := c.secure()
	if err != nil {
		return nil, nil, err
	}
	pools, size := cmp.Or(j.Pools, new(Pools)), cmp.Or(c.Connections, defaultConnections)
	shared := fmt.Sprintf("%q", []any{c.kind(), c.url(), fmt.Sprint(size), c.Headers, c.CAFile, c.CertFile, c.KeyFile})
	switch c.kind() {
	case typeSQL:
		pool, release := borrow(pools, shared, func() *sqlcopy.Pool { return sqlcopy.NewPool(c.url(), size) })
		return sqlcopy.Copy{Options: c.sql(), Pool: pool}, release, nil
	case typeValkey:
		pool, release := borrow(pools, shared, func() *valkey.Pool { return valkey.NewPool(c.url(), size, secure) })
		return kv.Copy{Dir: j.Dir, Connect: func() (kv.Store, error) { return pool.Store(c.target()) }}, release, nil
	case typeOpenSearch:
		pool, release := borrow(pools, shared, func() *opensearch.Pool { return opensearch.NewPool(c.url(), c.Headers, size, secure) })
		return kv.Copy{Dir: j.Dir, Connect: func() (kv.Store, error) { return pool.Store(c.target()), nil }}, release, nil
	default:
		return kv.Copy{Dir: j.Dir, Connect: c.kafka(secure).Store}, release, nil
	}
}

// Run runs the job, as [delivery.Run] does, and its checks if it has a schedule.
func Run(ctx context.Context, job Job) error {
	destination, release, err := job.prepare()
	if err != nil {
		return err
	}
	defer release()
	var checking sync.WaitGroup
	defer checking.Wait()
	running, stop := context.WithCancel(ctx)
	defer stop()
	open := job.open
	if destination != nil {
		open = destination.Open
	}
	if job.Config.CheckEvery > 0 {
		checking.Go(func() { job.keepChecking(running, destination) })
	}
	if err = delivery.Run(ctx, job.Job, job.key(), pauses, open); err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("sink %q: %w", job.Config.Name, err)
}

func (j Job) fileStore() storage.Store {
	return storage.New(storage.Options{Properties: j.Config.Storage, AllowLocal: true})
}

func (j Job) open(ctx context.Context, session *delivery.Session) (delivery.Destination, error) {
	if j.Config.kind() == typeFiles {
		return files.Open(ctx, j.Config.files(), j.fileStore(), j.Dir, session)
	}
	return webhook.Open(j.Config.webhook(), session)
}
