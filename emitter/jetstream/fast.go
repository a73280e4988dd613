package jetstream

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
)

// A message's reply subject ends in what it does to its fast batch.
const fastStart, fastAppend, fastCommit = ".0.$FI", ".1.$FI", ".2.$FI"

// sendFast publishes messages [from, to), three or more, as a fast batch, which the server stores as they come.
// Each names the sequence that it expects, and in the mode "fail" one that is missing or refused ends the batch.
// So the stream gets a prefix, and nothing after a foreign message. A second batch in flight would not end with the first.
func (s *session) sendFast(ctx context.Context, chunk *frame.Chunk, from, to int) (err error) {
	defer func() {
		if err != nil {
			s.mode.choose(false) // Fast batches may be the cause.
		}
	}()
	// The inbox's last token is the batch's ID. A message gets two answers at most.
	inbox, replies := s.job.JS.Conn().NewInbox(), make(chan *nats.Msg, 2*(to-from)+1)
	subscription, err := s.job.JS.Conn().ChanSubscribe(inbox+".>", replies)
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	prefix := inbox + "." + strconv.Itoa(to-from) + ".fail."
	for i, msg := range chunk.Messages(from, to) {
		operation := fastAppend
		switch i {
		case from:
			operation = fastStart
			msg.Header.Set(natsjs.ExpectedStreamHeader, s.Stream)
		case from + 1:
			msg.Header.Del(natsjs.ExpectedStreamHeader)
		case to - 1:
			operation = fastCommit
		}
		msg.Reply = prefix + strconv.Itoa(i-from+1) + operation
		frame.SetHeader(msg.Header, natsjs.ExpectedLastSeqHeader, strconv.FormatUint(chunk.First+uint64(i)-1, 10))
		if err := s.job.JS.Conn().PublishMsg(msg); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeoutOf(chunk))
	defer cancel()
	for {
		select {
		case reply := <-replies:
			if !isProgress(reply) {
				return s.acknowledges(reply, chunk.First+uint64(to)-1)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func isProgress(reply *nats.Msg) bool {
	var answer struct{ Type string }
	return json.Unmarshal(reply.Data, &answer) == nil && answer.Type == "ack"
}

// audit reads a fast batch back from the stream's last message to its first. A batch outlives a message that passes
// its checks and then finds the account full, so a foreign message that came at that instant could be inside it.
func (s *session) audit(ctx context.Context, m *stored) (err error) {
	for err == nil && m != nil && m.continuesFastBatch() {
		m, err = s.read(ctx, m.Sequence-1)
	}
	return err
}

// The first message of any batch names the stream, and the others of an atomic one name no sequence.
func (m *stored) continuesFastBatch() bool {
	return m.Header.Get(natsjs.ExpectedLastSeqHeader) != "" && m.Header.Get(natsjs.ExpectedStreamHeader) == ""
}
