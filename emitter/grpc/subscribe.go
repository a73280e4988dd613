package grpc

import (
	"cmp"
	"context"

	"google.golang.org/grpc/peer"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/journal"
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

func (s *service) subscribe(ctx context.Context, end context.CancelCauseFunc, message *feeddv1.SubscribeRequest, stream messageStream) (err error) {
	f, err := s.feedOf(ctx, message.GetTable(), toRead)
	if err != nil {
		return err
	}
	request, requestErr := s.readRequest(ctx, f, message)
	out, senderErr := newSender(stream, message)
	if err := cmp.Or(requestErr, senderErr); err != nil {
		return err
	}
	var transport subscriber.Transport = out
	if name := message.GetSubscription(); name != "" {
		reader, held, refusal := s.attach(ctx, f, message, request)
		if refusal != nil {
			return refusal
		}
		defer reader.Close()
		defer func() { err = s.subscriptions.Advise(err, f.Name(), name) }()
		defer context.AfterFunc(held, func() { end(context.Cause(held)) })()
		request.Options, request.From, request.Label = reader.Options, feed.AtCursor(reader.Cursor), "subscription "+name
		request.Gate = s.tables.DurableGate(checkpoint.Key{Kind: journal.Subscription, Table: f.Name(), Name: name})
		request.Pending, out.sign = reader.Pending, reader.Receipt
		transport = recording{out, func(start change.Cursor) error { return reader.Sending(ctx, start) }}
	}
	admitted, err := s.admission.Open(ctx, f, request)
	if err != nil {
		return err
	}
	defer admitted.Close()
	if err := out.start(admitted.Start()); err != nil {
		return err
	}
	s.logger.DebugContext(ctx, "a subscriber came", "table", f.Name(), "reader", request.Label)
	err = admitted.Run(ctx, transport)
	s.logger.DebugContext(ctx, "a subscriber left", "table", f.Name(), "reader", request.Label, "cause", err)
	return err
}

// recording sends nothing of a step that the subscription has not recorded.
type recording struct {
	subscriber.Transport
	record func(start change.Cursor) error
}

func (r recording) Send(e change.Event) error {
	if err := r.record(e.Step.Start); err != nil {
		return err
	}
	return r.Transport.Send(e)
}

func (s *service) readRequest(ctx context.Context, f *feed.Feed, message *feeddv1.SubscribeRequest) (subscriber.Request, error) {
	options, optionsErr := readOptions(message.GetOptions())
	from, fromErr := readPosition(message.GetFrom())
	to, toErr := readPosition(message.GetTo())
	request := subscriber.Request{Options: options, From: from, To: to, Net: message.GetNet(), Label: "grpc"}
	if caller, known := peer.FromContext(ctx); known {
		request.Label += " " + caller.Addr.String()
	}
	request.Check = func() error { return s.permit(ctx, f.Name(), toRead) }
	if message.GetReceipt() != "" && message.GetSubscription() == "" {
		return request, change.Errorf(change.InvalidArgument, "the request has a receipt but no subscription: name the one that it came from")
	}
	return request, cmp.Or(optionsErr, fromErr, toErr)
}

// attach makes the caller a subscription's one reader. The context that it returns ends when that is no longer so.
func (s *service) attach(ctx context.Context, f *feed.Feed, message *feeddv1.SubscribeRequest, request subscriber.Request) (*subscription.Reader, context.Context, error) {
	claim := subscription.Claim{
		Table: f.Name(), Name: message.GetSubscription(), Options: request.Options, Server: s.name, Receipt: message.GetReceipt(),
	}
	switch from := request.From.String(); {
	case claim.Receipt != "" && change.LooksLikeCursor(from):
		if err := claim.Cursor.UnmarshalText([]byte(from)); err != nil {
			return nil, nil, err
		}
	case claim.Receipt != "":
		return nil, nil, change.Errorf(change.InvalidArgument, "the request has a receipt but does not start from a cursor: pass both from one message")
	case !request.From.IsZero():
		return nil, nil, change.Errorf(change.InvalidArgument, "subscription %.140q has a position of its own: leave the start out, or seek it", claim.Name)
	}
	if err := s.carryOutMove(ctx, f, claim.Name); err != nil {
		return nil, nil, err
	}
	return s.subscriptions.Attach(ctx, claim)
}
