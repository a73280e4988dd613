// Package testserver runs the gRPC server inside a test, on tables that the test writes.
package testserver

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/emitter/grpc"
	"github.com/feedd/feedd/feed"
)

// Server listens on loopback until the test ends.
type Server struct {
	*grpc.Server
	Addr  string
	Store checkpoint.Store
	// Gate is the one that named subscriptions pass through. Set it before they are read.
	Gate feed.Gate

	t       testing.TB
	options grpc.Options
	engine  *differ.Engine
	served  chan error
	mu      sync.Mutex
	feeds   map[string]*feed.Feed
}

// Start returns a server without tables. It fills in the options' Tables and Store.
func Start(t testing.TB, options grpc.Options) *Server {
	store, err := file.Open(t.TempDir())
	require.NoError(t, err)
	engine, err := differ.New(differ.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	s := &Server{Addr: "127.0.0.1:0", Store: store, t: t, options: options, engine: engine, feeds: map[string]*feed.Feed{}}
	s.options.Tables, s.options.Store = s, store
	s.Restart()
	t.Cleanup(func() {
		s.Stop()
		require.NoError(t, engine.Close())
		require.NoError(t, store.Close())
	})
	return s
}

// Stop cuts every connection.
func (s *Server) Stop() {
	if s.served == nil {
		return
	}
	now, cancel := context.WithCancel(context.Background())
	cancel()
	s.Shutdown(now)
	require.NoError(s.t, <-s.served)
	s.served = nil
}

// Restart stops the server if it runs, and starts another with the same address, tables and store.
func (s *Server) Restart() {
	s.Stop()
	listener, err := net.Listen("tcp", s.Addr)
	require.NoError(s.t, err)
	server, served := grpc.New(s.options), make(chan error, 1)
	s.Server, s.Addr, s.served = server, listener.Addr().String(), served
	go func() { served <- server.Serve(listener) }()
}

// Dial returns a client that is closed when the test ends.
func (s *Server) Dial(options client.Options) *client.Client {
	c, err := client.Dial(s.Addr, options)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = c.Close() })
	return c
}

// Feeds implements [grpc.Tables].
func (s *Server) Feeds() []*feed.Feed {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.feeds))
}

// Feed implements [grpc.Tables].
func (s *Server) Feed(name string) (*feed.Feed, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f, found := s.feeds[name]
	return f, found
}

// Unlisted implements [grpc.Tables].
func (s *Server) Unlisted(string) error { return nil }

// DurableGate implements [grpc.Tables].
func (s *Server) DurableGate(checkpoint.Key) feed.Gate { return s.Gate }
