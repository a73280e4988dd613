// Package grpc serves feeds as the gRPC service feedd.v1.FeedService, with health and reflection.
//
// A subscriber is a [feed.Reader] whose pace is set by gRPC's flow control. Every
// message carries the cursor after it, so the server keeps nothing for a subscriber
// but the acknowledged position of a named subscription, in the checkpoint store.
package grpc

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"net"
	"os"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/feed"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

// Tables are the feeds that a server offers. They may change while it runs.
type Tables interface {
	// Feeds returns them all, in any order.
	Feeds() []*feed.Feed
	// Feed finds one by its name.
	Feed(name string) (*feed.Feed, bool)
	// Unlisted returns an error if a table that is not among them may yet be found, once a catalog answers.
	Unlisted(name string) error
	// DurableGate returns the gate that a named subscription's steps pass through. Nil leaves them to the table's.
	DurableGate(reader checkpoint.Key) feed.Gate
}

// Options configure a [Server].
type Options struct {
	Tables Tables
	// Store keeps the named subscriptions.
	Store checkpoint.Store
	// Flags are those with which "feedd checkpoint" finds the store, for advice.
	Flags  []string
	Limits subscriber.Limits
	// Logger may be nil.
	Logger *slog.Logger
	// Authorize returns nil if the caller may read the table, or administer it. The table "" asks only whether
	// the caller is known. It is asked again while a stream lasts, so it must be cheap. Nil allows everything.
	Authorize func(ctx context.Context, table string, admin bool) error
	// Pin keeps the position that a named subscription is created at or sought to from expiry. It may be nil.
	Pin func(ctx context.Context, table string, position change.Cursor) error
	// ServerOptions, such as credentials, are applied after the server's own.
	ServerOptions []grpc.ServerOption
}

// Server is a gRPC server of feeds.
type Server struct {
	grpc    *grpc.Server
	health  *health.Server
	service *service
	stop    context.CancelFunc
	named   sync.Once
}

// service implements the calls.
type service struct {
	feeddv1.UnimplementedFeedServiceServer
	tables        Tables
	authorize     func(ctx context.Context, table string, admin bool) error
	pin           func(ctx context.Context, table string, position change.Cursor) error
	logger        *slog.Logger
	admission     *subscriber.Admission
	subscriptions *subscription.Registry
	// name is this server's in the leases of subscriptions.
	name     string
	stopping context.Context
	// streams counts the goroutines that send, which can outlive their calls by a moment.
	streams sync.WaitGroup
	moving  sync.Mutex
}

const (
	// spareStreams lets a connection that has every subscriber still acknowledge, and be told of the limit.
	spareStreams = 128
	// drainTime is how long subscribers get to read what was sent before Shutdown.
	drainTime = 2 * time.Second
)

var errStopping = change.Errorf(change.Unavailable, "the server is shutting down: subscribe again from the last cursor")

// New returns a server that has yet to be given a listener.
func New(options Options) *Server {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	if options.Authorize == nil {
		options.Authorize = func(context.Context, string, bool) error { return nil }
	}
	if options.Pin == nil {
		options.Pin = func(context.Context, string, change.Cursor) error { return nil }
	}
	limits := options.Limits.WithDefaults()
	s := &Server{health: health.NewServer(), service: &service{
		tables: options.Tables, authorize: options.Authorize, pin: options.Pin, logger: options.Logger,
		admission:     subscriber.NewAdmission(limits, options.Logger),
		subscriptions: subscription.NewRegistry(options.Store, limits.MaxSubscriptions, options.Flags),
	}}
	s.service.subscriptions.Feeds = options.Tables.Feed
	s.service.stopping, s.stop = context.WithCancel(context.Background())
	s.grpc = grpc.NewServer(append([]grpc.ServerOption{
		grpc.ForceServerCodecV2(newCodec()),
		grpc.ChainUnaryInterceptor(s.service.interceptCall),
		grpc.ChainStreamInterceptor(s.service.interceptStream),
		grpc.MaxRecvMsgSize(int(limits.MaxRequestSize)),
		grpc.MaxHeaderListSize(64 << 10),
		grpc.MaxConcurrentStreams(uint32(min(limits.MaxSubscribers, math.MaxInt32-spareStreams) + spareStreams)),
		grpc.ConnectionTimeout(20 * time.Second),
		grpc.WriteBufferSize(256 << 10),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 30 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
	}, options.ServerOptions...)...)
	feeddv1.RegisterFeedServiceServer(s.grpc, s.service)
	healthpb.RegisterHealthServer(s.grpc, s.health)
	reflection.Register(s.grpc)
	s.health.SetServingStatus(feeddv1.FeedService_ServiceDesc.ServiceName, healthpb.HealthCheckResponse_SERVING)
	return s
}

// Admission returns the count of subscribers, so that another transport can come under the same limits.
func (s *Server) Admission() *subscriber.Admission { return s.service.admission }

// Serve answers calls until [Server.Shutdown], and then returns nil. It closes the listener.
func (s *Server) Serve(listener net.Listener) error {
	s.named.Do(func() {
		host, _ := os.Hostname() // without one, the address alone names the server
		s.service.name = host + "/" + listener.Addr().String()
	})
	if err := s.grpc.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Shutdown ends every stream with UNAVAILABLE and lets other calls finish. It cuts the
// connections that are left after two seconds, or when ctx ends: a stalled subscriber never reads its last message.
func (s *Server) Shutdown(ctx context.Context) {
	s.health.Shutdown()
	s.stop()
	ctx, cancel := context.WithTimeout(ctx, drainTime)
	defer cancel()
	defer context.AfterFunc(ctx, s.grpc.Stop)()
	s.grpc.GracefulStop()
	s.service.streams.Wait()
}
