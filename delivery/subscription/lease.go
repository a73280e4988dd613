package subscription

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/internal/retry"
)

// Clocks that disagree can only make a reader wait or lose its place early:
// it is the secret, not the lease, that keeps a former reader from acknowledging.
const (
	leaseLength = 12 * time.Second
	renewEvery  = leaseLength / 3
	// A stream of many readers has longer leases, so that it renews no more than so many each second.
	renewalsPerSecond = 25
	// A reader that restarts can arrive before its old stream has been seen to end.
	attachTimeout, attachPause = time.Second, 100 * time.Millisecond
	releaseTimeout             = time.Second
)

// ErrBusy is the cause of the error for a second reader.
var ErrBusy = errors.New("already has a reader")

// Claim asks for a subscription.
type Claim struct {
	Table, Name string
	// Shard must be one that the caller's [Worker] holds. It is taken from any former reader with the same Tables.
	Shard change.Shard
	// Tables is the table or the pattern under which that worker has joined. Each has its own workers, who divide all the shards.
	Tables string
	// Readers is how many the caller's stream has, if it has several.
	Readers int
	// Options must be empty or the subscription's own.
	Options Options
	// Server names this server, alike after a restart, which then need not wait for its own old leases.
	Server string
	// Cursor and Receipt come from a reader that lost its stream, and wants to go on from there.
	Cursor  change.Cursor
	Receipt string
}

// Attach makes the caller the subscription's one reader. The context that it
// returns ends, with the reason as its cause, when the reader loses the subscription.
func (r *Registry) Attach(ctx context.Context, claim Claim) (*Reader, context.Context, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	reader := &Reader{registry: r, key: keyOf(claim.Table, claim.Name, claim.Shard.Number), id: rand.Text(), cancel: cancel, renewing: make(chan struct{})}
	reader.renewal = max(renewEvery, time.Duration(claim.Readers)*time.Second/renewalsPerSecond)
	// Known here before its lease is stored, or another call could take that lease for a leftover.
	r.mu.Lock()
	r.readers[reader.id] = reader
	r.mu.Unlock()

	err := reader.take(ctx, claim)
	for deadline := time.Now().Add(attachTimeout); errors.Is(err, ErrBusy) && time.Now().Before(deadline) && retry.Sleep(ctx, attachPause) == nil; {
		err = reader.take(ctx, claim)
	}
	if err != nil {
		reader.forget()
		return nil, nil, err
	}
	go reader.renew(ctx)
	return reader, ctx, nil
}

func (r *Reader) take(ctx context.Context, claim Claim) error {
	var former string
	_, err := r.registry.update(ctx, r.key, func(e *entry) (bool, error) {
		r.Subscription, former = e.subscription(), e.Lease.Reader
		if err := cmp.Or(r.Accepts(claim.Options, claim.Shard.Of), delivery.RefuseCopy(e.Journal, r.registry.flags)); err != nil {
			return false, err
		}
		if err := r.position(e, claim); err != nil {
			return false, err
		}
		e.Lease = lease{Server: claim.Server, Reader: r.id, Until: r.leaseEnd(), Tables: claim.Tables}
		return true, nil
	})
	if err == nil {
		r.registry.evict(former, superseded(r.key))
	}
	return err
}

// checkFree refuses a new reader while another has the subscription. The workers of one table or pattern take shards from each other.
func (r *Reader) checkFree(held lease, claim Claim) error {
	leftover := held.Server == claim.Server && r.registry.local(held.Reader) == nil
	switch {
	case !r.Active || leftover:
		return nil
	case r.Shards == 0:
		return change.Errorf(change.Conflict,
			"subscription %q of table %s %w: stop that one, or use another name", r.Name, r.Table, ErrBusy)
	case held.Tables != claim.Tables:
		return change.Errorf(change.Conflict,
			"subscription %q of table %s %w, which has asked for %.200q: give all its workers the same table or pattern", r.Name, r.Table, ErrBusy, held.Tables)
	default:
		return nil
	}
}

// position decides where the reader starts, and under which secret.
func (r *Reader) position(e *entry, claim Claim) error {
	if claim.Receipt == "" {
		if err := r.checkFree(e.Lease, claim); err != nil {
			return err
		}
		e.Secret, e.Sequence = []byte(rand.Text()), 0
		for i := range e.Steps {
			e.Steps[i].Number = 0
		}
	}
	r.step = e.Sequence
	if claim.Receipt != "" {
		step, err := e.check(claim.Cursor, claim.Receipt)
		if err != nil {
			return err
		}
		if e.isBefore(step, claim.Cursor) {
			r.Cursor, r.step = claim.Cursor, step
		}
	}
	_, owed := splitAt(e.Steps, r.step, r.Cursor)
	r.secret, r.sent, r.pending = e.Secret, r.Cursor, journal.Starts(owed)
	return nil
}

func (r *Reader) leaseEnd() time.Time { return time.Now().Add(r.renewal * (leaseLength / renewEvery)) }

func (r *Reader) renew(ctx context.Context) {
	defer close(r.renewing)
	for until := r.leaseEnd(); retry.Sleep(ctx, r.renewal) == nil; {
		next := r.leaseEnd()
		attempt, cancel := context.WithDeadline(ctx, until)
		err := r.edit(attempt, func(e *entry) { e.Lease.Until = next })
		cancel()
		switch reason := change.ReasonOf(err); {
		case err == nil:
			until = next
		case reason != change.Unavailable && reason != "":
			r.cancel(err)
		case time.Until(until) <= r.renewal:
			r.cancel(change.Errorf(change.Unavailable, "the hold on subscription %q of table %s cannot be renewed: %w", r.key.Name, r.key.Table, err))
		}
	}
}

// Close gives the subscription up. The reader's receipts stay good until it has another.
func (r *Reader) Close() {
	r.cancel(nil)
	<-r.renewing
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	_ = r.edit(ctx, func(e *entry) { e.Lease = lease{} }) // a lease that stays behind lapses by itself
	r.forget()
}

func (r *Reader) forget() {
	r.cancel(nil)
	r.registry.mu.Lock()
	defer r.registry.mu.Unlock()
	delete(r.registry.readers, r.id)
}

func (r *Registry) local(id string) *Reader {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.readers[id]
}

// evict ends a reader on this server at once. One elsewhere finds out when it renews its lease.
func (r *Registry) evict(id string, cause error) {
	if reader := r.local(id); reader != nil {
		reader.cancel(cause)
	}
}
