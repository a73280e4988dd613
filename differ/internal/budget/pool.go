package budget

import (
	"context"
	"sync/atomic"
)

// Pool is a budget of which a part is kept for small requests, so that a small commit never waits behind a large one.
type Pool struct {
	small, large Budget
	// mostSmall is the largest request that counts as small.
	mostSmall atomic.Int64
}

// Lease is memory from a [Pool]. The zero value is none.
type Lease struct {
	from  *Budget
	bytes int64
}

// NewPool returns a pool of limit bytes.
func NewPool(limit int64) *Pool {
	p := &Pool{}
	p.SetLimit(limit)
	return p
}

// SetLimit changes the limit. What is taken stays taken.
func (p *Pool) SetLimit(limit int64) {
	small := limit / 6
	p.small.SetLimit(small)
	p.large.SetLimit(limit - small)
	p.mostSmall.Store(small / 4)
}

// TryReserve takes n bytes if they are free, and nobody waits for them.
func (p *Pool) TryReserve(n int64) (lease Lease, ok bool) {
	switch {
	case p.large.TryReserve(n):
		return Lease{&p.large, n}, true
	case n <= p.mostSmall.Load() && p.small.TryReserve(n):
		return Lease{&p.small, n}, true
	}
	return Lease{}, false
}

// Reserve waits its turn for n bytes. A request past the limit runs alone, but for small ones.
func (p *Pool) Reserve(ctx context.Context, n int64) (Lease, error) {
	if lease, ok := p.TryReserve(n); ok {
		return lease, nil
	}
	from := &p.large
	if n <= p.mostSmall.Load() {
		from = &p.small
	}
	if err := from.Reserve(ctx, n); err != nil {
		return Lease{}, err
	}
	return Lease{from, n}, nil
}

// Contended reports whether anybody waits.
func (p *Pool) Contended() bool { return p.large.hasWaiters() || p.small.hasWaiters() }

// Used returns the bytes that are taken.
func (p *Pool) Used() int64 { return p.large.Used() + p.small.Used() }

// Shrink gives back all but n bytes.
func (l *Lease) Shrink(n int64) {
	if n < l.bytes {
		l.from.Release(l.bytes - n)
		l.bytes = n
	}
}

// Release gives back all. It may be called again.
func (l *Lease) Release() { l.Shrink(0) }
