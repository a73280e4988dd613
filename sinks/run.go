// Package sinks delivers a feed into files, a SQL database or a webhook.
//
// Each sink is a [delivery.Destination] with a journal of its own, so one that
// fails holds back no other. Whenever the process dies:
//
//	files     each change is in exactly one finished file
//	sql       the copy holds the table's rows as of the end of some step
//	webhook   a batch may come again, but only at once and under the same key
package sinks

import (
	"context"
	"fmt"
	"time"

	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/sinks/internal/files"
	"github.com/feedd/feedd/sinks/internal/sqlcopy"
	"github.com/feedd/feedd/sinks/internal/webhook"
)

var pauses = retry.Policy{First: 100 * time.Millisecond, Longest: 30 * time.Second}

// Job is one sink of one table. Its Config overrides the options, and it follows the table for ever unless their To is set.
type Job struct {
	delivery.Job
	Config Config
	// Dir holds a file until it is finished. Empty means the system's folder for temporary files.
	Dir string
}

// CheckpointKey names a sink's journal.
func CheckpointKey(table, name string) checkpoint.Key {
	return checkpoint.Key{Kind: journal.Sink, Table: table, Name: name}
}

// Run runs the job, as [delivery.Run] does.
func Run(ctx context.Context, job Job) (err error) {
	if err := job.Config.Validate(); err != nil {
		return err
	}
	if job.Options, err = job.Config.reading(job.Options); err != nil {
		return err
	}
	if err = delivery.Run(ctx, job.Job, CheckpointKey(job.Feed.Name(), job.Config.Name), pauses, job.open); err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("sink %q: %w", job.Config.Name, err)
}

func (j Job) open(ctx context.Context, session *delivery.Session) (delivery.Destination, error) {
	switch j.Config.kind() {
	case typeFiles:
		store := storage.New(storage.Options{Properties: j.Config.Storage, AllowLocal: true})
		return files.Open(ctx, j.Config.files(), store, j.Dir, session)
	case typeSQL:
		return sqlcopy.Open(ctx, j.Config.sql(), session)
	default:
		return webhook.Open(j.Config.webhook(), session)
	}
}
