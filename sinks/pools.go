package sinks

import "sync"

// Pools has the connections that the sinks of one destination share, for as long as any of them runs.
// The zero value is ready, and it is safe for concurrent use.
type Pools struct {
	mu   sync.Mutex
	open map[string]*sharedPool
}

type pool interface{ Close() }

type sharedPool struct {
	pool
	users int
}

// borrow returns the pool with a key, which it makes for the first user and closes after the last.
func borrow[P pool](p *Pools, key string, open func() P) (_ P, release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil {
		p.open = map[string]*sharedPool{}
	}
	if p.open[key] == nil {
		p.open[key] = &sharedPool{pool: open()}
	}
	shared := p.open[key]
	shared.users++
	return shared.pool.(P), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if shared.users--; shared.users == 0 {
			delete(p.open, key)
			shared.Close()
		}
	}
}
