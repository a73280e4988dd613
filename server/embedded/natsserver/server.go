// Package natsserver runs a NATS server with JetStream inside the process.
//
// It syncs every write before acknowledging it, listens on loopback unless
// told otherwise, and leaves signals to its host.
package natsserver

import (
	"cmp"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/feedd/feedd/change"
)

// DefaultAddr is where the server listens unless told otherwise.
const DefaultAddr = "127.0.0.1:4222"

const handshakeTimeout = 10 * time.Second

// Options configures [Start].
type Options struct {
	// Addr is HOST:PORT. No host means loopback, and port 0 any free port.
	Addr string
	// Dir holds the streams. The caller keeps other processes out of it.
	Dir    string
	Logger *slog.Logger
	// TLS may be nil.
	TLS *tls.Config
	// Unlistening leaves Addr alone, so that only this process can connect.
	Unlistening bool
	// Configure may change the server's options last.
	Configure func(*server.Options)
}

// Server is a running server.
type Server struct {
	inner *server.Server
}

// Start returns once the server has recovered its streams and accepts clients.
func Start(options Options) (*Server, error) {
	addr := cmp.Or(options.Addr, DefaultAddr)
	host, port, err := splitAddr(addr)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, change.Errorf(change.Denied, "cannot create the folder for NATS streams (%w): choose another --data-dir", err)
	}
	settings := &server.Options{
		ServerName: "feedd", Host: host, Port: port, NoSigs: true,
		JetStream: true, StoreDir: options.Dir, SyncAlways: true,
		TLSConfig: options.TLS, TLSTimeout: handshakeTimeout.Seconds(), DontListen: options.Unlistening,
	}
	if options.Configure != nil {
		options.Configure(settings)
	}
	inner, err := server.NewServer(settings)
	if err != nil {
		return nil, change.Errorf(change.InvalidArgument, "cannot configure the embedded NATS server: %w", err)
	}
	log := newLog(options.Logger)
	inner.SetLoggerV2(log, false, false, false)
	inner.Start()
	s := &Server{inner: inner}
	for !inner.ReadyForConnections(50 * time.Millisecond) {
		if err := log.fatal(); err != nil {
			s.Close()
			return nil, explainStart(addr, options.Dir, err)
		}
	}
	return s, nil
}

// Listen takes the address as [Start] would, for a caller that serves it in the server's place.
func Listen(addr string) (net.Listener, error) {
	addr = cmp.Or(addr, DefaultAddr)
	host, port, err := splitAddr(addr)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(max(port, 0))))
	if err != nil {
		return nil, explainStart(addr, "", err)
	}
	return listener, nil
}

func splitAddr(addr string) (host string, port int, err error) {
	host, digits, splitErr := net.SplitHostPort(addr)
	number, portErr := strconv.ParseUint(digits, 10, 16)
	if splitErr != nil || portErr != nil {
		return "", 0, change.Errorf(change.InvalidArgument, "%q is not an address for NATS to listen on: write HOST:PORT, such as %s", addr, DefaultAddr)
	}
	return cmp.Or(host, "127.0.0.1"), cmp.Or(int(number), server.RANDOM_PORT), nil
}

func explainStart(addr, dir string, err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return change.Errorf(change.Conflict, "the NATS address %s is already in use: choose another with --nats-addr, or publish to the server there with --nats-url", addr)
	}
	if _, listening := errors.AsType[*net.OpError](err); listening {
		return change.Errorf(change.InvalidArgument, "NATS cannot listen on %s (%w): choose another --nats-addr", addr, err)
	}
	return change.Errorf(change.Damaged, "the embedded NATS server cannot start (%w): check the free space and permissions of %s", err, dir)
}

// Connect opens a connection that bypasses the network.
func (s *Server) Connect(options ...nats.Option) (*nats.Conn, error) {
	conn, err := nats.Connect("", append([]nats.Option{nats.InProcessServer(s.inner), nats.Timeout(time.Minute)}, options...)...)
	if err != nil {
		return nil, change.Errorf(change.Unavailable, "cannot connect to the embedded NATS server: %w", err)
	}
	return conn, nil
}

// InProcessConn returns a connection on which the server has yet to greet.
func (s *Server) InProcessConn() (net.Conn, error) { return s.inner.InProcessConn() }

// URL returns the address for other clients.
func (s *Server) URL() string { return s.inner.ClientURL() }

// Close stops the server and waits until its files are closed.
func (s *Server) Close() {
	s.inner.Shutdown()
	s.inner.WaitForShutdown()
}
