package jetstream

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
)

const (
	// Large batches may take one in slotShare of the budget.
	slotShare = 4
	// If no slot changes hands for slotPatience, those that have them are stalled.
	slotPatience = 3 * time.Second
	// A NATS server keeps a stream's last block, of up to blockBytes, in memory until blockTime after the last write. No setting changes that.
	blockBytes, blockTime = 8 << 20, 10 * time.Second
)

// Slots bounds how many large batches the jobs that share it fill and send at once.
type Slots struct {
	taken chan struct{}
	// moved is when a slot was last taken.
	moved atomic.Pointer[time.Time]
	// blocks paces the filling of the embedded server's blocks, so that those in memory take about the budget.
	blocks *rate.Limiter
}

// NewSlots returns the slots for a budget of memory.
func NewSlots(memory int64) *Slots {
	s := &Slots{taken: make(chan struct{}, max(2, memory/slotShare/frame.ChunkBytes))}
	memory = max(memory, 2*slotShare*blockBytes)
	s.blocks = rate.NewLimiter(rate.Limit(float64(memory)/blockTime.Seconds()), int(memory/slotShare))
	s.moved.Store(new(time.Now()))
	return s
}

// take waits for a slot, unless all are with stalled jobs. The caller then makes do with a small batch.
func (s *Slots) take(ctx context.Context) (release func(), ok bool) {
	for ctx.Err() == nil {
		select {
		case s.taken <- struct{}{}:
			s.moved.Store(new(time.Now()))
			return func() { <-s.taken }, true
		case <-time.After(max(slotPatience-time.Since(*s.moved.Load()), time.Millisecond)):
			if len(s.taken) == cap(s.taken) && time.Since(*s.moved.Load()) >= slotPatience {
				return nil, false
			}
		case <-ctx.Done():
		}
	}
	return nil, false
}

// blockUse is how much a stream has lately been charged for its block.
type blockUse struct {
	since time.Time
	bytes int
}

// fill waits until the embedded server has room for a large batch. A stream pays for one block in each blockTime, however
// much it writes, so only many streams at once are slowed.
func (s *Slots) fill(ctx context.Context, use *blockUse, bytes int) error {
	if time.Since(use.since) > blockTime {
		*use = blockUse{since: time.Now()}
	}
	if bytes = min(bytes, blockBytes-use.bytes); bytes == 0 {
		return nil
	}
	use.bytes += bytes
	return s.blocks.WaitN(ctx, bytes)
}
