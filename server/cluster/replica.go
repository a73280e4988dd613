package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/checkpoint/bucket"
)

// replica is a [Member] with peers.
type replica struct {
	bucket *bucket.Bucket
	self   lease // without tables
	logger *slog.Logger

	wake    chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}
	workers sync.WaitGroup

	mu     sync.Mutex
	shares map[tableID]*tableShare
	peers  []lease
	expiry *time.Timer
	closed bool
	fault  error
}

// tableShare is this replica's interest in one table. It is claimed in the lease for as long as any work runs.
type tableShare struct {
	offers, running int
	claimed         bool
	// lastHeld is when a replica was last seen to hold the table, or else when it was first offered.
	lastHeld time.Time
	// holding is set while work may run, and ends with end.
	holding context.Context
	end     context.CancelFunc
	// begun is closed, and replaced, when the replica begins to hold the table.
	begun chan struct{}
}

func (s *tableShare) begin() {
	s.holding, s.end = context.WithCancel(context.Background())
	close(s.begun)
	s.begun = make(chan struct{})
}

func (s *tableShare) revoke() {
	if s.holding != nil {
		s.end()
		s.holding = nil
	}
}

// Join finds or creates the bucket of leases and starts renewing one. The context bounds only the joining.
// The connection should not be one that carries bulk data, behind which a renewal would wait.
func Join(ctx context.Context, js jetstream.JetStream, config Config) (Member, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	wanted := cmp.Or(time.Duration(config.Lease), defaultLease)
	name := cmp.Or(config.Bucket, defaultBucket)
	b, err := bucket.Open(ctx, js, bucket.Options{Name: name, Description: "feedd leases", Replicas: config.Replicas, TTL: wanted, MaxBytes: 64 << 20})
	if err != nil {
		return nil, err
	}
	if err := checkTTL(name, b.TTL()); err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	r := &replica{
		bucket: b, self: lease{key: rand.Text(), name: cmp.Or(config.Name, host, "feedd")},
		logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		wake:   make(chan struct{}, 1), stopped: make(chan struct{}), shares: map[tableID]*tableShare{},
	}
	if config.Lease != 0 && b.TTL() != wanted {
		r.logger.Warn("the bucket's TTL overrides the configured lease", "bucket", name, "ttl", b.TTL())
	}
	ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	go r.run(ctx)
	return r, nil
}

func (r *replica) Own(ctx context.Context, table string, work func(context.Context)) {
	s := r.offer(idOf(table))
	if s == nil {
		return
	}
	defer r.workers.Done()
	defer r.update(func() { s.offers-- })
	for ctx.Err() == nil {
		holding, begun := r.enter(s)
		if holding == nil {
			select {
			case <-begun:
			case <-ctx.Done():
			case <-r.stopped:
				return
			}
		} else if lost := r.serve(ctx, holding, s, work); !lost {
			return
		}
	}
}

func (r *replica) offer(id tableID) (s *tableShare) {
	r.update(func() {
		if r.closed {
			return
		}
		if s = r.shares[id]; s == nil {
			s = &tableShare{lastHeld: time.Now(), begun: make(chan struct{})}
			r.shares[id] = s
		}
		s.offers++
		r.workers.Add(1)
	})
	return s
}

// enter counts the caller as running if the table is held, and otherwise gives it something to wait for.
func (r *replica) enter(s *tableShare) (holding context.Context, begun <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.holding != nil {
		s.running++
	}
	return s.holding, s.begun
}

func (r *replica) serve(ctx, holding context.Context, s *tableShare, work func(context.Context)) (lost bool) {
	defer r.update(func() { s.running-- })
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(holding, cancel)()
	work(ctx)
	return holding.Err() != nil
}

// update makes a change that the peers should hear of soon.
func (r *replica) update(apply func()) {
	r.mu.Lock()
	apply()
	r.mu.Unlock()
	r.nudge()
}

func (r *replica) nudge() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *replica) Owner(table string) string {
	name, _ := r.holder(table)
	return name
}

func (r *replica) HeldElsewhere(table string) bool {
	_, isPeer := r.holder(table)
	return isPeer
}

// holder says which replica holds a table, since several may have one name.
func (r *replica) holder(table string) (name string, isPeer bool) {
	id := idOf(table)
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.shares[id]; s != nil && s.holding != nil {
		return r.self.name, false
	}
	for _, peer := range r.peers {
		if peer.tables[id] {
			return peer.name, true
		}
	}
	return "", false
}

func (r *replica) Vacant(table string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.shares[idOf(table)]
	return s != nil && s.offers > 0 && time.Since(s.lastHeld) > r.bucket.TTL()
}

func (r *replica) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fault
}

func (r *replica) Close() error {
	r.stop()
	<-r.stopped
	r.update(func() { r.closed = true })
	r.revokeAll()
	r.workers.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if err := r.bucket.Delete(ctx, r.self.key); err != nil {
		r.logger.Warn("the lease is left to expire", "error", err)
	}
	return nil
}
