package jetstream

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint/bucket"
	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
)

// The headers of an atomic batch.
const (
	headerBatchID       = "Nats-Batch-Id"
	headerBatchSequence = "Nats-Batch-Sequence"
	headerBatchCommit   = "Nats-Batch-Commit"
)

// slowestLink is the rate, in bytes a second, below which a batch is given up.
const slowestLink = 256 << 10

// send publishes messages [from, to) of a chunk, one batch at a time, and returns once the server has acknowledged them all.
func (s *session) send(ctx context.Context, chunk *frame.Chunk, from, to int) (err error) {
	fast := false
	if s.mayGoFast(chunk, to-from) {
		if s.mode.left == 0 {
			from, err = s.timeBoth(ctx, chunk, from, to)
		}
		fast = err == nil && s.mode.spend() && to-from >= timedMessages && s.enableFast(ctx)
	}
	if fast {
		err = s.sendFast(ctx, chunk, from, to)
	} else if err == nil {
		err = s.sendAtomic(ctx, chunk, from, to)
	}
	if errors.Is(err, nats.ErrMaxPayload) || bucket.Code(err) == codeMessageTooBig {
		return change.Errorf(change.Unsupported, "NATS took larger messages when the step began: raise max_payload and max_msg_size again, or %s", s.resetAdvice())
	}
	return explain("publish to the stream "+s.Stream, err)
}

// sendAtomic publishes messages [from, end) in atomic batches, as large as the server takes.
func (s *session) sendAtomic(ctx context.Context, chunk *frame.Chunk, from, end int) error {
	singly := s.isFasterSingly(chunk)
	for from < end {
		to := min(end, from+s.batchLimit)
		if singly {
			to = from + 1
		}
		err := s.sendBatch(ctx, chunk, from, to)
		if bucket.Code(err) == codeBatchTooLarge && to-from > 1 {
			s.batchLimit = (to - from) / 2
			continue
		}
		if err != nil {
			return err
		}
		from = to
	}
	return nil
}

// isFasterSingly reports whether a round trip for each message costs less than the server's staging of a batch, which writes it twice.
func (s *session) isFasterSingly(chunk *frame.Chunk) bool {
	const largeMessage, nearServer = 256 << 10, 2 * time.Millisecond
	if chunk.Len() < 2 || chunk.Bytes()/chunk.Len() < largeMessage {
		return false
	}
	roundTrip, err := s.job.JS.Conn().RTT()
	return err == nil && roundTrip < nearServer
}

// sendBatch makes one attempt. The server stores the messages only if all arrive and the stream ends where the first expects.
func (s *session) sendBatch(ctx context.Context, chunk *frame.Chunk, from, to int) error {
	before := chunk.First + uint64(from) - 1
	for i, msg := range chunk.Messages(from, to) {
		switch i {
		case from:
			msg.Header.Set(natsjs.ExpectedStreamHeader, s.Stream)
			msg.Header.Set(natsjs.ExpectedLastSeqHeader, strconv.FormatUint(before, 10))
		case from + 1:
			msg.Header.Del(natsjs.ExpectedStreamHeader)
			msg.Header.Del(natsjs.ExpectedLastSeqHeader)
		}
		// One message is atomic as it is, and spares the server staging it.
		if to-from > 1 {
			if i == from {
				msg.Header.Set(headerBatchID, rand.Text()[:14])
			}
			frame.SetHeader(msg.Header, headerBatchSequence, strconv.Itoa(i-from+1))
		}
		if i == to-1 {
			if to-from > 1 {
				msg.Header.Set(headerBatchCommit, "1")
			}
			return s.commit(ctx, msg, before+uint64(to-from), timeoutOf(chunk))
		}
		if err := s.job.JS.Conn().PublishMsg(msg); err != nil {
			return err
		}
	}
	return nil
}

// commit sends a batch's last message, and waits for the server to give it the expected sequence.
func (s *session) commit(ctx context.Context, msg *nats.Msg, sequence uint64, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := s.job.JS.Conn().RequestMsgWithContext(ctx, msg)
	if err != nil {
		return err
	}
	return s.acknowledges(reply, sequence)
}

// acknowledges returns nil if the answer says that a batch is stored, and ends at the sequence.
func (s *session) acknowledges(reply *nats.Msg, sequence uint64) error {
	var ack struct {
		natsjs.PubAck
		Error *natsjs.APIError `json:"error"`
	}
	switch err := json.Unmarshal(reply.Data, &ack); {
	case ack.Error != nil:
		return ack.Error
	case reply.Header.Get("Status") == "503":
		return nats.ErrNoResponders
	case err != nil || ack.Stream != s.Stream || ack.Sequence != sequence:
		return fmt.Errorf("the answer %.100q does not acknowledge message %d", reply.Data, sequence)
	}
	return nil
}

func timeoutOf(chunk *frame.Chunk) time.Duration {
	return requestTimeout + time.Duration(chunk.Bytes())*time.Second/slowestLink
}
