package start

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/internal/wire/failure"
	"github.com/feedd/feedd/internal/wire/subject"
)

// A publisher that has stopped is tried again, since the way out often lies outside feedd.
var pauses = retry.Policy{First: 100 * time.Millisecond, Longest: 15 * time.Second}

const (
	longestLook = 15 * time.Second
	// listingTime is how long a table may be missing before its consumers are told, since a pattern may be about to find it.
	listingTime = time.Minute
)

// stream is an entry that this replica keeps.
type stream struct {
	entry
	service *Service
	// stop returns once the publisher has ended.
	stop func()
	// fault is what the stream's metadata is to say. It is nil unless this replica knows.
	fault   atomic.Pointer[string]
	changed chan struct{}
}

func (s *Service) keep(ctx context.Context, e entry, keeping *sync.WaitGroup) *stream {
	ctx, cancel := context.WithCancel(ctx)
	var own sync.WaitGroup
	one := &stream{entry: e, service: s, changed: make(chan struct{}, 1), stop: func() { cancel(); own.Wait() }}
	if !e.Removing {
		own.Go(func() { one.publish(ctx) })
		own.Go(func() { one.watch(ctx) })
		keeping.Go(own.Wait)
	}
	return one
}

// job takes from the table's shared stream only the form of its messages, and how it is stored.
func (s *Service) job(e entry) (jetstream.Job, error) {
	job, err := s.options.Job(e.Table)
	if err != nil {
		return job, err
	}
	asked, shared := e.Request, job.Config
	job.Replay, job.Private, job.Expiry = true, true, nil
	job.Config = jetstream.Config{
		Prefix: e.Prefix, Format: shared.Format, BatchRows: cmp.Or(asked.BatchRows, shared.BatchRows), BatchBytes: shared.BatchBytes,
		MaxBytes: s.options.Config.maxBytes(), Replicas: shared.Replicas, SyncInterval: shared.SyncInterval,
	}
	if asked.Format != "" {
		job.Config.BatchRows = asked.BatchRows
		if job.Config.Format, err = encoding.ParseFormat(asked.Format); err != nil {
			return job, err
		}
	}
	job.Options, err = s.options.Admission.Options(job.Feed, subscriber.Request{From: feed.AtCursor(e.From), Options: subscription.Options{
		Branch: asked.Branch, Key: asked.Key, Columns: asked.Columns, ExcludeColumns: asked.ExcludeColumns, Ops: asked.Ops, Filter: asked.Filter,
		Upsert: asked.Upsert, CatchUp: asked.CatchUp, ResetOnLostHistory: asked.ResetOnLostHistory,
	}})
	return job, cmp.Or(err, job.Config.Validate())
}

// findStream returns an entry's stream, and never one of someone else's that takes its subjects.
func (s *Service) findStream(ctx context.Context, e entry) (natsjs.Stream, error) {
	name, err := subject.FindStream(ctx, s.options.JS, e.Prefix, e.Table)
	if err != nil {
		return nil, err
	}
	found, err := s.options.JS.Stream(ctx, name)
	if err == nil && !jetstream.Carries(found.CachedInfo().Config, e.Prefix, e.Table) {
		return nil, change.Errorf(change.NotFound, "the stream %s takes the subjects %s, and feedd did not make it for them", name, subject.All(e.Prefix, e.Table))
	}
	return found, err
}

func (one *stream) publish(ctx context.Context) {
	options := one.service.options
	for backoff, served := pauses.Start(), time.Now(); ; {
		job, err := one.service.job(one.entry)
		if err == nil {
			options.Own(ctx, one.Table, func(ctx context.Context) { err = one.attempt(ctx, job) })
			served = time.Now()
		}
		if ctx.Err() != nil {
			return
		}
		stopped := err != nil && change.ReasonOf(err) != change.Unavailable && (job.Feed != nil || time.Since(served) > listingTime)
		if stopped && !options.HeldElsewhere(one.Table) && one.tell(err) {
			options.Logger.Warn("a consumer's stream has stopped", "table", one.Table, "prefix", one.Prefix, "error", err)
		}
		if pause, _ := backoff.Next(err); retry.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// attempt returns nil if it is only to start again, as when a reload has given the table another feed.
func (one *stream) attempt(ctx context.Context, job jetstream.Job) (err error) {
	defer panics.Recover(&err)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	job.Report = func(status jetstream.Status) {
		if status.Working {
			one.tell(nil)
		} else if now, _ := one.service.options.Job(one.Table); now.Feed != job.Feed {
			cancel()
		}
	}
	if err = jetstream.Publish(ctx, job); ctx.Err() != nil {
		return nil
	}
	return err
}

// tell has a fault, or its end, put into the stream's metadata. It reports whether that is news.
func (one *stream) tell(fault error) bool {
	var text []byte
	if fault != nil {
		text, _ = json.Marshal(failure.Of(fault))
	}
	if was := one.fault.Swap(new(string(text))); was != nil && *was == string(text) {
		return false
	}
	signal(one.changed)
	return true
}

// watch keeps the stream's metadata true, and has the stream removed once it is abandoned.
func (one *stream) watch(ctx context.Context) {
	options := one.service.options
	patience := options.Config.abandonAfter()
	for read := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-one.changed:
		case <-time.After(options.Config.lookEvery()):
		}
		// Nobody can read while NATS is away.
		if isRead, err := one.look(ctx, read); isRead || err != nil && change.ReasonOf(err) != change.NotFound {
			read = time.Now()
		}
		if time.Since(read) > patience && one.service.drop(ctx, one.Table, one.Prefix) == nil {
			options.Logger.Info("removing a stream that its consumer has abandoned", "table", one.Table, "prefix", one.Prefix)
			return
		}
	}
}

// look reports whether a consumer waits for messages, or has taken any since a time.
func (one *stream) look(ctx context.Context, since time.Time) (isRead bool, _ error) {
	js := one.service.options.JS
	ctx, cancel := context.WithTimeout(ctx, longestLook)
	defer cancel()
	found, err := one.service.findStream(ctx, one.entry)
	if err != nil {
		return false, err
	}
	// What this replica has met does not count once another has the table.
	if one.service.options.HeldElsewhere(one.Table) {
		one.fault.Store(nil)
	}
	if config, fault := found.CachedInfo().Config, one.fault.Load(); fault != nil && config.Metadata[subject.FaultMark] != *fault {
		config.Metadata = maps.Clone(config.Metadata)
		if config.Metadata[subject.FaultMark] = *fault; *fault == "" {
			delete(config.Metadata, subject.FaultMark)
		}
		_, _ = js.UpdateStream(ctx, config) // The next look tries again.
	}
	consumers := found.ListConsumers(ctx)
	for consumer := range consumers.Info() {
		isRead = isRead || reads(consumer, time.Since(since))
	}
	return isRead, consumers.Err()
}

// reads goes by the NATS server's clock alone.
func reads(consumer *natsjs.ConsumerInfo, within time.Duration) bool {
	recent := func(at *time.Time) bool { return at != nil && consumer.TimeStamp.Sub(*at) < within }
	return consumer.NumWaiting > 0 || consumer.PushBound || slices.ContainsFunc([]*time.Time{&consumer.Created, consumer.Delivered.Last, consumer.AckFloor.Last}, recent)
}
