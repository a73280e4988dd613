package cluster

import (
	"context"
	"time"

	"github.com/feedd/feedd/change"
)

func checkTTL(bucket string, ttl time.Duration) error {
	if ttl < minLease {
		return change.Errorf(change.InvalidArgument, "the NATS bucket %s needs a TTL of %s or more to hold leases: delete it, or name another", bucket, minLease)
	}
	return nil
}

// run renews the lease at an interval, and sooner when there is news.
func (r *replica) run(ctx context.Context) {
	defer close(r.stopped)
	interval := r.bucket.TTL() / renewalsPerLease
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	failing := false
	for {
		err := r.renew(ctx, interval)
		if err != nil && !failing && ctx.Err() == nil {
			r.logger.Warn("cannot renew the lease; this replica stops publishing if that lasts", "error", err)
		}
		r.mu.Lock()
		r.fault = err
		r.mu.Unlock()
		if failing = err != nil; failing {
			r.nudge()
		}
		// The pause gathers a burst of news into one write.
		select {
		case <-time.After(interval / 20):
		case <-ctx.Done():
			return
		}
		select {
		case <-ticker.C:
		case <-r.wake:
		case <-ctx.Done():
			return
		}
	}
}

// renew writes the lease, then reads the others', then acts on them. The order is what keeps two holders apart.
func (r *replica) renew(ctx context.Context, interval time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, 2*interval)
	defer cancel()
	// The server counts from a later moment, so work has half an interval or more to stop in.
	safeUntil := time.Now().Add(r.bucket.TTL() - interval/2)
	written := r.nextLease()
	data, err := written.marshal()
	if err != nil {
		return err
	}
	revision, err := r.bucket.Put(ctx, written.key, data)
	if err != nil {
		return err
	}
	peers, err := r.readPeers(ctx, revision)
	if err != nil {
		return err
	}
	r.rebalance(written, peers, safeUntil)
	return nil
}

// nextLease drops the claims that no work needs any more, and returns the lease to write.
func (r *replica) nextLease() lease {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.self
	next.tables = make(map[tableID]bool, len(r.shares))
	for id, s := range r.shares {
		if s.offers == 0 {
			s.revoke()
			delete(r.shares, id)
			continue
		}
		next.tables[id] = s.claimed || s.running > 0
	}
	return next
}

func (r *replica) readPeers(ctx context.Context, written uint64) ([]lease, error) {
	keys, revision, err := r.bucket.Keys(ctx, "*")
	if err != nil {
		return nil, err
	}
	if revision < written {
		return nil, change.Errorf(change.Unavailable, "a NATS server that is behind answered for the leases")
	}
	var peers []lease
	for _, key := range keys {
		if key == r.self.key {
			continue
		}
		entry, err := r.bucket.Get(ctx, key)
		if err != nil {
			return nil, err
		}
		if !entry.Live {
			continue
		}
		// A stray key holds no table, but a newer replica's lease may hold any.
		if peer, err := parseLease(key, entry.Value); err == nil {
			peers = append(peers, peer)
		} else if change.ReasonOf(err) != change.Damaged {
			return nil, err
		}
	}
	return peers, nil
}

// rebalance claims, starts and stops tables in the light of leases that were read after written was stored.
func (r *replica) rebalance(written lease, peers []lease, safeUntil time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	left := time.Until(safeUntil)
	if left <= 0 {
		return // The process was paused, and what it read is old.
	}
	if r.expiry != nil {
		r.expiry.Stop()
	}
	r.expiry = time.AfterFunc(left, r.revokeAll)
	r.peers = peers
	var taken, given int
	for id, s := range r.shares {
		belongs, peerClaims := r.self.placement(id, peers)
		if s.claimed != belongs {
			s.claimed = belongs
			r.nudge()
		}
		switch {
		case !belongs && s.holding != nil:
			s.revoke()
			given++
		case belongs && !peerClaims && written.tables[id] && s.holding == nil && s.running == 0:
			s.begin()
			taken++
		}
		if peerClaims || s.holding != nil {
			s.lastHeld = time.Now()
		}
	}
	if taken+given > 0 {
		r.logger.Info("tables moved between replicas", "taken", taken, "given", given, "replicas", len(peers)+1)
	}
}

// revokeAll stops all work, because the lease is about to end.
func (r *replica) revokeAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.shares {
		s.revoke()
	}
	r.peers = nil
	if r.closed && r.expiry != nil {
		r.expiry.Stop()
	}
}
