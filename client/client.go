// Package client subscribes to a feedd server: to one table, to all that match a pattern, or as one of a table's workers.
//
// A [Stream] yields a table's events as Arrow batches. When its connection breaks it
// connects again and goes on from the last event, so the loop sees each change once.
// [Changes] decodes the rows into structs, and [Steps] hands over whole steps:
//
//	stream := c.Subscribe(client.Request{Table: "db.flights"})
//	for ch, err := range client.Changes[Flight](stream.Events(ctx)) {
//		...
//	}
//
// Errors that the server sends are a [*change.Error]. Package natsfeed gives the same events from NATS.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/wire/rpcerror"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

// DefaultAddress is where a server listens unless it is told otherwise.
const DefaultAddress = "127.0.0.1:7470"

// Options say how to reach a server. The zero value suits one on the same machine.
type Options struct {
	// Token is sent as a bearer token with every call.
	Token string
	// TLS turns encryption on, and trusts the system's authorities. CAFile and CertFile imply it.
	TLS bool
	// CAFile holds, in PEM, the authorities to trust instead.
	CAFile string
	// CertFile and KeyFile hold the client's certificate. They are read for each connection, so they can be renewed.
	CertFile, KeyFile string
	// Insecure lets the token travel without TLS to another machine.
	Insecure bool
	// WaitForServer makes a stream retry a server that it has never reached, instead of failing.
	WaitForServer bool
	// GiveUpAfter bounds how long a stream retries without success. Zero means for ever.
	GiveUpAfter time.Duration
	// Logger hears of each retry. It may be nil.
	Logger *slog.Logger
	// DialOptions are applied after the client's own.
	DialOptions []grpc.DialOption
}

// Client is a connection to one server, or to several behind one address. It is safe for concurrent use.
type Client struct {
	address string
	options Options
	conn    *grpc.ClientConn
	// faults is never silent, since a table that has stopped must not pass for a quiet one.
	faults *slog.Logger
}

// Dial returns a client of the server at "host:port". It connects when it is first used.
func Dial(address string, options Options) (*Client, error) {
	address, options = splitScheme(strings.TrimSpace(address), options)
	if address == "" {
		return nil, change.Errorf(change.InvalidArgument, "the server's address is empty: give it as host:port")
	}
	faults := cmp.Or(options.Logger, slog.Default())
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	security, err := securityOptions(address, options)
	if err != nil {
		return nil, err
	}
	c := &Client{address: address, options: options, faults: faults}
	dial := append(security,
		grpc.WithUnaryInterceptor(c.intercept),
		grpc.WithReadBufferSize(256<<10),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 20 * time.Second, Timeout: 20 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: firstPause, Multiplier: 1.6, Jitter: 0.2, MaxDelay: longestPause},
			MinConnectTimeout: 10 * time.Second,
		}))
	if c.conn, err = grpc.NewClient(address, append(dial, options.DialOptions...)...); err != nil {
		return nil, change.Errorf(change.InvalidArgument, "%q is not a server's address: %w", address, err)
	}
	return c, nil
}

// splitScheme accepts an address that was written as a URL.
func splitScheme(address string, options Options) (string, Options) {
	scheme, rest, _ := strings.Cut(address, "://")
	switch strings.ToLower(scheme) {
	case "https", "grpcs":
		options.TLS = true
		fallthrough
	case "http", "grpc":
		if rest != "" {
			address = strings.TrimSuffix(rest, "/")
		}
	}
	return address, options
}

// Close ends the connection and every stream on it.
func (c *Client) Close() error { return c.conn.Close() }

// Service gives the calls that need no help, such as ListTables and SeekSubscription.
func (c *Client) Service() feeddv1.FeedServiceClient { return feeddv1.NewFeedServiceClient(c.conn) }

// CreateSubscription creates the subscription that the request names, and fails if it exists.
// [Client.Subscribe] does not need it: it is for keeping a position before its reader is ready.
func (c *Client) CreateSubscription(ctx context.Context, request Request) (*feeddv1.Subscription, error) {
	response, err := c.Service().CreateSubscription(ctx, creation(request.message()))
	return response.GetSubscription(), err
}

func (c *Client) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return c.explain(ctx, invoke(ctx, method, request, reply, conn, options...))
}

// errUnreachable marks a failure of the connection, as opposed to an answer from the server.
var errUnreachable = errors.New("cannot reach feedd")

func (c *Client) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if typed := rpcerror.Read(err); typed != nil {
		return typed
	}
	switch code := status.Code(err); {
	// A proxy that cuts a long stream does so with RST_STREAM.
	case code == codes.Unavailable || code == codes.Internal && strings.Contains(err.Error(), "RST_STREAM"):
		return change.Errorf(change.Unavailable, "%w at %s (%w): check the address, that it runs, and whether it uses TLS",
			errUnreachable, c.address, rpcerror.Plain(err))
	case code == codes.Unauthenticated || code == codes.PermissionDenied:
		return &change.Error{Reason: change.Denied, Err: rpcerror.Plain(err)}
	default:
		return fmt.Errorf("calling feedd at %s: %w", c.address, rpcerror.Plain(err))
	}
}
