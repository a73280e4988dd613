package simulation

import (
	"context"
	"sync"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
)

// site is a kind of operation that a fault can strike.
type site string

const (
	checkpointWrite site = "checkpoint write"
	natsPublish     site = "NATS publish"
	streamEdit      site = "edit of a stream"
	webhookRequest  site = "webhook request"
	storeWrite      site = "write to a store of keys"
	tagCommit       site = "commit of tags"
)

// outcome is what a fault does to its operation.
type outcome string

const (
	none        outcome = ""
	crashBefore outcome = "crash before"
	crashAfter  outcome = "crash after"
	lostAnswer  outcome = "lost answer to"
	// The request still reaches NATS, but later ones overtake it.
	crashAndLate outcome = "crash and late"
	lostAndLate  outcome = "lost connection and late"
)

// fault strikes one operation of the world's current process.
type fault struct {
	mu      sync.Mutex
	process *process
	site    site
	left    int
	outcome outcome
}

// arm chooses the nth operation from now.
func (f *fault) arm(at site, nth int, what outcome) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.site, f.left, f.outcome = at, nth, what
}

func (f *fault) armed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.left > 0
}

func (f *fault) strikes(p *process) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.process = p
}

// next counts an operation, and returns what is to become of it and the process that makes it.
func (f *fault) next(at site) (outcome, *process) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.site != at || f.left == 0 {
		return none, f.process
	}
	if f.left--; f.left > 0 {
		return none, f.process
	}
	return f.outcome, f.process
}

// do runs an operation unless the fault prevents that, and reports whether the server may hear of its result.
func (f *fault) do(at site, operation func()) (answered bool) {
	what, p := f.next(at)
	if what != crashBefore {
		operation()
	}
	if what == crashBefore || what == crashAfter {
		p.crash()
	}
	return what == none
}

var errNoAnswer = change.Errorf(change.Unavailable, "the simulated store gives no answer")

// faultyStore writes nothing for a process that has crashed.
type faultyStore struct {
	checkpoint.Store
	process *process
}

func (s faultyStore) Put(ctx context.Context, record checkpoint.Record) (revision uint64, err error) {
	if s.process.ctx.Err() != nil || !s.process.fault.do(checkpointWrite, func() { revision, err = s.Store.Put(ctx, record) }) {
		return 0, errNoAnswer
	}
	return revision, err
}

func (s faultyStore) Delete(ctx context.Context, key checkpoint.Key, revision uint64) (err error) {
	if s.process.ctx.Err() != nil || !s.process.fault.do(checkpointWrite, func() { err = s.Store.Delete(ctx, key, revision) }) {
		return errNoAnswer
	}
	return err
}
