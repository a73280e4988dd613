package jetstream

import (
	"context"
	"strconv"
	"time"

	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
)

const (
	// fastAPILevel is the JetStream API level of NATS 2.14, which brought fast batches.
	fastAPILevel = 4
	// metaLevel is where a stream's metadata has the level of the server that leads it.
	metaLevel = "_nats.level"
	// timedMessages is the fewest messages that are worth timing.
	timedMessages = 64
	// A choice holds for so many chunks, and for longer each time that it is confirmed.
	shortestTerm, longestTerm = 2, 512
)

// batchMode says which kind of batch the server took faster. No API tells a client
// whether the server syncs each write, which makes fast batches many times slower.
type batchMode struct {
	fast bool
	// term is how many chunks it holds for, and left how many of those are to come.
	term, left int
}

func (m *batchMode) choose(fast bool) {
	if fast != m.fast {
		m.term = 0
	}
	m.fast, m.term = fast, min(max(shortestTerm, 4*m.term), longestTerm)
	m.left = m.term
}

// spend counts a chunk, and reports whether it goes as a fast batch.
func (m *batchMode) spend() bool {
	m.left--
	return m.fast
}

// mayGoFast keeps the end of a step atomic, so that a stream at rest needs no audit.
// A server that is said to sync within a second, as the embedded one is, is taken to sync each write.
func (s *session) mayGoFast(chunk *frame.Chunk, messages int) bool {
	return messages >= timedMessages && !chunk.Cursor().Done && s.job.Config.SyncInterval.Or(defaultSyncInterval) > time.Second
}

// timeBoth chooses a kind of batch by publishing the first of messages [from, to): a quarter as a fast batch, and the rest as an atomic one.
// The quarter wins in half the time of the rest. That allows for a short round trip, but not for a distant server, whose audit would be slow.
func (s *session) timeBoth(ctx context.Context, chunk *frame.Chunk, from, to int) (next int, _ error) {
	if !s.enableFast(ctx) {
		s.mode.choose(false)
		return from, nil
	}
	next = min(to, from+frame.AtomicMessages)
	quarter := from + (next-from)/4
	began := time.Now()
	if err := s.sendFast(ctx, chunk, from, quarter); err != nil {
		return 0, err
	}
	fast := time.Since(began)
	if err := s.sendAtomic(ctx, chunk, quarter, next); err != nil {
		return 0, err
	}
	s.mode.choose(2*fast < time.Since(began)-fast)
	return next, nil
}

// enableFast reports whether the stream takes fast batches, and turns them on if they could help.
// Only a stream with one replica has its atomic batches staged on disk. An operator may add replicas at any time, so it is asked before each batch.
func (s *session) enableFast(ctx context.Context) bool {
	info, err := s.stream.Info(ctx)
	if err != nil {
		return false // The atomic batch meets the same fault, and reports it.
	}
	config := info.Config
	if level, _ := strconv.Atoi(config.Metadata[metaLevel]); level < fastAPILevel || config.Replicas > 1 {
		return false
	}
	if config.AllowBatchPublish {
		return true
	}
	config.AllowBatchPublish = true
	stream, err := s.job.JS.UpdateStream(ctx, config)
	if err != nil {
		s.Logger.Debug("the stream keeps to atomic batches", "error", err)
	}
	return err == nil && stream.CachedInfo().Config.AllowBatchPublish
}
