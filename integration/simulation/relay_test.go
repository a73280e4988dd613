package simulation

import (
	"bytes"
	"context"
	"io"
	"net"
	"regexp"
	"sync"

	"github.com/feedd/feedd/server/embedded/natsserver"
)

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
			if edit := streamEdits.FindSubmatchIndex(part); edit != nil && edit[0] > 0 {
				part = part[:edit[0]]
			} else if edit != nil && p.delays(string(part[edit[2]:edit[3]]), part[edit[4]:edit[5]]) {
				return n, net.ErrClosed
			} else if edit != nil {
				part = part[:edit[1]]
			}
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

// streamEdits matches a request's subject and body.
var streamEdits = regexp.MustCompile(`PUB (\$JS\.API\.STREAM\.(?:CREATE|DELETE|UPDATE|PURGE)\.\S+) \S+ \d+\r\n(.*)\r\n`)

// delays reports whether the fault has taken an edit of a stream, for NATS to get once the server has given it up.
func (p *process) delays(subject string, body []byte) bool {
	what, _ := p.fault.next(streamEdit)
	if what == crashAndLate {
		p.crash()
	}
	if what != none {
		p.sendLate(subject, bytes.Clone(body))
	}
	return what != none
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
