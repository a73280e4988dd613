package subscription

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/internal/panics"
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
	attachPatience, attachPause = time.Second, 100 * time.Millisecond
	releasePatience             = time.Second
)

// ErrBusy is the cause of the error for a second reader.
var ErrBusy = errors.New("already has a reader")

// Claim asks for a subscription.
type Claim struct {
	Table, Name string
	// Shard must be one that the caller's [Worker] holds. It is taken from any former reader of the same team.
	Shard change.Shard
	// Team is the table or the pattern under which that worker has joined. Each has its own workers, who divide all the shards.
	Team string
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

// Reader holds a subscription until it is closed. It is for one goroutine.
type Reader struct {
	// Subscription has the options to read with, and the cursor to start from.
	Subscription
	// Pending are the steps to repeat from that cursor.
	Pending []change.Cursor

	registry *Registry
	key      checkpoint.Key
	id       string
	renewal  time.Duration
	cancel   context.CancelCauseFunc
	renewing chan struct{}

	secret []byte
	step   uint64
	sent   change.Cursor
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
	for deadline := time.Now().Add(attachPatience); errors.Is(err, ErrBusy) && time.Now().Before(deadline) && retry.Sleep(ctx, attachPause) == nil; {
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
		e.Lease = lease{Server: claim.Server, Reader: r.id, Until: r.leaseEnd(), Team: claim.Team}
		return true, nil
	})
	if err == nil {
		r.registry.evict(former, superseded(r.key))
	}
	return err
}

// position decides where the reader starts, and under which secret.
func (r *Reader) position(e *entry, claim Claim) error {
	if claim.Receipt == "" {
		leftover := e.Lease.Server == claim.Server && r.registry.local(e.Lease.Reader) == nil
		if r.Active && !leftover && r.Shards == 0 {
			return change.Errorf(change.Conflict,
				"subscription %q of table %s %w: stop that one, or use another name", r.Name, r.Table, ErrBusy)
		}
		if r.Active && !leftover && e.Lease.Team != claim.Team {
			return change.Errorf(change.Conflict,
				"subscription %q of table %s %w, which has asked for %.200q: give all its workers the same table or pattern", r.Name, r.Table, ErrBusy, e.Lease.Team)
		}
		e.Secret, e.Sequence = []byte(rand.Text()), 0
		for i := range e.Steps {
			e.Steps[i].Number = 0
		}
	}
	r.secret, r.step = e.Secret, e.Sequence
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
	r.sent, r.Pending = r.Cursor, journal.Starts(owed)
	return nil
}

// Receipt returns the receipt for the next cursor that the reader is sent. Call it for every cursor, in order.
func (r *Reader) Receipt(cursor change.Cursor) string {
	if cursor != r.sent && (r.sent.Done || cursor.Start() != r.sent.Start()) {
		r.step++
	}
	r.sent = cursor
	return sign(r.secret, r.step, cursor)
}

func (r *Reader) leaseEnd() time.Time { return time.Now().Add(r.renewal * (leaseLength / renewEvery)) }

func (r *Reader) renew(ctx context.Context) {
	defer close(r.renewing)
	for until := r.leaseEnd(); retry.Sleep(ctx, r.renewal) == nil; {
		next := r.leaseEnd()
		attempt, cancel := context.WithDeadline(ctx, until)
		err := r.setLease(attempt, func(l *lease) { l.Until = next })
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

func (r *Reader) setLease(ctx context.Context, edit func(*lease)) (err error) {
	defer panics.Recover(&err) // the renewal has a goroutine of its own
	_, err = r.registry.update(ctx, r.key, func(e *entry) (bool, error) {
		if !e.heldBy(r.id) {
			return false, superseded(r.key)
		}
		edit(&e.Lease)
		return true, nil
	})
	return err
}

// Close gives the subscription up. The reader's receipts stay good until it has another.
func (r *Reader) Close() {
	r.cancel(nil)
	<-r.renewing
	ctx, cancel := context.WithTimeout(context.Background(), releasePatience)
	defer cancel()
	_ = r.setLease(ctx, func(l *lease) { *l = lease{} }) // a lease that stays behind lapses by itself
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
