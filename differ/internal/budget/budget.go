// Package budget counts memory against a limit.
//
// Whoever waits for memory must hold none that others wait for. Then no wait can be part of a cycle.
package budget

import (
	"context"
	"slices"
	"sync"
)

// Budget is safe for concurrent use. A nil Budget has no room.
type Budget struct {
	mu          sync.Mutex
	limit, used int64
	waiters     []*waiter
}

type waiter struct {
	bytes   int64
	granted chan struct{}
}

// New returns a budget of limit bytes.
func New(limit int64) *Budget { return &Budget{limit: limit} }

// SetLimit changes the limit. What is taken stays taken.
func (b *Budget) SetLimit(limit int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = limit
	b.grant()
}

// TryReserve takes n bytes if they are free, and nobody waits.
func (b *Budget) TryReserve(n int64) bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiters) > 0 || b.used+n > b.limit {
		return false
	}
	b.used += n
	return true
}

// Reserve waits its turn for n bytes. More than the limit is granted once nothing else is taken.
func (b *Budget) Reserve(ctx context.Context, n int64) error {
	w := &waiter{n, make(chan struct{})}
	b.mu.Lock()
	b.waiters = append(b.waiters, w)
	b.grant()
	b.mu.Unlock()
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if at := slices.Index(b.waiters, w); at >= 0 {
		b.waiters = slices.Delete(b.waiters, at, at+1)
	} else {
		b.used -= n
	}
	b.grant()
	return ctx.Err()
}

// Release gives back n bytes.
func (b *Budget) Release(n int64) {
	if n == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= n
	b.grant()
}

func (b *Budget) grant() {
	for len(b.waiters) > 0 && (b.used == 0 || b.used+b.waiters[0].bytes <= b.limit) {
		b.used += b.waiters[0].bytes
		close(b.waiters[0].granted)
		b.waiters = b.waiters[1:]
	}
}

// Used returns the bytes that are taken.
func (b *Budget) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

func (b *Budget) hasWaiters() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiters) > 0
}
