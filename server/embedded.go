package server

import (
	"errors"
	"net"
	"strings"
	"sync/atomic"

	"github.com/feedd/feedd/internal/access/auth"
	"github.com/feedd/feedd/server/embedded/natsgate"
	"github.com/feedd/feedd/server/embedded/natsserver"
)

// embedded is the NATS server in this process. Without tokens it listens itself, and with them a gateway listens for it.
type embedded struct {
	options natsserver.Options
	prefix  string
	server  atomic.Pointer[natsserver.Server]
	gateway *natsgate.Gateway
}

// open keeps the address that it gets, so that a port chosen by the system stays through a restart.
func (e *embedded) open(keyring *auth.Keyring) error {
	options := e.options
	if options.Unlistening = !keyring.Open(); options.Unlistening {
		options.TLS = nil
	}
	running, err := natsserver.Start(options)
	if err != nil {
		return err
	}
	e.server.Store(running)
	if keyring.Open() {
		_, e.options.Addr, _ = strings.Cut(running.URL(), "://")
		return nil
	}
	listener, err := natsserver.Listen(e.options.Addr)
	if err == nil {
		e.options.Addr = listener.Addr().String()
		e.gateway, err = natsgate.Start(listener, natsgate.Options{Server: running, Keyring: keyring, Prefix: e.prefix, TLS: e.options.TLS, Logger: e.options.Logger})
	}
	if err != nil {
		e.close()
	}
	return err
}

// rekey restarts the server when the first token comes or the last one goes. Its streams are on disk, and publishers reconnect.
func (e *embedded) rekey(old, fresh *auth.Keyring) error {
	if old.Open() == fresh.Open() {
		if e.gateway != nil {
			e.gateway.Use(fresh)
		}
		return nil
	}
	e.close()
	if err := e.open(fresh); err != nil {
		return errors.Join(err, e.open(old))
	}
	return nil
}

// InProcessConn connects to the server that runs now.
func (e *embedded) InProcessConn() (net.Conn, error) { return e.server.Load().InProcessConn() }

func (e *embedded) url() string {
	if e.options.TLS != nil {
		return "tls://" + e.options.Addr
	}
	return "nats://" + e.options.Addr
}

func (e *embedded) close() {
	if e.gateway != nil {
		e.gateway.Close()
		e.gateway = nil
	}
	e.server.Load().Close()
}
