package jetstream

import (
	"cmp"
	"context"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/checkpoint/bucket"
)

const (
	// defaultMaxMessages is more than the default size can hold, so it binds only a stream without that limit.
	defaultMaxMessages = defaultMaxBytes / 256
	// A server sets a stream's max_bytes aside, which it cannot do for a thousand quiet tables.
	// So the default is claimed only by a stream that has grown to claimAt.
	claimAt = defaultMaxBytes / 32
)

// limit applies the limits that are set. Others stay as an operator may have left them.
func (c Config) limit(stream natsjs.StreamConfig) natsjs.StreamConfig {
	if c.MaxBytes > 0 && stream.MaxMsgs == defaultMaxMessages {
		stream.MaxMsgs = -1
	}
	stream.MaxAge, stream.Replicas = c.MaxAge.Or(stream.MaxAge), cmp.Or(c.Replicas, stream.Replicas)
	stream.MaxBytes, stream.MaxMsgs = cmp.Or(int64(c.MaxBytes), stream.MaxBytes), cmp.Or(c.MaxMessages, stream.MaxMsgs)
	if stream.MaxAge > 0 {
		stream.Duplicates = min(stream.Duplicates, stream.MaxAge)
	}
	return stream
}

// applyLimits brings a stream's limits up to date.
func (s *session) applyLimits(ctx context.Context, info *natsjs.StreamInfo) error {
	has, wants := info.Config, s.Config.limit(info.Config)
	s.unclaimed, s.size = wants.MaxBytes <= 0, int64(info.State.Bytes)
	if wants.MaxAge == has.MaxAge && wants.MaxBytes == has.MaxBytes && wants.MaxMsgs == has.MaxMsgs && wants.Replicas == has.Replicas {
		return nil
	}
	_, err := s.js.UpdateStream(ctx, wants)
	return explain("change the limits of the stream "+has.Name, err)
}

// claimSpace gives a stream that has grown its default size, or the count that comes to as much if the server cannot set that aside.
func (s *session) claimSpace(ctx context.Context) error {
	if !s.unclaimed || s.size < claimAt {
		return nil
	}
	info, err := s.stream.Info(ctx)
	if err != nil {
		return explain("look up the stream "+s.ledger.Stream, err)
	}
	config := info.Config
	if s.unclaimed, s.size = config.MaxBytes <= 0, int64(info.State.Bytes); !s.unclaimed || s.size < claimAt/2 {
		return nil
	}
	s.unclaimed, config.MaxBytes = false, defaultMaxBytes
	_, err = s.js.UpdateStream(ctx, config)
	if code := bucket.Code(err); code == codeCannotReserve || code == codeAccountFull || code == codeServerFull || code == codeNoPeers || code == codeMaxBytesExceeded {
		count := max(1, defaultMaxBytes*int64(info.State.Msgs)/s.size)
		config.MaxBytes, config.MaxMsgs = -1, min(count, cmp.Or(s.Config.MaxMessages, count))
		s.Logger.Warn("NATS cannot set 1GiB aside for the stream, so it is bounded by count: set max_bytes to what it can spare", "table", s.Feed.Name(), "messages", config.MaxMsgs)
		_, err = s.js.UpdateStream(ctx, config)
	}
	return explain("change the limits of the stream "+config.Name, err)
}
