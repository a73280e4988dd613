package server

import (
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/checkpoint/natskv"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/server/cluster"
	"github.com/feedd/feedd/server/embedded/natsserver"
)

// A server that starts waits outsideWait for an outside NATS, which may be starting too.
// It gives a cluster that has answered quorumWait, since one election can take longer than that.
const outsideWait, quorumWait = 15 * time.Second, 2 * time.Minute

// embeddedConnections is how many connections the tables share. The embedded server syncs
// a batch in the loop that reads its connection, so on one they would all wait for each other's disk.
const embeddedConnections = 16

func (s *Server) connectNATS(ctx context.Context) error {
	settings := s.started.NATS
	if settings.Off {
		return nil
	}
	connect := func() (*nats.Conn, error) { return settings.Outside.Connect(s.logger) }
	conns := make([]natsjs.JetStream, 2)
	if settings.Outside.URL == "" {
		conns = make([]natsjs.JetStream, 1+embeddedConnections)
		s.embedded = &embedded{prefix: s.prefix(), options: natsserver.Options{Addr: settings.Addr, Dir: filepath.Join(s.started.Dir(), "nats"), TLS: s.natsTLS(), Logger: s.logger}}
		if err := s.embedded.open(s.keyring.Load()); err != nil {
			return err
		}
		s.onClose(s.embedded.close)
		s.addresses.NATS = s.embedded.url()
		connect = func() (*nats.Conn, error) {
			return s.embedded.server.Load().Connect(nats.InProcessServer(s.embedded),
				nats.ReconnectBufSize(-1), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))
		}
	}
	for i := range conns {
		conn, err := awaitNATS(ctx, s.logger, outsideWait, connect)
		if err != nil {
			return err
		}
		s.onClose(conn.Close)
		s.clustered = s.clustered || conn.ConnectedClusterName() != ""
		if conns[i], err = settings.Outside.JetStream(conn); err != nil {
			return err
		}
	}
	s.control, s.publishing = conns[0], conns[1:]
	return nil
}

func (s *Server) natsLabel() string {
	switch {
	case s.publishing == nil:
		return "off"
	case s.addresses.NATS != "":
		return s.addresses.NATS
	default:
		return s.control.Conn().ConnectedAddr()
	}
}

func (s *Server) openStore(ctx context.Context) error {
	if !s.started.Checkpoints.Shared() {
		store, err := file.Open(s.started.CheckpointDir())
		if err == nil {
			s.store, s.member = store, cluster.Alone()
			s.onClose(func() { _ = store.Close() })
		}
		return err
	}
	wait := outsideWait
	if s.clustered {
		wait = quorumWait
	}
	store, err := awaitNATS(ctx, s.logger, wait, func() (*natskv.Store, error) { return natskv.Open(ctx, s.control, s.started.Checkpoints.Config) })
	if err != nil {
		return err
	}
	replica := s.started.Cluster
	replica.Logger = s.logger
	if s.member, err = awaitNATS(ctx, s.logger, wait, func() (cluster.Member, error) { return cluster.Join(ctx, s.control, replica) }); err != nil {
		return err
	}
	s.store = store
	s.onClose(func() { _ = s.member.Close() })
	return nil
}

// awaitNATS tries again for a while after a fault that a retry may cure.
func awaitNATS[T any](ctx context.Context, logger *slog.Logger, wait time.Duration, open func() (T, error)) (opened T, err error) {
	warned := false
	err = retry.Policy{First: 100 * time.Millisecond, Longest: 500 * time.Millisecond, Within: wait}.While(ctx, retry.Unavailable, func() (err error) {
		if opened, err = open(); retry.Unavailable(err) && ctx.Err() == nil && !warned {
			warned = true
			logger.Warn("waiting for NATS", "for", wait, "error", err)
		}
		return err
	})
	return opened, err
}
