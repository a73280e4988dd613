package server

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"time"

	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/text/units"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/served"
	"github.com/feedd/feedd/sinks"
)

// tasks returns a table's durable readers: its publisher and its sinks.
func (s *Server) tasks(t *served.Table, settings config.Config) []served.Task {
	var tasks []served.Task
	if s.publishes(t) {
		tasks = append(tasks, s.publisher(t))
	}
	for _, sink := range settings.SinksOf(t.Name) {
		tasks = append(tasks, s.sink(t, sink))
	}
	return tasks
}

func (s *Server) publishes(t *served.Table) bool {
	return s.publishing != nil && t.Source().Settings.Published()
}

func (s *Server) job(t *served.Table) delivery.Job {
	return delivery.Job{Feed: t.Feed, Store: s.store, Flags: s.started.CheckpointFlags(), Edits: &s.edits, Logger: s.logger}
}

func (s *Server) publishJob(t *served.Table) jetstream.Job {
	js := s.publishing[int(crc32.ChecksumIEEE([]byte(t.Name)))%len(s.publishing)]
	job := jetstream.Job{Job: s.job(t), JS: js, Config: t.Source().Settings.Stream, Embedded: s.embedded != nil, Expiry: t.StepExpiry, Slots: s.slots}
	if job.Embedded {
		// The embedded server syncs before it acknowledges.
		job.Config.SyncInterval = units.Duration(time.Second)
	}
	return job
}

func (s *Server) publisher(t *served.Table) served.Task {
	job, settings := s.publishJob(t), t.Source().Settings.Reading()
	start := startOf(t, job.Key(), settings.Branch, settings.From)
	run := func(ctx context.Context, report func(served.Report)) (err error) {
		settings := settings
		if settings.From, err = start(ctx); err != nil {
			return fmt.Errorf("publishing to NATS: %w", err)
		}
		if job.Options, err = durableOptions(t, job.Key(), settings); err != nil {
			return err
		}
		job.Report = func(status jetstream.Status) { report(served.Report{Status: status.Status, Stream: &status}) }
		return jetstream.Publish(ctx, job)
	}
	return served.Task{Key: job.Key(), HasStart: settings.From != "", Settings: []any{settings, job.Config}, Run: run}
}

func (s *Server) sink(t *served.Table, sink sinks.Config) served.Task {
	key, settings := sinks.CheckpointKey(t.Name, sink.Name), t.Source().Settings.Reading()
	start := startOf(t, key, cmp.Or(sink.Branch, settings.Branch), cmp.Or(sink.From, settings.From))
	run := func(ctx context.Context, report func(served.Report)) error {
		from, err := start(ctx)
		if err != nil {
			return fmt.Errorf("sink %q: %w", sink.Name, err)
		}
		sink, settings := sink, settings
		if settings.From = from; sink.From != "" {
			sink.From = from
		}
		job := sinks.Job{Job: s.job(t), Config: sink, Pools: &s.pools, Dir: filepath.Join(s.started.Dir(), "sinks")}
		if job.Options, err = durableOptions(t, key, settings); err != nil {
			return err
		}
		job.Observe = func(status delivery.Status) { report(served.Report{Status: status}) }
		return sinks.Run(ctx, job)
	}
	return served.Task{Key: key, Type: sink.Type, HasStart: cmp.Or(sink.From, settings.From) != "", Settings: []any{settings, sink}, Run: run}
}

// startOf returns a function that gives the text of a task's start, with "latest" settled.
func startOf(t *served.Table, task checkpoint.Key, branch, from string) func(context.Context) (string, error) {
	if position, _ := feed.ParsePosition(from, time.Now()); position != feed.Latest() {
		return func(context.Context) (string, error) { return from, nil }
	}
	latest := t.Latest(task, branch)
	return func(ctx context.Context) (string, error) {
		position, err := latest(ctx)
		return position.String(), err
	}
}

func durableOptions(t *served.Table, key checkpoint.Key, settings config.Settings) (feed.Options, error) {
	options, err := settings.Options()
	options.From, options.Follow = options.From.Or(feed.Current()), true
	options.Gate = t.Gate(key)
	return options, err
}

// Published reports whether NATS has the table up to the end of the snapshot, or is not to get the table at all.
func (s *Server) Published(table string, snapshot int64) bool {
	t, found := s.tables.Table(table)
	if !found || !s.publishes(t) {
		return true
	}
	key := s.publishJob(t).Key()
	return slices.ContainsFunc(t.Tasks(), func(task served.TaskStatus) bool {
		return task.Key == key && task.Cursor.Done && task.Cursor.To.ID == snapshot
	})
}
