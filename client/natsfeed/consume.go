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

// pass is one consumer's run through one incarnation of the stream.
type pass struct {
	*Stream
	stream  jetstream.Stream
	name    string
	decoder decoder
	// start is the sequence after which the consumer began, and last the last one received.
	start, last uint64
	consumer    jetstream.Consumer
	// received counts the consumer's messages. Up to the sequence vouched, it has skipped only those of other routes.
	received, vouched uint64
	acknowledged      time.Time
	// whole ends the last event, until it is acknowledged. unfinished is the last message of an event that is not whole yet.
	whole, unfinished jetstream.Msg
	// movedOut is the first half of an update that changed its route, and movedAt its last sequence.
	movedOut change.Event
	movedAt  uint64
}

// consume reads with a consumer of its own. A lost message shows in the sequence, so its acknowledgements only tell the publisher how far it has come.
func (s *Stream) consume(ctx context.Context, stream jetstream.Stream, yield func(change.Event) bool) error {
	info := stream.CachedInfo()
	p := &pass{Stream: s, stream: stream, name: info.Config.Name, decoder: newDecoder(s.request.Table, s.at.Schema)}
	if s.at.Stream == p.name {
		p.start, p.last = s.at.Sequence, s.at.Sequence
	}
	if s.at.Cursor.IsZero() {
		p.start = s.beginning(ctx, stream)
		p.last = p.start
	}
	if info.State.FirstSeq > p.start+1 {
		return s.gap()
	}
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: p.start + 1,
		AckPolicy: jetstream.AckAllPolicy, AckWait: 24 * time.Hour, MaxAckPending: -1, Metadata: s.share.marks(),
		InactiveThreshold: time.Minute, MemoryStorage: true, Replicas: 1,
		FilterSubjects: s.share.filters(subject.Table(s.request.Prefix, s.request.Table)),
	})
	if err != nil {
		return s.unavailable(err)
	}
	p.consumer = consumer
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
	defer func() { p.movedOut.Batch.Release() }()
	for {
		if err := p.next(ctx, messages, yield); err != nil {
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

func (p *pass) next(ctx context.Context, messages jetstream.MessagesContext, yield func(change.Event) bool) error {
	message, err := messages.Next(jetstream.NextMaxWait(quietTime))
	if errors.Is(err, nats.ErrTimeout) {
		return p.checkQuiet(ctx, yield)
	} else if err != nil {
		return p.unavailable(err)
	}
	metadata, err := message.Metadata()
	if err != nil {
		return p.unavailable(err)
	}
	if p.received++; metadata.Sequence.Consumer != p.received {
		return p.unavailable(errors.New("a message was lost on its way"))
	}
	sequence := metadata.Sequence.Stream
	if sequence <= p.last { // a server that lost its tail is being sent the same again
		return nil
	}
	if sequence > p.last+1 && sequence > p.vouched {
		if err := p.vouch(ctx); err != nil {
			return err
		}
	}
	p.last = sequence
	if err := p.take(message, yield); err != nil {
		return err
	}
	// What is acknowledged may be purged, and a new consumer needs every part of an event that is not whole yet.
	if p.unfinished = message; p.at.Sequence == sequence {
		p.whole, p.unfinished = message, nil
	}
	if p.whole != nil && (metadata.NumPending == 0 || time.Since(p.acknowledged) > acknowledgeEvery) {
		_ = p.whole.Ack() // The next one covers it.
		p.whole, p.acknowledged = nil, time.Now()
	}
	return nil
}

// vouch tells the messages of other routes from those that were purged: both leave holes in the sequence. A purge
// removes only the oldest, so a stream that still has the first message in doubt had all that the consumer has passed.
func (p *pass) vouch(ctx context.Context) error {
	if p.share.isWhole() {
		return p.gap()
	}
	consumer, err := p.consumer.Info(ctx)
	if err != nil {
		return p.unavailable(err)
	}
	stream, err := p.stream.Info(ctx)
	if err != nil {
		return p.unavailable(err)
	}
	if stream.State.FirstSeq > max(p.last, p.vouched)+1 {
		if !subject.Spared(stream, consumer) {
			return p.gap()
		}
		// It was spared only if it outlasted that purge.
		if _, err := p.consumer.Info(ctx); err != nil {
			return p.unavailable(err)
		}
	}
	p.vouched = max(p.vouched, consumer.Delivered.Stream)
	return nil
}

// checkQuiet finds out why nothing comes. In the middle of a long step, the messages of other routes may be all that there is.
// The position then moves past them, since they may leave the stream.
func (p *pass) checkQuiet(ctx context.Context, yield func(change.Event) bool) error {
	stream, err := p.stream.Info(ctx)
	if err != nil {
		return p.unavailable(err)
	}
	end := stream.State.LastSeq
	if end <= p.last {
		// An event that fills the stream by itself cannot end until its first parts make room.
		if p.unfinished != nil && stream.State.FirstSeq > p.at.Sequence {
			_ = p.unfinished.Ack()
		}
		return subject.FaultOf(stream.Config.Metadata)
	}
	if p.share.isWhole() || p.hasMore(ctx) {
		return p.unavailable(errors.New("it has messages that have not come"))
	}
	if err := p.vouch(ctx); err != nil {
		return err
	}
	if out := p.movedOut; out.Batch.Len() > 0 {
		defer out.Batch.Release()
		p.movedOut = change.Event{}
		out.Index++
		if err := p.deliver(out, p.movedAt, yield); err != nil {
			return err
		}
	}
	if p.at.Stream == p.name && p.at.Sequence == p.last {
		p.at.Sequence, p.last = end, end
	}
	return nil
}

// hasMore reports whether the stream may have a message of the share after the last one received.
func (p *pass) hasMore(ctx context.Context) bool {
	return slices.ContainsFunc(p.consumer.CachedInfo().Config.FilterSubjects, func(filter string) bool {
		_, err := p.stream.GetMsg(ctx, p.last+1, jetstream.WithGetMsgSubject(filter))
		return !errors.Is(err, jetstream.ErrMsgNotFound)
	})
}

func (p *pass) take(message jetstream.Msg, yield func(change.Event) bool) error {
	label, err := subject.ReadLabel(message.Headers(), p.last)
	if err != nil {
		return err
	}
	if p.at.Stream != p.name {
		// Another incarnation follows on from the old one only if it starts by truncating.
		if !p.at.Cursor.IsZero() && label.Cursor.Kind != change.StepReset {
			return p.gap()
		}
		p.at = Position{Stream: p.name}
	}
	if !p.share.expects(p.request.Prefix, message) {
		return misrouted(fmt.Sprintf("message %d, on %s,", p.last, message.Subject()))
	}
	e, complete, err := p.decoder.add(p.last, label, message)
	if err != nil || !complete {
		return err
	}
	// A truncate event comes before its step's schema.
	if !e.IsRows() && e.Op != change.OpTruncate && !p.share.isWhole() {
		if err := p.share.check(label.Routing, p.at.Routing, e.Step.Schema); err != nil {
			return err
		}
		p.at.Routing = label.Routing
	}
	return p.join(e, label, yield)
}

// join makes one update of two halves. Where the other half is on another route, this one stays a delete or an insert.
func (p *pass) join(e change.Event, label subject.Label, yield func(change.Event) bool) error {
	out := p.movedOut
	p.movedOut = change.Event{}
	defer out.Batch.Release()
	defer e.Batch.Release()
	// The first half has the cursor from before the update.
	out.Index++
	held, moved := out.Batch.Len() > 0, label.Moved == subject.MovedIn
	switch {
	case held && moved && out.Cursor() == e.Cursor():
		e.Batch = change.Batch{Ops: []change.Op{change.OpUpdate}, Before: out.Batch.Before, After: e.Batch.After}
	case (held || moved) && p.share.isWhole():
		return change.Errorf(change.Damaged, "half of an update is missing before message %d: start from a position that a stream gave", p.last)
	case held:
		if err := p.deliver(out, p.movedAt, yield); err != nil {
			return err
		}
	}
	if label.Moved == subject.MovedOut {
		e.Batch.Retain()
		p.movedOut, p.movedAt = e, p.last
		return nil
	}
	return p.deliver(e, p.last, yield)
}

// deliver yields the event that ends at a sequence.
func (p *pass) deliver(e change.Event, sequence uint64, yield func(change.Event) bool) error {
	// A position may lie within a message.
	if had := p.at.Cursor.Delivered - e.Index; !p.at.Cursor.Done && e.IsRows() && had > 0 && had < int64(e.Len()) {
		e = e.Slice(int(had), e.Len())
		defer e.Batch.Release()
	}
	p.before = p.at.Sequence
	p.backoff.Reset()
	p.at = Position{Stream: p.name, Sequence: sequence, Cursor: e.Cursor(), Schema: e.Step.Schema, Routing: p.at.Routing}
	if !yield(e) {
		return errStopped
	}
	return nil
}
