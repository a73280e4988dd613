package sqlcopy

import (
	"context"
	"slices"
	"sync"
)

// Pool is the connections that the sinks of one database share. A sink has one only during a step.
type Pool struct {
	url string
	// slots bounds the connections in use. writer is nil unless the database has one writer at a time.
	slots, writer chan struct{}

	mu   sync.Mutex
	idle []database
}

// NewPool connects to nothing yet.
func NewPool(url string, size int) *Pool {
	p := &Pool{url: url, slots: make(chan struct{}, size)}
	if _, ok := sqlitePath(url); ok {
		p.writer = make(chan struct{}, 1)
	}
	return p
}

// Close hangs up. No connection may be in use.
func (p *Pool) Close() {
	for _, db := range p.idle {
		db.close()
	}
}

// connection is a database that is borrowed from a pool.
type connection struct {
	database
	pool  *Pool
	holds []chan struct{}
}

func (p *Pool) acquire(ctx context.Context, writes bool) (_ *connection, err error) {
	c, needs := &connection{pool: p}, []chan struct{}{p.slots}
	if writes && p.writer != nil {
		needs = slices.Insert(needs, 0, p.writer)
	}
	for _, limit := range needs {
		select {
		case limit <- struct{}{}:
			c.holds = append(c.holds, limit)
		case <-ctx.Done():
			c.release(false)
			return nil, ctx.Err()
		}
	}
	if c.database = p.takeIdle(); c.database != nil {
		return c, nil
	}
	if path, ok := sqlitePath(p.url); ok {
		c.database, err = openSQLite(ctx, path)
	} else {
		c.database, err = openPostgres(ctx, p.url)
	}
	if err != nil {
		c.release(false)
		return nil, err
	}
	return c, nil
}

func (p *Pool) takeIdle() database {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		db := p.idle[len(p.idle)-1]
		if p.idle = p.idle[:len(p.idle)-1]; !db.isStale() {
			return db
		}
		db.close()
	}
	return nil
}

// release keeps the connection for others if it is in no transaction. Otherwise it hangs up, which rolls back.
func (c *connection) release(clean bool) {
	if clean {
		c.pool.mu.Lock()
		c.pool.idle = append(c.pool.idle, c.database)
		c.pool.mu.Unlock()
	} else if c.database != nil {
		c.close()
	}
	for _, limit := range c.holds {
		<-limit
	}
}

// with lends a connection for as long as use runs.
func (p *Pool) with(ctx context.Context, writes bool, use func(database) error) error {
	c, err := p.acquire(ctx, writes)
	if err != nil {
		return err
	}
	clean := false
	defer func() { c.release(clean) }()
	err = use(c)
	clean = err == nil
	return err
}
