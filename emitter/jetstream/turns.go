package jetstream

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
)

const (
	// Large batches may take one in turnShare of the budget.
	turnShare = 4
	// If no turn changes hands for turnPatience, those that have them are stalled.
	turnPatience = 3 * time.Second
	// A NATS server keeps a stream's last block, of up to blockBytes, in memory until blockTime after the last write. No setting changes that.
	blockBytes, blockTime = 8 << 20, 10 * time.Second
)

// Turns bounds how many large batches the jobs that share it fill and send at once.
type Turns struct {
	taken chan struct{}
	// moved is when a turn was last taken.
	moved atomic.Pointer[time.Time]
	// blocks paces the filling of the embedded server's blocks, so that those in memory take about the budget.
	blocks *rate.Limiter
}

// NewTurns returns the turns for a budget of memory.
func NewTurns(memory int64) *Turns {
	t := &Turns{taken: make(chan struct{}, max(2, memory/turnShare/frame.ChunkBytes))}
	memory = max(memory, 2*turnShare*blockBytes)
	t.blocks = rate.NewLimiter(rate.Limit(float64(memory)/blockTime.Seconds()), int(memory/turnShare))
	t.moved.Store(new(time.Now()))
	return t
}

// take waits for a turn, unless all are with stalled jobs. The caller then makes do with a small batch.
func (t *Turns) take(ctx context.Context) (release func(), ok bool) {
	for ctx.Err() == nil {
		select {
		case t.taken <- struct{}{}:
			t.moved.Store(new(time.Now()))
			return func() { <-t.taken }, true
		case <-time.After(max(turnPatience-time.Since(*t.moved.Load()), time.Millisecond)):
			if len(t.taken) == cap(t.taken) && time.Since(*t.moved.Load()) >= turnPatience {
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
func (t *Turns) fill(ctx context.Context, use *blockUse, bytes int) error {
	if time.Since(use.since) > blockTime {
		*use = blockUse{since: time.Now()}
	}
	if bytes = min(bytes, blockBytes-use.bytes); bytes == 0 {
		return nil
	}
	use.bytes += bytes
	return t.blocks.WaitN(ctx, bytes)
}
