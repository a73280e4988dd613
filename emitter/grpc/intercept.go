package grpc

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/internal/wire/rpcerror"
)

func (s *service) interceptCall(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	defer func() { err = s.statusOf(ctx, info.FullMethod, err) }()
	defer panics.Recover(&err)
	if err := s.authenticate(ctx, info.FullMethod); err != nil {
		return nil, err
	}
	return handle(ctx, request)
}

// interceptStream also ends the stream's context when the server stops, since GracefulStop would wait for it for ever.
func (s *service) interceptStream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
	ctx, cancel := context.WithCancelCause(stream.Context())
	defer cancel(nil)
	defer context.AfterFunc(s.stopping, func() { cancel(errStopping) })()
	defer func() { err = s.statusOf(ctx, info.FullMethod, err) }()
	defer panics.Recover(&err)
	if err := s.authenticate(ctx, info.FullMethod); err != nil {
		return err
	}
	return handle(server, stoppableStream{stream, ctx})
}

type stoppableStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s stoppableStream) Context() context.Context { return s.ctx }

// authenticate leaves health open, since probes carry no token.
func (s *service) authenticate(ctx context.Context, method string) error {
	if strings.HasPrefix(method, "/"+healthpb.Health_ServiceDesc.ServiceName+"/") {
		return nil
	}
	if err := s.authorize(ctx, "", false); err != nil {
		return denial(codes.Unauthenticated, err)
	}
	return nil
}

// The rights that a call can need.
const toRead, toAdminister = false, true

// permit is asked before a table is looked up, so that a refusal does not tell whether it exists.
func (s *service) permit(ctx context.Context, table string, admin bool) error {
	if table == "" {
		return change.Errorf(change.InvalidArgument, "the request names no table: ListTables gives their names")
	}
	if err := s.authorize(ctx, table, admin); err != nil {
		return denial(codes.PermissionDenied, err)
	}
	return nil
}

func denial(code codes.Code, err error) error {
	return rpcerror.New(code, &change.Error{Reason: change.Denied, Err: rpcerror.Plain(err)})
}

// statusOf gives an error its code and its ErrorInfo.
func (s *service) statusOf(ctx context.Context, method string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	// A status with a reason around it is some other service's, and the reason is what counts.
	if _, isStatus := status.FromError(err); isStatus && change.ReasonOf(err) == "" {
		return err
	}
	code := rpcerror.CodeOf(err)
	if errors.Is(err, subscription.ErrExists) {
		code = codes.AlreadyExists
	}
	if code == codes.Internal || code == codes.DataLoss {
		s.logger.ErrorContext(ctx, "a call failed", "method", method, "error", err)
	}
	return rpcerror.New(code, err)
}
