package jetstream

import (
	"cmp"
	"context"
	"maps"
	"math"
	"reflect"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/emitter/jetstream/internal/window"
)

// metaMaxAge is where a stream's metadata keeps an age that it had as a limit of the server's, which would not wait for consumers.
const metaMaxAge = "feedd.max_age"

// placeholderMessages is the limit that streams were once made with. It stands for the default size.
const placeholderMessages = defaultMaxBytes / 256

// window returns a stream's size, and its limits: those of the settings, else its own, else the defaults.
func (c Config) window(info *natsjs.StreamInfo) window.Size {
	own := info.Config
	if own.MaxMsgs == placeholderMessages {
		own.MaxMsgs = 0
	}
	kept, _ := time.ParseDuration(own.Metadata[metaMaxAge])
	return window.Size{
		Bytes: int64(info.State.Bytes), Messages: int64(info.State.Msgs),
		MaxBytes:    cmp.Or(int64(c.MaxBytes), max(0, own.MaxBytes), defaultMaxBytes),
		MaxMessages: cmp.Or(c.MaxMessages, max(0, own.MaxMsgs), math.MaxInt64),
		MaxAge:      cmp.Or(time.Duration(c.MaxAge), own.MaxAge, max(0, kept), defaultMaxAge),
	}
}

// limit returns the stream's settings with nothing left by which the server would drop a message, and with the limits that are set.
// A server sets a stream's max_bytes aside, which it cannot do for a thousand quiet tables, so it is not told the default.
func (c Config) limit(stream natsjs.StreamConfig, holds natsjs.StreamState) natsjs.StreamConfig {
	if stream.MaxAge > 0 {
		stream.Metadata = maps.Clone(stream.Metadata)
		stream.Metadata[metaMaxAge] = stream.MaxAge.String()
	}
	stream.Retention, stream.Discard, stream.MaxAge, stream.MaxMsgsPerSubject = natsjs.LimitsPolicy, natsjs.DiscardNew, 0, -1
	// A direct get may be answered by a replica or a mirror that is behind.
	stream.AllowDirect = false
	if stream.Replicas = cmp.Or(c.Replicas, stream.Replicas); stream.MaxMsgs == placeholderMessages {
		stream.MaxMsgs = -1
	}
	// A limit below what the stream holds would drop the difference. Until the window has shrunk, it is feedd's alone.
	if c.MaxBytes > 0 && holds.Bytes <= uint64(c.MaxBytes) {
		stream.MaxBytes = int64(c.MaxBytes)
	}
	if c.MaxMessages > 0 && holds.Msgs <= uint64(c.MaxMessages) {
		stream.MaxMsgs = c.MaxMessages
	}
	return stream
}

// applyLimits brings the stream's settings up to date.
func (s *session) applyLimits(ctx context.Context) error {
	info := s.stream.CachedInfo()
	wanted := s.job.Config.limit(info.Config, info.State)
	if reflect.DeepEqual(wanted, info.Config) {
		return nil
	}
	_, err := s.job.JS.UpdateStream(ctx, wanted)
	return explain("change the limits of the stream "+s.Stream, err)
}
