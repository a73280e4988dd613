package grpc

import (
	"cmp"
	"context"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/panics"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

// Subscribe sends from another goroutine, since only returning from the call frees a send that flow control has blocked.
func (s *service) Subscribe(message *feeddv1.SubscribeRequest, stream feeddv1.FeedService_SubscribeServer) error {
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	result := make(chan error, 1)
	s.streams.Go(func() {
		var err error
		defer func() { result <- err }()
		defer panics.Recover(&err)
		err = s.subscribe(ctx, end, message, stream)
	})
	select {
	case err := <-result:
		if err == nil || ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

func (s *service) subscribe(ctx context.Context, end context.CancelCauseFunc, message *feeddv1.SubscribeRequest, stream messageStream) error {
	splits := s.isPattern(message.GetTable()) || message.GetShards() != 0
	if message.GetPart() != nil && (splits || message.GetSubscription() != "") {
		return change.Errorf(change.InvalidArgument, "a part is of one table's range: leave out the pattern, the subscription and the shards, or else the part")
	}
	if splits {
		return s.subscribeToSplits(ctx, end, message, stream)
	}
	f, err := s.feedOf(ctx, message.GetTable(), toRead)
	if err != nil {
		return err
	}
	request, requestErr := readRequest(ctx, message)
	out, senderErr := s.newSender(stream, message, nil)
	if err := cmp.Or(requestErr, senderErr); err != nil {
		return err
	}
	if len(message.GetResume()) > 0 || message.GetWorker() != "" {
		return change.Errorf(change.InvalidArgument, "resume and worker are for a pattern or shards: give one table its cursor in from")
	}
	claim, err := readClaim(message, request.From)
	if err != nil {
		return err
	}
	return s.read(ctx, reading{feed: f, request: request, claim: claim, out: out, open: s.admission.Open, lost: end})
}

// reading is one pass over a table, or over one of its shards.
type reading struct {
	feed    *feed.Feed
	request subscriber.Request
	// claim has no name unless a subscription is read.
	claim subscription.Claim
	out   *sender
	open  func(context.Context, *feed.Feed, subscriber.Request) (*subscriber.Subscriber, error)
	// lost is called if the subscription is taken from the reader.
	lost context.CancelCauseFunc
}

func (s *service) read(ctx context.Context, r reading) error {
	table := r.feed.Name()
	r.request.Check = func() error { return s.permit(ctx, table, toRead) }
	if r.claim.Name == "" {
		return s.send(ctx, r, r.out, func(at change.Cursor) change.Cursor { return at })
	}
	if err := s.applyMove(ctx, r.feed, r.claim.Name, r.claim.Shard.Number); err != nil {
		return err
	}
	r.claim.Table, r.claim.Options, r.claim.Server = table, r.request.Options, s.name
	reader, held, err := s.subscriptions.Attach(ctx, r.claim)
	if err != nil {
		return err
	}
	defer reader.Close()
	defer context.AfterFunc(held, func() { r.lost(context.Cause(held)) })()
	from, pending := reader.Start(ctx, r.feed)
	r.request.Options, r.request.From, r.request.Pending = reader.Options, feed.AtCursor(from), pending
	r.request.Label, r.request.Gate, r.out.sign = delivery.Label(reader.Key()), s.tables.DurableGate(reader.Key()), reader.Receipt
	transport := recording{r.out, func(e change.Event) (change.Event, bool, error) { return reader.Take(ctx, e) }}
	return s.subscriptions.Advise(s.send(ctx, r, transport, reader.Started), table, reader.Name)
}

// send admits the reader and runs it. ownCursor turns the table's cursor at its start into the one that the caller is told.
func (s *service) send(ctx context.Context, r reading, to subscriber.Transport, ownCursor func(change.Cursor) change.Cursor) error {
	admitted, err := r.open(ctx, r.feed, r.request)
	if err != nil {
		return err
	}
	defer admitted.Close()
	from, end := admitted.Start()
	if err := r.out.start(ownCursor(from), end); err != nil {
		return err
	}
	s.logger.DebugContext(ctx, "a subscriber came", "table", r.feed.Name(), "reader", r.request.Label)
	err = admitted.Run(ctx, to)
	s.logger.DebugContext(ctx, "a subscriber left", "table", r.feed.Name(), "reader", r.request.Label, "cause", err)
	return err
}

// recording sends what a subscription's reader takes of each event.
type recording struct {
	subscriber.Transport
	take func(change.Event) (_ change.Event, has bool, _ error)
}

func (r recording) Send(e change.Event) error {
	e, has, err := r.take(e)
	if !has {
		return err
	}
	return r.Transport.Send(e)
}
