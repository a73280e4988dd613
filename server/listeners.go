package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"github.com/nats-io/nats.go"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/emitter/grpc"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/httpapi"
	"github.com/feedd/feedd/server/served/nudge"
)

func (s *Server) listen() (grpcListener, httpListener net.Listener, err error) {
	if grpcListener, err = s.listenAt(cmp.Or(s.started.GRPC.Addr, config.DefaultGRPCAddr), "gRPC"); err != nil {
		return nil, nil, err
	}
	if httpListener, err = s.listenAt(cmp.Or(s.started.HTTP.Addr, config.DefaultHTTPAddr), "HTTP"); err != nil {
		return nil, nil, err
	}
	s.addresses.GRPC, s.addresses.HTTP = grpcListener.Addr().String(), httpListener.Addr().String()
	return grpcListener, httpListener, nil
}

// listenAt takes an address without a host, or a port alone, to mean loopback.
func (s *Server) listenAt(addr, protocol string) (net.Listener, error) {
	flag := "--" + strings.ToLower(protocol) + "-addr"
	if addr = strings.TrimSpace(addr); !strings.Contains(addr, ":") {
		addr = ":" + addr
	}
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, change.Errorf(change.InvalidArgument, "%q is not an address for %s to listen on: give %s as HOST:PORT", addr, protocol, flag)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, change.Errorf(change.Conflict, "the %s address %s is already in use: choose another with %s", protocol, addr, flag)
	case err != nil:
		return nil, change.Errorf(change.InvalidArgument, "%s cannot listen on %s (%w): give %s as HOST:PORT", protocol, addr, err, flag)
	}
	s.onClose(func() { _ = listener.Close() })
	return listener, nil
}

// service is what answers on a listener.
type service interface {
	Serve(net.Listener) error
	Shutdown(context.Context)
}

func (s *Server) serve(grpcListener, httpListener net.Listener) {
	rpc := grpc.New(grpc.Options{
		Tables: s.tables, Store: s.store, Flags: s.started.CheckpointFlags(), Limits: s.started.Limits, Logger: s.logger,
		Authorize: s.authorizeCall, Pin: s.tables.Pin, ServerOptions: s.grpcCredentials(),
	})
	web := httpapi.New(httpapi.Options{
		Config: s.started.HTTP, Tables: s.tables, Monitor: s.monitor, Admission: rpc.Admission(), Ready: s.checkReady, Logger: s.logger,
		Authorize: s.authorizeRequest,
	})
	s.run("HTTP", web, s.secureHTTP(httpListener))
	s.run("gRPC", rpc, grpcListener)
}

func (s *Server) run(protocol string, answering service, listener net.Listener) {
	s.background.Go(func() {
		if err := answering.Serve(listener); err != nil {
			s.failed <- fmt.Errorf("the %s listener has stopped: %w", protocol, err)
		}
	})
	s.onClose(func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		answering.Shutdown(ctx)
	})
}

// checkReady does not look at tables: one that fails must not take the replica out of a load balancer.
func (s *Server) checkReady() error {
	switch {
	case !s.ready.Load():
		return errors.New("the server is starting or stopping")
	case s.started.Checkpoints.Shared() && !s.control.Conn().IsConnected():
		return errors.New("NATS, which holds the checkpoints, is out of reach")
	default:
		return nil
	}
}

// listenForNudges has every replica poll, since any of them may have subscribers of the table.
// It never replies: a sender could name a feed's subject as the place for that.
func (s *Server) listenForNudges() error {
	if s.control == nil {
		return nil
	}
	subscription, err := s.control.Conn().Subscribe(nudge.Subject, func(message *nats.Msg) { s.tables.Nudge(nudge.Parse(message.Data)) })
	if err == nil {
		s.onClose(func() { _ = subscription.Unsubscribe() })
	}
	return err
}
