package jetstream

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint/bucket"
)

// The server's error codes that the client library has no name for.
const (
	codeAccountFull      natsjs.ErrorCode = 10002
	codeServerFull       natsjs.ErrorCode = 10023
	codeCannotReserve    natsjs.ErrorCode = 10047
	codeInvalidConfig    natsjs.ErrorCode = 10052
	codeMessageTooBig    natsjs.ErrorCode = 10054
	codeSubjectOverlap   natsjs.ErrorCode = 10065
	codeNotClustered     natsjs.ErrorCode = 10074
	codeStoreFailed      natsjs.ErrorCode = 10077
	codeNoPeers          natsjs.ErrorCode = 10005
	codeMaxBytesRequired natsjs.ErrorCode = 10113
	codeMaxBytesExceeded natsjs.ErrorCode = 10122
	codeBatchTooLarge    natsjs.ErrorCode = 10199
)

// damageFaults is how often a stream must look damaged to stop a job: a deposed NATS leader may have answered.
const damageFaults = 4

var errDisconnected = change.Errorf(change.Unavailable, "there is no connection to NATS")

func (s *session) resetAdvice() string {
	return "start a new stream, which begins with truncate and the table's rows, with " + s.Command("reset")
}

// damaged is for a stream that is not what the journal says. It ends the sentence with the way out.
func (s *session) damaged(format string, args ...any) error {
	reason := change.Damaged
	if s.damage++; s.damage < damageFaults {
		reason = change.Unavailable
	}
	return change.Errorf(reason, "the stream %s of table %q %s: %s", s.Stream, s.Feed.Name(), fmt.Sprintf(format, args...), s.resetAdvice())
}

// explain gives an error of the server or the connection its reason.
func explain(action string, err error) error {
	switch code := bucket.Code(err); {
	case err == nil || errors.Is(err, context.Canceled):
		return err
	case code == codeAccountFull, code == codeServerFull, code == codeCannotReserve, code == codeStoreFailed:
		return change.Errorf(change.Unavailable, "cannot %s (%w): give JetStream more room or lower max_bytes, and restart its server if its disk was full; nothing is lost", action, err)
	case code == codeNoPeers:
		return change.Errorf(change.Unavailable, "cannot %s (%w): start more NATS servers, or lower replicas or max_bytes", action, err)
	case code == codeNotClustered:
		return change.Errorf(change.InvalidArgument, "cannot %s with several replicas on a single NATS server: leave replicas out", action)
	case code == codeInvalidConfig, code == codeMaxBytesExceeded:
		return change.Errorf(change.InvalidArgument, "cannot %s (%w): correct the table's settings for NATS", action, err)
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, natsjs.ErrJetStreamNotEnabled), errors.Is(err, natsjs.ErrJetStreamNotEnabledForAccount):
		return change.Errorf(change.Unavailable, "cannot %s (%w): check that JetStream is on for this account and has a quorum, and restart its server if its disk was full", action, err)
	default:
		return change.Errorf(change.Unavailable, "cannot %s: %w", action, err)
	}
}
