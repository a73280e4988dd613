package natsfeed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/wire/subject"
)

const (
	// quietTime is how long a stream may be silent before it is asked whether it has more.
	quietTime = 2 * time.Second
	// bufferBytes is how far NATS may send ahead of the loop.
	bufferBytes = 8 << 20
	// acknowledgeEvery is how often a reader that is behind tells of its progress.
	acknowledgeEvery = 20 * time.Millisecond
)

var errGap = errors.New("no longer holds the changes that follow the reader's position")

func (s *Stream) gap() error {
	return change.Errorf(change.LostHistory, "the NATS stream of table %s %w: refill over gRPC, or keep messages for longer", s.request.Table, errGap)
}

// reading is one consumer's run through one incarnation of the stream.
type reading struct {
	*Stream
	stream  jetstream.Stream
	name    string
	decoder decoder
	// start is the sequence after which the consumer began, and last the last one received.
	start, last uint64
	consumer    jetstream.Consumer
	// received counts the consumer's messages. Up to the sequence checked, it has skipped only those of other routes.
	received, checked uint64
	acknowledged      time.Time
	// quietEnd is where the stream ended when it was last found to have nothing more of the share, or 0.
	quietEnd uint64
	// whole ends the last event, until it is acknowledged. unfinished is the last message of an event that is not whole yet.
	whole, unfinished jetstream.Msg
	// movedOut is the first half of an update that changed its route, and movedAt its last sequence.
	movedOut change.Event
	movedAt  uint64
}

// consume reads with a consumer of its own. A lost message shows in the sequence, so its acknowledgements only tell the publisher how far it has come.
func (s *Stream) consume(ctx context.Context, stream jetstream.Stream, yield func(change.Event) bool) error {
	info := stream.CachedInfo()
	r := &reading{Stream: s, stream: stream, name: info.Config.Name, decoder: newDecoder(s.request.Table, s.at.Schema)}
	if s.at.Stream == r.name {
		r.start, r.last = s.at.Sequence, s.at.Sequence
	}
	if s.at.Cursor.IsZero() {
		r.start = s.beginning(ctx, stream)
		r.last = r.start
	}
	if info.State.FirstSeq > r.start+1 {
		return s.gap()
	}
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.start + 1,
		AckPolicy: jetstream.AckAllPolicy, AckWait: 24 * time.Hour, MaxAckPending: -1, Metadata: s.share.marks(),
		InactiveThreshold: time.Minute, MemoryStorage: true, Replicas: 1,
		FilterSubjects: s.share.filters(subject.Table(s.request.Prefix, s.request.Table)),
	})
	if err != nil {
		return s.unavailable(err)
	}
	r.consumer = consumer
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = stream.DeleteConsumer(ctx, consumer.CachedInfo().Name) // one that stays behind lapses by itself
	}()
	messages, err := consumer.Messages(jetstream.PullMaxBytes(max(bufferBytes, 2*int(s.js.Conn().MaxPayload()))))
	if err != nil {
		return s.unavailable(err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	defer func() { r.movedOut.Batch.Release() }()
	for {
		if err := r.next(ctx, messages, yield); err != nil {
			return err
		}
	}
}

// beginning returns the sequence after which a new reader starts. That is before the latest reset
// if the stream's own beginning has gone, or is of no use to a worker since its rows have no routes.
func (s *Stream) beginning(ctx context.Context, stream jetstream.Stream) uint64 {
	whole := stream.CachedInfo().State.FirstSeq <= 1
	if whole && s.share.isWhole() {
		return 0
	}
	reset, err := stream.GetLastMsgForSubject(ctx, subject.Of(s.request.Prefix, s.request.Table, change.OpTruncate))
	if err != nil {
		return 0
	}
	if first, err := stream.GetMsg(ctx, 1); err == nil && first.Header.Get(subject.HeaderRouting) == reset.Header.Get(subject.HeaderRouting) {
		return 0
	}
	return reset.Sequence - 1
}

func (r *reading) next(ctx context.Context, messages jetstream.MessagesContext, yield func(change.Event) bool) error {
	message, err := messages.Next(jetstream.NextMaxWait(quietTime))
	if errors.Is(err, nats.ErrTimeout) {
		return r.checkQuiet(ctx, yield)
	} else if err != nil {
		return r.unavailable(err)
	}
	metadata, err := message.Metadata()
	if err != nil {
		return r.unavailable(err)
	}
	if r.received++; metadata.Sequence.Consumer != r.received {
		return r.unavailable(errors.New("a message was lost on its way"))
	}
	sequence := metadata.Sequence.Stream
	if sequence <= r.last { // a server that lost its tail is being sent the same again
		return nil
	}
	if sequence > r.last+1 && sequence > r.checked {
		if err := r.checkHole(ctx); err != nil {
			return err
		}
	}
	r.last, r.quietEnd = sequence, 0
	if err := r.take(message, yield); err != nil {
		return err
	}
	// What is acknowledged may be purged, and a new consumer needs every part of an event that is not whole yet.
	if r.unfinished = message; r.at.Sequence == sequence {
		r.whole, r.unfinished = message, nil
	}
	if r.whole != nil && (metadata.NumPending == 0 || time.Since(r.acknowledged) > acknowledgeEvery) {
		_ = r.whole.Ack() // The next one covers it.
		r.whole, r.acknowledged = nil, time.Now()
	}
	return nil
}

// describe returns the stream's state as its leader has it.
func (r *reading) describe(ctx context.Context) (*jetstream.StreamInfo, error) {
	info, err := r.stream.Info(ctx)
	if err != nil {
		return nil, err
	}
	return info, subject.CheckLeader(info)
}

// checkHole tells the messages of other routes from those that were purged: both leave holes in the sequence. A purge
// removes only the oldest, so a stream that still has the first message in doubt had all that the consumer has passed.
func (r *reading) checkHole(ctx context.Context) error {
	if r.share.isWhole() {
		return r.gap()
	}
	consumer, err := r.consumer.Info(ctx)
	if err != nil {
		return r.unavailable(err)
	}
	stream, err := r.describe(ctx)
	if err != nil {
		return r.unavailable(err)
	}
	if stream.State.FirstSeq > max(r.last, r.checked)+1 {
		if !subject.Spared(stream, consumer) {
			return r.gap()
		}
		// It was spared only if it outlasted that purge.
		if _, err := r.consumer.Info(ctx); err != nil {
			return r.unavailable(err)
		}
	}
	r.checked = max(r.checked, consumer.Delivered.Stream)
	return nil
}

// checkQuiet finds out why nothing comes. In the middle of a long step, the messages of other routes may be all that there is.
// The position then moves past them, since they may leave the stream.
func (r *reading) checkQuiet(ctx context.Context, yield func(change.Event) bool) error {
	stream, err := r.describe(ctx)
	if err != nil {
		return r.unavailable(err)
	}
	end := stream.State.LastSeq
	if end <= r.last {
		// An event that fills the stream by itself cannot end until its first parts make room.
		if r.unfinished != nil && stream.State.FirstSeq > r.at.Sequence {
			_ = r.unfinished.Ack()
		}
		return subject.FaultOf(stream.Config.Metadata)
	}
	if r.share.isWhole() || r.hasMore(ctx) {
		return r.unavailable(errors.New("it has messages that have not come"))
	}
	if err := r.checkHole(ctx); err != nil {
		return err
	}
	if out := r.movedOut; out.Batch.Len() > 0 {
		defer out.Batch.Release()
		r.movedOut = change.Event{}
		out.Index++
		if err := r.deliver(out, r.movedAt, yield); err != nil {
			return err
		}
	}
	// A deposed leader that lacks the newest messages may answer one search before it steps down, so it takes two to pass any.
	if r.quietEnd > r.last && r.at.Stream == r.name && r.at.Sequence == r.last {
		r.at.Sequence, r.last = r.quietEnd, r.quietEnd
	}
	r.quietEnd = end
	return nil
}

// hasMore reports whether the stream may have a message of the share after the last one received.
func (r *reading) hasMore(ctx context.Context) bool {
	return slices.ContainsFunc(r.consumer.CachedInfo().Config.FilterSubjects, func(filter string) bool {
		_, err := r.stream.GetMsg(ctx, r.last+1, jetstream.WithGetMsgSubject(filter))
		return !errors.Is(err, jetstream.ErrMsgNotFound)
	})
}

func (r *reading) take(message jetstream.Msg, yield func(change.Event) bool) error {
	label, err := subject.ReadLabel(message.Headers(), r.last)
	if err != nil {
		return err
	}
	if r.at.Stream != r.name {
		// Another incarnation follows on from the old one only if it starts by truncating.
		if !r.at.Cursor.IsZero() && label.Cursor.Kind != change.StepReset {
			return r.gap()
		}
		r.at = Position{Stream: r.name}
	}
	if !r.share.expects(r.request.Prefix, message) {
		return misrouted(fmt.Sprintf("message %d, on %s,", r.last, message.Subject()))
	}
	e, complete, err := r.decoder.add(r.last, label, message)
	if err != nil || !complete {
		return err
	}
	// A truncate event comes before its step's schema.
	if !e.IsRows() && e.Op != change.OpTruncate && !r.share.isWhole() {
		if err := r.share.check(label.Routing, r.at.Routing, e.Step.Schema); err != nil {
			return err
		}
		r.at.Routing = label.Routing
	}
	return r.join(e, label, yield)
}

// join makes one update of two halves. Where the other half is on another route, this one stays a delete or an insert.
func (r *reading) join(e change.Event, label subject.Label, yield func(change.Event) bool) error {
	out := r.movedOut
	r.movedOut = change.Event{}
	defer out.Batch.Release()
	defer e.Batch.Release()
	// The first half has the cursor from before the update.
	out.Index++
	held, moved := out.Batch.Len() > 0, label.Moved == subject.MovedIn
	switch {
	case held && moved && out.Cursor() == e.Cursor():
		e.Batch = change.Batch{Ops: []change.Op{change.OpUpdate}, Before: out.Batch.Before, After: e.Batch.After}
	case (held || moved) && r.share.isWhole():
		return change.Errorf(change.Damaged, "half of an update is missing before message %d: start from a position that a stream gave", r.last)
	case held:
		if err := r.deliver(out, r.movedAt, yield); err != nil {
			return err
		}
	}
	if label.Moved == subject.MovedOut {
		e.Batch.Retain()
		r.movedOut, r.movedAt = e, r.last
		return nil
	}
	return r.deliver(e, r.last, yield)
}

// deliver yields the event that ends at a sequence.
func (r *reading) deliver(e change.Event, sequence uint64, yield func(change.Event) bool) error {
	// A position may lie within a message.
	if had := r.at.Cursor.Delivered - e.Index; !r.at.Cursor.Done && e.IsRows() && had > 0 && had < int64(e.Len()) {
		e = e.Slice(int(had), e.Len())
		defer e.Batch.Release()
	}
	r.before = r.at.Sequence
	r.backoff.Reset()
	r.at = Position{Stream: r.name, Sequence: sequence, Cursor: e.Cursor(), Schema: e.Step.Schema, Routing: r.at.Routing}
	if !yield(e) {
		return errStopped
	}
	return nil
}
