// Package server is "feedd serve": it opens the stores and listeners that the
// settings name, gives each served table its tasks, and closes all in reverse order.
package server

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/internal/access/auth"
	"github.com/feedd/feedd/internal/access/certs"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/server/cluster"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/served"
	"github.com/feedd/feedd/server/status"
	"github.com/feedd/feedd/sinks"
)

// drainTime bounds the wait for calls in progress when the server closes.
const drainTime = 3 * time.Second

// Addresses say where a running server listens. NATS is a URL, and "" unless the server is embedded.
type Addresses struct {
	GRPC, HTTP, NATS string
}

// Server is a running feedd.
type Server struct {
	// started are the settings that a reload cannot change.
	started   config.Config
	logger    *slog.Logger
	addresses Addresses

	keyring atomic.Pointer[auth.Keyring]
	pools   sinks.Pools
	// certs is nil without TLS.
	certs *certs.Source
	// embedded is nil unless NATS runs in this process.
	embedded *embedded
	// exposed describes the listeners beyond loopback.
	exposed []string

	// publishing carries the feeds, and control the checkpoints, leases and nudges. Both are nil without NATS.
	publishing []natsjs.JetStream
	control    natsjs.JetStream
	// clustered says that the NATS server that answered at the start is one of several.
	clustered bool

	// wrapStore may be nil.
	wrapStore func(checkpoint.Store) checkpoint.Store

	store   checkpoint.Store
	edits   journal.Edits
	member  cluster.Member
	engine  *differ.Engine
	slots   *jetstream.Slots
	tables  *served.Set
	monitor *status.Monitor

	ready      atomic.Bool
	failed     chan error
	background sync.WaitGroup
	closers    []func()
}

// Option changes a server in a way that no setting can.
type Option func(*Server)

// WrapStore puts something between the server and its checkpoints, such as a simulation's faults.
func WrapStore(wrap func(checkpoint.Store) checkpoint.Store) Option {
	return func(s *Server) { s.wrapStore = wrap }
}

// Start returns once the server answers. It fails if a listener or a store does, or if no table can ever work.
func Start(ctx context.Context, settings config.Config, logger *slog.Logger, options ...Option) (*Server, error) {
	if len(settings.Tables) == 0 {
		return nil, change.Errorf(change.InvalidArgument, "there is no table to serve: name one, or list some under tables in a --config file")
	}
	s := &Server{started: settings, logger: logger, failed: make(chan error, 2)}
	for _, option := range options {
		option(s)
	}
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, err
	}
	s.ready.Store(true)
	logger.Info("serving", "tables", len(s.tables.Tables()), "grpc", s.addresses.GRPC, "http", s.addresses.HTTP, "nats", s.natsLabel())
	return s, nil
}

func (s *Server) start(ctx context.Context) error {
	if err := s.openAccess(ctx); err != nil {
		return err
	}
	if err := s.lockDataDir(); err != nil {
		return err
	}
	grpcListener, httpListener, err := s.listen()
	if err != nil {
		return err
	}
	if err := s.connectNATS(ctx); err != nil {
		return err
	}
	if err := s.openStore(ctx); err != nil {
		return err
	}
	if s.wrapStore != nil {
		s.store = s.wrapStore(s.store)
	}
	if err := s.openTables(ctx); err != nil {
		return err
	}
	if err := s.listenForNudges(); err != nil {
		return err
	}
	if err := s.runOwnStreams(); err != nil {
		return err
	}
	s.serve(grpcListener, httpListener)
	return s.checkTables(ctx)
}

func (s *Server) onClose(closer func()) { s.closers = append(s.closers, closer) }

// restartAfter is the pause before work that has panicked starts again.
const restartAfter = time.Second

// runUntilClosed runs work until the server closes, and again after a panic.
func (s *Server) runUntilClosed(work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			err := panics.Contain(func() { work(ctx) })
			if err == nil {
				return
			}
			s.logger.Error("starting a background task again", "error", err)
			_ = retry.Sleep(ctx, restartAfter)
		}
	}()
	s.onClose(func() {
		cancel()
		<-done
	})
}

func (s *Server) lockDataDir() error {
	lock := flock.New(filepath.Join(s.started.Dir(), "lock"))
	locked, err := false, os.MkdirAll(s.started.Dir(), 0o700)
	if err == nil {
		locked, err = lock.TryLock()
	}
	if err != nil {
		return change.Errorf(change.Denied, "cannot use the data folder (%w): choose another with --data-dir", err)
	}
	if !locked {
		return change.Errorf(change.Conflict, "another feedd is using %s: stop it, or choose another --data-dir", s.started.Dir())
	}
	s.onClose(func() { _ = lock.Unlock() })
	return nil
}

func (s *Server) openTables(ctx context.Context) error {
	engine, err := differ.New(s.started.Engine(filepath.Join(s.started.Dir(), "work")))
	if err != nil {
		return err
	}
	s.engine, s.slots = engine, jetstream.NewSlots(engine.Memory())
	s.onClose(func() { _ = engine.Close() })
	s.tables = served.New(served.Options{
		Engine: engine, Store: s.store, Member: s.member, Edits: &s.edits, Tasks: s.tasks,
		RequestsPerSecond: s.started.RequestsPerSecond, Logger: s.logger,
	})
	s.onClose(s.tables.Close)
	s.monitor = status.NewMonitor(status.Options{Tables: s.tables, Store: s.store, Member: s.member, Flags: s.started.CheckpointFlags(), Logger: s.logger})
	s.runUntilClosed(s.monitor.Run)
	s.runUntilClosed(func(ctx context.Context) { s.edits.Watch(ctx, s.store) })
	return s.apply(ctx, s.started, s.keyring.Load())
}

// Engine returns the differ that all tables share.
func (s *Server) Engine() *differ.Engine { return s.engine }

// Addresses returns where the server listens.
func (s *Server) Addresses() Addresses { return s.addresses }

// Failed yields the error of a listener that has stopped by itself.
func (s *Server) Failed() <-chan error { return s.failed }

// Close ends every stream and task, and waits for them.
func (s *Server) Close() {
	s.ready.Store(false)
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
	s.closers = nil
	s.background.Wait()
}
