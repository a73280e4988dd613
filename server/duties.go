package server

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/text/units"
	"github.com/feedd/feedd/internal/wire/subject"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/served"
	"github.com/feedd/feedd/sinks"
)

// duties returns a table's durable readers: its publisher and its sinks.
func (s *Server) duties(t *served.Table, settings config.Config) []served.Duty {
	var duties []served.Duty
	if s.publishes(t) {
		duties = append(duties, s.publisher(t))
	}
	for _, sink := range settings.Sinks {
		if sink.Table == t.Name {
			duties = append(duties, s.sink(t, sink, settings.Storage))
		}
	}
	return duties
}

func (s *Server) publishes(t *served.Table) bool {
	return s.bulk != nil && t.Source().Settings.Published()
}

func (s *Server) publishJob(t *served.Table) jetstream.Job {
	lane := s.bulk[int(crc32.ChecksumIEEE([]byte(t.Name)))%len(s.bulk)]
	job := jetstream.Job{Feed: t.Feed, Conn: lane, Store: s.store, Config: t.Source().Settings.Stream, Logger: s.logger}
	if s.addresses.NATS != "" {
		// The embedded server syncs before it acknowledges.
		job.Config.SyncInterval = units.Duration(time.Second)
	}
	return job
}

func (s *Server) publisher(t *served.Table) served.Duty {
	job, settings := s.publishJob(t), t.Source().Settings.Reading()
	capacity := func(plan feed.Plan) int64 { return job.Config.Capacity(plan.Schema) }
	start := startOf(t, job.Key(), settings.Branch, settings.From)
	run := func(ctx context.Context, report func(served.Report)) (err error) {
		settings := settings
		if settings.From, err = start(ctx); err != nil {
			return fmt.Errorf("publishing to NATS: %w", err)
		}
		if job.Options, err = durableOptions(t, job.Key(), settings, capacity); err != nil {
			return err
		}
		job.Observe = func(status jetstream.Status) {
			report(served.Report{Retrying: status.Retrying, Cursor: status.Cursor, Stream: status.Stream})
		}
		return jetstream.Publish(ctx, job)
	}
	return served.Duty{
		Key: job.Key(), Reads: true, HasStart: settings.From != "", Repeats: job.Config.Unsynced, Settings: []any{settings, job.Config}, Run: run,
	}
}

func (s *Server) sink(t *served.Table, sink sinks.Config, shared config.Properties) served.Duty {
	key, settings := sinks.CheckpointKey(t.Name, sink.Name), t.Source().Settings.Reading()
	if sink.Path != "" {
		sink.Storage = shared.Under(sink.Storage)
	}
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
		options, err := durableOptions(t, key, settings, nil)
		if err != nil {
			return err
		}
		return sinks.Run(ctx, sinks.Job{
			Feed: t.Feed, Options: options, Config: sink, Store: s.store, Dir: filepath.Join(s.dataDir, "sinks"), Logger: s.logger,
			Retrying: func(err error) { report(served.Report{Retrying: err}) },
		})
	}
	return served.Duty{Key: key, Reads: true, Branch: sink.Branch, HasStart: cmp.Or(sink.From, settings.From) != "", Settings: []any{settings, sink}, Run: run}
}

// startOf returns a function that gives the text of a duty's start, with "latest" settled.
func startOf(t *served.Table, duty checkpoint.Key, branch, from string) func(context.Context) (string, error) {
	if position, _ := feed.ParsePosition(from, time.Now()); position != feed.Latest() {
		return func(context.Context) (string, error) { return from, nil }
	}
	latest := t.Latest(duty, branch)
	return func(ctx context.Context) (string, error) {
		position, err := latest(ctx)
		return position.String(), err
	}
}

func durableOptions(t *served.Table, key checkpoint.Key, settings config.Settings, capacity func(feed.Plan) int64) (feed.Options, error) {
	options, err := settings.Options()
	options.From, options.Follow = options.From.Or(feed.Current()), true
	options.Reader, options.Gate = served.Label(key), t.Gate(key, capacity)
	return options, err
}

// probe says what would stop a table at once: a table, a column or a start that does not exist.
func (s *Server) probe(ctx context.Context, t *served.Table) error {
	if _, err := t.Feed.Describe(ctx); err != nil || !s.publishes(t) {
		return err
	}
	options, err := t.Source().Settings.Options()
	if err != nil || options.From.IsZero() {
		return err
	}
	// A checkpoint wins over the start, and so does a stream that has outlived its checkpoint.
	job := s.publishJob(t)
	if _, found, err := s.store.Get(ctx, job.Key()); found || err != nil || s.hasStream(ctx, job) {
		return nil
	}
	reader, err := t.Feed.Open(ctx, options)
	if err == nil {
		reader.Close()
	}
	return err
}

func (s *Server) hasStream(ctx context.Context, job jetstream.Job) bool {
	js, err := natsjs.New(s.control)
	if err == nil {
		_, err = subject.FindStream(ctx, js, cmp.Or(job.Config.Prefix, subject.DefaultPrefix), job.Feed.Name())
	}
	return change.ReasonOf(err) != change.NotFound
}

// Published reports whether NATS has the table up to the end of the snapshot, or is not to get the table at all.
func (s *Server) Published(table string, snapshot int64) bool {
	t, found := s.tables.Table(table)
	if !found || !s.publishes(t) {
		return true
	}
	key := s.publishJob(t).Key()
	return slices.ContainsFunc(t.Duties(), func(duty served.DutyStatus) bool {
		return duty.Key == key && duty.Cursor.Done && duty.Cursor.To.ID == snapshot
	})
}
