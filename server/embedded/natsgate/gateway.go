// Package natsgate stands between NATS clients and a server that has no listener, and holds each to its token's tables.
//
// NATS's own permissions cannot: they check neither reply subjects nor a consumer's deliver subject,
// cannot filter a listing, and know nothing of which table a stream's name stands for. So the gateway
// reads each operation, and writes a new one if it is allowed. Three rules hold:
//
//   - A client publishes only nudges, and requests and acknowledgements for streams that it may read.
//   - Whatever it asks to have sent somewhere goes to an inbox under its token's name, which no other can subscribe to.
//   - A message reaches it only from such an inbox, or on the subject of a table that it may read.
package natsgate

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/feedd/feedd/internal/access/auth"
)

// maxConnections bounds the clients, whether or not they have shown a token yet.
const maxConnections = 10_000

// Options configure a [Gateway].
type Options struct {
	Server  nats.InProcessConnProvider
	Keyring *auth.Keyring
	// Prefix is the one from which the subjects of requests for streams are made.
	Prefix string
	// TLS may be nil.
	TLS    *tls.Config
	Logger *slog.Logger
}

// Gateway serves NATS clients.
type Gateway struct {
	options  Options
	listener net.Listener
	greeting []byte
	// control looks up streams.
	control *nats.Conn
	running sync.WaitGroup

	mu       sync.Mutex
	keyring  *auth.Keyring
	sessions map[*session]struct{}
	closed   bool
}

// Start serves the listener until [Gateway.Close]. It closes the listener, also when it fails.
func Start(listener net.Listener, options Options) (*Gateway, error) {
	g := &Gateway{options: options, listener: listener, keyring: options.Keyring, sessions: map[*session]struct{}{}}
	err := g.learnGreeting()
	if err == nil {
		// The server drops even this connection if the process stalls, and no client can be served without it.
		g.control, err = nats.Connect("", nats.InProcessServer(options.Server), nats.Timeout(requestTimeout),
			nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	g.running.Go(g.accept)
	return g, nil
}

func (g *Gateway) accept() {
	for {
		conn, err := g.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			// Such as too many open files, which passes.
			g.options.Logger.Warn("cannot accept a NATS client", "error", err)
			time.Sleep(time.Second)
			continue
		}
		s := &session{gateway: g, socket: conn, used: map[string]bool{}}
		if !g.add(s) {
			_ = conn.Close()
			continue
		}
		g.running.Go(func() {
			defer g.remove(s)
			g.options.Logger.Debug("a NATS client left", "from", conn.RemoteAddr(), "cause", s.run())
		})
	}
}

func (g *Gateway) add(s *session) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || len(g.sessions) >= maxConnections {
		return false
	}
	g.sessions[s] = struct{}{}
	return true
}

func (g *Gateway) remove(s *session) {
	s.cut()
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.sessions, s)
}

// admit holds the lock, so that a reload cannot pass between the look at the keyring and the session's taking its grant.
func (g *Gateway) admit(s *session, token string) *auth.Grant {
	g.mu.Lock()
	defer g.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.digest = auth.DigestOf(token)
	s.grant = g.keyring.Find(s.digest)
	return s.grant
}

// Use changes the tokens. It disconnects the clients whose token is gone, or has lost a table that they have used.
func (g *Gateway) Use(keyring *auth.Keyring) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.keyring = keyring
	for s := range g.sessions {
		if !s.regrant(keyring) {
			s.cut()
		}
	}
}

// Close disconnects every client, and waits.
func (g *Gateway) Close() {
	_ = g.listener.Close()
	g.mu.Lock()
	g.closed = true
	for s := range g.sessions {
		s.cut()
	}
	g.mu.Unlock()
	g.control.Close()
	g.running.Wait()
}
