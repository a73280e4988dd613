package grpc

import (
	"cmp"
	"context"

	"google.golang.org/grpc/peer"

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
	out, senderErr := newSender(stream, message, nil)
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

func (s *service) read(ctx context.Context, r reading) (err error) {
	table, request := r.feed.Name(), r.request
	request.Check = func() error { return s.permit(ctx, table, toRead) }
	r.out.share = s.admission.MessageBytes
	var transport subscriber.Transport = r.out
	var shard *subscription.ShardFilter
	if r.claim.Name != "" {
		r.claim.Table, r.claim.Options, r.claim.Server = table, request.Options, s.name
		reader, held, refusal := s.attach(ctx, r.feed, r.claim)
		if refusal != nil {
			return refusal
		}
		defer reader.Close()
		defer func() { err = s.subscriptions.Advise(err, table, reader.Name) }()
		defer context.AfterFunc(held, func() { r.lost(context.Cause(held)) })()
		from, pending := reader.Cursor, reader.Pending
		if reader.Shards > 0 {
			shard = reader.Filter(schemaAt(ctx, r.feed, from))
			from, pending = shard.Start()
		}
		request.Options, request.From, request.Pending = reader.Options, feed.AtCursor(from), pending
		request.Label, request.Gate, r.out.sign = delivery.Label(reader.Key()), s.tables.DurableGate(reader.Key()), reader.Receipt
		transport = recording{r.out, shard, func(start change.Cursor) error { return reader.Sending(ctx, start) }}
	}
	admitted, err := r.open(ctx, r.feed, request)
	if err != nil {
		return err
	}
	defer admitted.Close()
	from, end := admitted.Start()
	if shard != nil {
		from = shard.Started(from)
	}
	if err := r.out.start(from, end); err != nil {
		return err
	}
	s.logger.DebugContext(ctx, "a subscriber came", "table", table, "reader", request.Label)
	err = admitted.Run(ctx, transport)
	s.logger.DebugContext(ctx, "a subscriber left", "table", table, "reader", request.Label, "cause", err)
	return err
}

// schemaAt returns nil if the table no longer has the schema of a reader at the cursor.
func schemaAt(ctx context.Context, f *feed.Feed, at change.Cursor) *change.Schema {
	version, err := f.Table(ctx)
	if err != nil || version.UUID() != at.Table {
		return nil
	}
	schema, _ := version.SchemaByID(at.SchemaID)
	return schema
}

// recording sends nothing of a step that the subscription has not recorded.
type recording struct {
	subscriber.Transport
	// shard is nil for a subscription without shards.
	shard  *subscription.ShardFilter
	record func(start change.Cursor) error
}

func (r recording) Send(e change.Event) (err error) {
	if has := false; r.shard != nil {
		if e, has, err = r.shard.Take(e); !has {
			return err
		}
	}
	if err := r.record(e.Step.Start); err != nil {
		return err
	}
	return r.Transport.Send(e)
}

func readRequest(ctx context.Context, message *feeddv1.SubscribeRequest) (subscriber.Request, error) {
	options, optionsErr := readOptions(message.GetOptions())
	from, fromErr := readPosition(message.GetFrom())
	to, toErr := readPosition(message.GetTo())
	part, partErr := readPart(message.GetPart())
	request := subscriber.Request{Options: options, From: from, To: to, Net: message.GetNet(), Part: part, Label: "grpc"}
	if caller, known := peer.FromContext(ctx); known {
		request.Label += " " + caller.Addr.String()
	}
	if message.GetReceipt() != "" && message.GetSubscription() == "" {
		return request, change.Errorf(change.InvalidArgument, "the request has a receipt but no subscription: name the one that it came from")
	}
	return request, cmp.Or(optionsErr, fromErr, toErr, partErr)
}

func readClaim(message *feeddv1.SubscribeRequest, from feed.Position) (claim subscription.Claim, err error) {
	switch claim.Name, claim.Receipt = message.GetSubscription(), message.GetReceipt(); {
	case claim.Name == "":
	case claim.Receipt != "" && change.LooksLikeCursor(from.String()):
		claim.Cursor, err = change.ParseCursor(from.String())
	case claim.Receipt != "":
		err = change.Errorf(change.InvalidArgument, "the request has a receipt but does not start from a cursor: pass both from one message")
	case !from.IsZero():
		err = change.Errorf(change.InvalidArgument, "subscription %.140q has a position of its own: leave the start out, or seek it", claim.Name)
	}
	return claim, err
}

// attach makes the caller a subscription's one reader. The context that it returns ends when that is no longer so.
func (s *service) attach(ctx context.Context, f *feed.Feed, claim subscription.Claim) (*subscription.Reader, context.Context, error) {
	if err := s.carryOutMove(ctx, f, claim.Name, claim.Shard.Number); err != nil {
		return nil, nil, err
	}
	return s.subscriptions.Attach(ctx, claim)
}
