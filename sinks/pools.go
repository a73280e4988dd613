package sinks

import (
	"cmp"
	"fmt"
	"sync"
)

const defaultConnections = 4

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

// borrow returns the pool for the job's destination, which it makes for the first user.
func borrow[P pool](j *Job, open func(size int) P) P {
	c, p := j.Config, j.Pools
	size := cmp.Or(c.Connections, defaultConnections)
	j.borrowed = fmt.Sprintf("%q", []any{c.kind(), c.url(), fmt.Sprint(size), c.Headers, c.CAFile, c.CertFile, c.KeyFile})
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil {
		p.open = map[string]*sharedPool{}
	}
	if p.open[j.borrowed] == nil {
		p.open[j.borrowed] = &sharedPool{pool: open(size)}
	}
	p.open[j.borrowed].users++
	return p.open[j.borrowed].pool.(P)
}

// release closes the job's pool, if it has one and was its last user.
func (j *Job) release() {
	j.Pools.mu.Lock()
	defer j.Pools.mu.Unlock()
	if shared := j.Pools.open[j.borrowed]; shared != nil {
		if shared.users--; shared.users == 0 {
			delete(j.Pools.open, j.borrowed)
			shared.Close()
		}
	}
}
