package simulation

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/server/embedded/natsserver"
)

// site is a kind of operation that a fault can strike.
type site string

const (
	checkpointWrite site = "checkpoint write"
	natsPublish     site = "NATS publish"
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

// relayTo gives the process a way to NATS that ends with it.
func (p *process) relayTo(server *natsserver.Server) (err error) {
	if p.nats, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return err
	}
	context.AfterFunc(p.ctx, func() { _ = p.nats.Close() })
	p.relays.Go(func() {
		for {
			near, err := p.nats.Accept()
			if err != nil {
				return
			}
			if far, err := server.InProcessConn(); err == nil {
				p.relays.Go(func() { p.relay(near, far) })
			}
		}
	})
	return nil
}

// relay counts each message of a feed as an operation, so a fault can cut a batch anywhere.
func (p *process) relay(near, far net.Conn) {
	cut := func() { _, _ = near.Close(), far.Close() }
	defer cut()
	defer context.AfterFunc(p.ctx, cut)()
	// answering is held while a message is passed on, so that an answer which is to be lost cannot get through first.
	var answering sync.Mutex
	p.relays.Go(func() {
		defer cut()
		_, _ = io.CopyBuffer(writerFunc(func(answer []byte) (int, error) {
			answering.Lock()
			defer answering.Unlock()
			return near.Write(answer)
		}), far, make([]byte, 4<<10))
	})
	publish := []byte("HPUB feedd.")
	_, _ = io.CopyBuffer(writerFunc(func(sent []byte) (n int, err error) {
		for n < len(sent) && err == nil {
			part := sent[n:]
			if next := bytes.Index(part[1:], publish); next >= 0 {
				part = part[:1+next]
			}
			pass := func() { _, err = far.Write(part) }
			if n += len(part); !bytes.HasPrefix(part, publish) {
				pass()
				continue
			}
			answering.Lock()
			if !p.fault.do(natsPublish, pass) {
				_, err = near.Close(), net.ErrClosed
			}
			answering.Unlock()
		}
		return n, err
	}), struct{ io.Reader }{near}, make([]byte, 32<<10))
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
