package grpc

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/internal/encoding/protobuf"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

const (
	// targetBytes is large enough to make a message's overhead vanish, and small enough to stay in a core's cache.
	targetBytes = 512 << 10
	// The client's limit on a message: gRPC's usual one, and the least that leaves room for cursors.
	defaultClientLimit, smallestClientLimit = 4 << 20, 64 << 10
	// fragmentOverhead covers the tags and lengths around a fragment's data.
	fragmentOverhead = 32
	// firstRowBytes is the guess at a row's size until one has been seen.
	firstRowBytes = 512
)

type messageStream interface{ SendMsg(any) error }

// sender turns one subscriber's events into messages that fit its client.
type sender struct {
	stream  messageStream
	encoder *eventEncoder
	limit   int
	table   string
	// split is nil in a stream of one table.
	split *feeddv1.Split
	// part is nil in a stream of whole steps.
	part *feeddv1.Part
	// end is the snapshot that the request's end stands for.
	end change.SnapshotRef
	// sign gives the receipts of a named subscription.
	sign func(change.Cursor) string
	// at is the place after the last whole event that was sent, and cursor and receipt stand for it.
	at              change.Cursor
	cursor, receipt string
	rowBytes        int
	// share returns the size of message that the number of subscribers allows.
	share func() int
}

func (s *service) newSender(stream messageStream, request *feeddv1.SubscribeRequest, split *feeddv1.Split) (*sender, error) {
	limit := cmp.Or(int(request.GetMaxMessageBytes()), defaultClientLimit)
	if limit < smallestClientLimit {
		return nil, change.Errorf(change.InvalidArgument, "max_message_bytes is %d: give at least %d, or none", limit, smallestClientLimit)
	}
	encoder, err := newEventEncoder(request.GetFormat())
	return &sender{
		stream: stream, encoder: encoder, limit: limit, share: s.admission.MessageBytes,
		table: request.GetTable(), split: split, part: request.GetPart(), rowBytes: firstRowBytes,
	}, err
}

func (s *sender) moveTo(cursor change.Cursor) {
	s.at, s.cursor = cursor, cursor.String()
	if s.sign != nil {
		s.receipt = s.sign(cursor)
	}
}

func (s *sender) response() *feeddv1.SubscribeResponse {
	return &feeddv1.SubscribeResponse{Cursor: s.cursor, Receipt: s.receipt, Split: s.split}
}

func (s *sender) start(from change.Cursor, end change.SnapshotRef) error {
	s.moveTo(from)
	s.end = end
	response := s.response()
	response.Kind = &feeddv1.SubscribeResponse_Started{Started: &feeddv1.Started{
		EndSnapshotId: protobuf.SnapshotID(end), HeartbeatInterval: durationpb.New(subscriber.HeartbeatInterval), Part: s.part,
	}}
	return s.stream.SendMsg(response)
}

// Heartbeat implements [subscriber.Transport]. A stream of splits has one heartbeat for them all.
func (s *sender) Heartbeat(resolved time.Time) error {
	if s.split != nil {
		return nil
	}
	response := s.response()
	response.Kind = heartbeat(appendResolved(nil, &feeddv1.Split{Table: s.table}, resolved))
	return s.stream.SendMsg(response)
}

func heartbeat(resolved []*feeddv1.Resolved) *feeddv1.SubscribeResponse_Heartbeat {
	return &feeddv1.SubscribeResponse_Heartbeat{Heartbeat: &feeddv1.Heartbeat{ServerTime: timestamppb.Now(), Resolved: resolved}}
}

func appendResolved(all []*feeddv1.Resolved, split *feeddv1.Split, resolved time.Time) []*feeddv1.Resolved {
	if resolved.IsZero() {
		return all
	}
	return append(all, &feeddv1.Resolved{Split: split, Time: timestamppb.New(resolved)})
}

// Send implements [subscriber.Transport].
func (s *sender) Send(e change.Event) error {
	if !e.IsRows() {
		message, err := s.encoder.encode(e)
		if err != nil {
			return err
		}
		return s.send(e, message)
	}
	for at := 0; at < e.Len(); {
		sent, err := s.sendRows(e, at)
		if err != nil {
			return err
		}
		at += sent
	}
	return nil
}

// sendRows sends about a message's worth of rows, going by the size of the last ones. It sends none if they turn out too large.
func (s *sender) sendRows(e change.Event, from int) (sent int, err error) {
	target := max(min(targetBytes, s.limit/2, s.share()), s.encoder.smallestTarget(e.Step.Schema))
	left := e.Len() - from
	rows := divideUp(left, divideUp(left, max(1, target/s.rowBytes)))
	part := e.Slice(from, from+rows)
	defer part.Batch.Release()
	message, err := s.encoder.encode(part)
	if err != nil {
		return 0, err
	}
	s.rowBytes = divideUp(len(*message.body)+1, rows)
	if rows > 1 && len(*message.body) > target+target/2 {
		buffers.Put(message.body)
		return 0, nil
	}
	return rows, s.send(part, message)
}

func divideUp(total, by int) int { return (total + by - 1) / by }

// send wraps an encoded event in a response, or in several if it is too large for the client.
func (s *sender) send(e change.Event, event *encoded) error {
	before := s.response()
	s.moveTo(e.Cursor())
	s.encoder.sent(e)
	head, err := proto.Marshal(s.response())
	if err != nil {
		return err
	}
	head = append(appendFieldHead(head, responseEvent, len(event.head)+len(*event.body)), event.head...)
	if len(head)+len(*event.body) <= s.limit {
		return s.stream.SendMsg(&encoded{head: head, body: event.body})
	}
	whole := slices.Concat(event.head, *event.body)
	buffers.Put(event.body)
	return s.sendFragments(before, whole)
}

func (s *sender) sendFragments(before *feeddv1.SubscribeResponse, event []byte) error {
	size := min(targetBytes, s.limit-max(proto.Size(before), proto.Size(s.response()))-fragmentOverhead)
	for piece := range slices.Chunk(event, size) {
		event = event[len(piece):]
		response := proto.CloneOf(before)
		if len(event) == 0 {
			response = s.response()
		}
		response.Kind = &feeddv1.SubscribeResponse_Fragment{Fragment: &feeddv1.Fragment{Data: piece, Last: len(event) == 0}}
		if err := s.stream.SendMsg(response); err != nil {
			return err
		}
	}
	return nil
}

// appendFieldHead adds what goes before the content of a field that has a length.
func appendFieldHead(dst []byte, number protowire.Number, length int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.BytesType), uint64(length))
}
