package jetstream

import (
	"context"
	"errors"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/emitter/jetstream/internal/window"
	"github.com/feedd/feedd/internal/wire/subject"
)

// recountsAtOnce keeps a look at many idle consumers of a distant server to a few round trips.
const recountsAtOnce = 64

// look takes in the stream's size and consumers, and what no message would tell: a lost tail, a deleted stream, an operator's edit.
// Consumers that do not answer in time only keep the stream from being purged.
func (s *session) look(ctx context.Context, patience time.Duration) error {
	if err := s.measure(ctx); err != nil {
		return err
	}
	if err := s.applyLimits(ctx); err != nil {
		return err
	}
	info := s.stream.CachedInfo()
	var listed []*natsjs.ConsumerInfo
	if info.State.Consumers > 0 {
		bounded, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		listed = s.listConsumers(bounded)
	}
	if s.consumers.See(info, listed, &s.Losses) {
		if err := s.save(ctx); err != nil {
			return err
		}
	}
	s.status.Consumers = s.consumers.Describe(s.Losses)
	s.report()
	return nil
}

func (s *session) measure(ctx context.Context) error {
	info, err := s.stream.Info(ctx)
	if err != nil {
		return explain("look up the stream "+s.Stream, err)
	}
	if info.State.LastSeq != s.last {
		return change.Errorf(change.Unavailable, "the stream %s ends at message %d and not at %d", s.Stream, info.State.LastSeq, s.last)
	}
	s.window = s.job.Config.window(info)
	return hasLeader(info)
}

// listConsumers returns nil unless it gets the whole list.
func (s *session) listConsumers(ctx context.Context) (listed []*natsjs.ConsumerInfo) {
	var recounts errgroup.Group
	recounts.SetLimit(recountsAtOnce)
	listing := s.stream.ListConsumers(ctx)
	for consumer := range listing.Info() {
		listed = append(listed, consumer)
		if consumer.Name != "" && consumer.NumPending == 0 && consumer.NumAckPending == 0 && consumer.Delivered.Stream < s.last {
			recounts.Go(func() error { s.recount(ctx, consumer); return nil })
		}
	}
	if _ = recounts.Wait(); listing.Err() != nil {
		return nil
	}
	return listed
}

// recount asks the stream whether a consumer that says it has nothing pending is right, and if so moves it to the end.
// Its own count comes from its own server's copy of the stream, which may be far behind, as after a restart.
func (s *session) recount(ctx context.Context, consumer *natsjs.ConsumerInfo) {
	for _, filter := range window.FiltersOf(consumer.Config, subject.All(s.job.Config.prefix(), s.Feed.Name())) {
		_, err := s.stream.GetMsg(ctx, consumer.Delivered.Stream+1, natsjs.WithGetMsgSubject(filter))
		if !errors.Is(err, natsjs.ErrMsgNotFound) {
			consumer.NumPending = 1
			return
		}
	}
	consumer.Delivered.Stream = s.last
}
