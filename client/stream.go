package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/feedd/feedd/change"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

// A stream counts as broken after this many heartbeats fail to come.
const missedHeartbeats = 4

// Stream is one pass over a table's feed.
type Stream struct {
	client *Client
	// request always asks for what the loop has not had yet.
	request     *feeddv1.SubscribeRequest
	retrier     retrier
	reuses      bool
	used        atomic.Bool
	onHeartbeat func(map[string]time.Time)
	onFault     func(string, error)

	// mu is for the goroutines beside the loop's, which alone changes splits.
	mu     sync.Mutex
	splits map[splitID]*split
}

// Subscribe returns the stream for a request. Nothing is sent until [Stream.Events] is ranged over.
func (c *Client) Subscribe(request Request) *Stream {
	s := &Stream{
		client: c, request: request.message(), retrier: retrier{client: c}, reuses: request.ReuseMemory,
		onHeartbeat: request.OnHeartbeat, onFault: request.OnFault, splits: map[splitID]*split{},
	}
	for table, cursor := range request.Cursors {
		named := &feeddv1.Split{Table: table}
		s.splitOf(named).resume = &feeddv1.Resume{Split: named, Cursor: cursor}
	}
	return s
}

// Events yields the feed until it reaches the request's end, ctx ends, or an error comes that no retry
// can cure. An error is the last thing yielded. A batch is released when the loop body returns.
// It can be ranged over once.
func (s *Stream) Events(ctx context.Context) iter.Seq2[change.Event, error] {
	return func(yield func(change.Event, error) bool) {
		if err := s.run(ctx, func(e change.Event) bool { return yield(e, nil) }); err != nil {
			yield(change.Event{}, err)
		}
	}
}

func (s *Stream) run(ctx context.Context, yield func(change.Event) bool) error {
	if s.used.Swap(true) {
		return change.Errorf(change.InvalidArgument, "the stream has been read before: subscribe again, from a cursor")
	}
	if s.request.GetSubscription() != "" {
		if s.request.GetPart() != nil {
			return change.Errorf(change.InvalidArgument, "a subscription cannot be read in parts: give it shards, or leave its name out")
		}
		if err := s.retrier.do(ctx, func() error { return s.create(ctx) }); err != nil {
			return err
		}
		s.request.From = nil
	}
	return s.retrier.do(ctx, func() error { return s.read(ctx, yield) })
}

func (s *Stream) create(ctx context.Context) error {
	request := creation(s.request)
	request.AllowExisting = true
	_, err := s.client.Service().CreateSubscription(ctx, request)
	return err
}

// read makes one call. It returns nil at the feed's end, and when yield has had enough.
func (s *Stream) read(ctx context.Context, yield func(change.Event) bool) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s.request.Resume = s.resumes()
	call, err := s.client.Service().Subscribe(ctx, s.request, grpc.ForceCodecV2(newCodec(s.reuses)))
	if err != nil {
		return s.client.explain(ctx, err)
	}
	var silenceLimit time.Duration
	for {
		message, err := receive(call, silenceLimit, cancel)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return s.client.explain(ctx, err)
		}
		if started := message.GetStarted(); started != nil {
			if s.request.GetPart() != nil && started.GetPart() == nil {
				return change.Errorf(change.Unsupported, "the server does not know parts, and would send whole steps: upgrade feedd, or leave the part out")
			}
			silenceLimit = missedHeartbeats * started.GetHeartbeatInterval().AsDuration()
			s.start(message)
		} else if more, err := s.take(ctx, message, yield); !more || err != nil {
			return err
		}
	}
}

// take deals with any message but the one that starts a stream or a split. It reports whether the loop wants more.
func (s *Stream) take(ctx context.Context, message *feeddv1.SubscribeResponse, yield func(change.Event) bool) (more bool, _ error) {
	if fault := message.GetFault(); fault != nil {
		s.takeFault(ctx, message.GetSplit(), fault)
		return true, nil
	}
	s.retrier.succeeded()
	if revoked := message.GetRevoked(); revoked != nil {
		return true, s.release(ctx, revoked.GetShard())
	}
	if heartbeat := message.GetHeartbeat(); heartbeat != nil {
		s.takeHeartbeat(heartbeat)
	}
	if message.GetCursor() == "" {
		return true, nil
	}
	one := s.advance(message)
	e, whole, err := one.events.add(message)
	if !whole {
		return true, err
	}
	defer e.Batch.Release()
	if e.Rewound, one.rewound = one.rewound, false; message.GetReceipt() != "" {
		one.receipts.keep(e.Cursor(), message.GetReceipt())
	}
	return yield(e), nil
}

func receive(call feeddv1.FeedService_SubscribeClient, silenceLimit time.Duration, cancel context.CancelCauseFunc) (*feeddv1.SubscribeResponse, error) {
	if silenceLimit > 0 {
		defer time.AfterFunc(silenceLimit, func() {
			cancel(change.Errorf(change.Unavailable, "feedd has sent no heartbeat for %s", silenceLimit))
		}).Stop()
	}
	return call.Recv()
}

func (s *Stream) start(message *feeddv1.SubscribeResponse) {
	s.retrier.reached = true
	switch started := message.GetStarted(); {
	case message.GetSplit() != nil:
		s.startSplit(message)
	case message.GetCursor() == "":
		s.request.Worker = started.GetWorker()
	default:
		if s.advance(message).events.fragments = nil; started.EndSnapshotId != nil {
			s.request.To = &feeddv1.Position{Kind: &feeddv1.Position_SnapshotId{SnapshotId: started.GetEndSnapshotId()}}
		}
	}
}

// advance makes the request one for what follows the message, and returns the message's split.
func (s *Stream) advance(message *feeddv1.SubscribeResponse) *split {
	one := s.splitOf(message.GetSplit())
	if one.resume != nil {
		one.resume.Cursor, one.resume.Receipt = message.GetCursor(), message.GetReceipt()
	} else {
		s.request.From, s.request.Receipt = &feeddv1.Position{Kind: &feeddv1.Position_Cursor{Cursor: message.GetCursor()}}, message.GetReceipt()
	}
	return one
}

// Acknowledge tells the server that the subscription's changes up to the cursor have been dealt with, so
// that its next reader starts after them. It may be called from any goroutine, and after the loop has ended.
// It covers only the cursor's own table and shard, and fails as [change.Conflict] once another reader has taken that over.
func (s *Stream) Acknowledge(ctx context.Context, cursor change.Cursor) error {
	return s.AcknowledgeIn(ctx, "", cursor)
}

// AcknowledgeIn is [Stream.Acknowledge] for a pattern that may match one table under two names, which then have the same cursors.
func (s *Stream) AcknowledgeIn(ctx context.Context, table string, cursor change.Cursor) error {
	if s.request.GetSubscription() == "" {
		return change.Errorf(change.InvalidArgument, "only a named subscription is acknowledged: set Request.Subscription, or store the cursor yourself")
	}
	id, one, receipt, err := s.receiptFor(table, cursor)
	if err != nil {
		return err
	}
	retry := retrier{client: s.client, reached: true}
	err = retry.do(ctx, func() error {
		_, err := s.client.Service().Acknowledge(ctx, &feeddv1.AcknowledgeRequest{
			Table: id.table, Shard: id.shard, Name: s.request.GetSubscription(), Cursor: cursor.String(), Receipt: receipt.text,
		})
		return err
	})
	if err == nil {
		one.receipts.acknowledged(receipt, cursor)
	}
	return err
}
