package jetstream

import (
	"context"
	"errors"
	"slices"
	"strings"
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
	info, err := s.measure(ctx)
	if err != nil {
		return err
	}
	if err := s.applyLimits(ctx); err != nil {
		return err
	}
	var listed window.Listing
	if info.State.Consumers > 0 {
		bounded, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		listed = s.listConsumers(bounded, info)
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

// measure returns the stream's description, if it is the leader's and ends where the session does.
func (s *session) measure(ctx context.Context, options ...natsjs.StreamInfoOpt) (*natsjs.StreamInfo, error) {
	info, err := s.stream.Info(ctx, options...)
	if err != nil {
		return nil, explain("look up the stream "+s.Stream, err)
	}
	if info.State.LastSeq != s.last {
		return nil, change.Errorf(change.Unavailable, "the stream %s ends at message %d and not at %d", s.Stream, info.State.LastSeq, s.last)
	}
	s.window = s.job.Config.window(info)
	return info, subject.CheckLeader(info)
}

// listConsumers returns an empty listing if a request fails.
func (s *session) listConsumers(ctx context.Context, stream *natsjs.StreamInfo) (listed window.Listing) {
	names := s.stream.ConsumerNames(ctx)
	for name := range names.Name() {
		listed.Names = append(listed.Names, name)
	}
	var recounts errgroup.Group
	recounts.SetLimit(recountsAtOnce)
	answers := s.stream.ListConsumers(ctx)
	for consumer := range answers.Info() {
		listed.Answers = append(listed.Answers, consumer)
		if consumer.Name != "" && consumer.NumPending == 0 && consumer.NumAckPending == 0 && consumer.Delivered.Stream < s.last {
			recounts.Go(func() error { s.recount(ctx, stream, consumer); return nil })
		}
	}
	if _ = recounts.Wait(); names.Err() != nil || answers.Err() != nil {
		return window.Listing{}
	}
	return listed
}

// recount checks whether a consumer that says it has nothing pending is right, and if so moves it to the end.
// Its own count comes from its own server's copy of the stream, which may be far behind, as after a restart.
func (s *session) recount(ctx context.Context, stream *natsjs.StreamInfo, consumer *natsjs.ConsumerInfo) {
	next, all := consumer.Delivered.Stream+1, s.subjects()
	filters := window.FiltersOf(consumer.Config, all)
	mayHaveMore := func(filter string) bool {
		_, err := s.stream.GetMsg(ctx, next, natsjs.WithGetMsgSubject(filter))
		return !errors.Is(err, natsjs.ErrMsgNotFound)
	}
	switch {
	case slices.ContainsFunc(filters, func(filter string) bool { return strings.HasSuffix(filter, ">") && window.Matches(filter, all) }):
		mayHaveMore = func(string) bool { return stream.State.Msgs > 0 }
	// A replica that is behind may be a deposed leader, and answer that search. A count says where the copy
	// ends that gave it, but is of the whole stream, so it must wait until a purge has reached the consumer.
	case stream.Cluster != nil && slices.ContainsFunc(stream.Cluster.Replicas, func(replica *natsjs.PeerInfo) bool { return !replica.Current }):
		if next > stream.State.FirstSeq {
			return
		}
		mayHaveMore = func(filter string) bool { return s.mayHold(ctx, filter) }
	}
	if slices.ContainsFunc(filters, mayHaveMore) {
		consumer.NumPending = 1
	} else {
		consumer.Delivered.Stream = s.last
	}
}

// mayHold is false if a complete copy of the stream has no message that the filter takes. Any goroutine may call it.
func (s *session) mayHold(ctx context.Context, filter string) bool {
	stream, err := s.job.JS.Stream(ctx, s.Stream)
	if err != nil {
		return true
	}
	info, err := stream.Info(ctx, natsjs.WithSubjectFilter(filter))
	return err != nil || info.State.LastSeq != s.last || len(info.State.Subjects) > 0
}
