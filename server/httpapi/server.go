// Package httpapi serves feedd's HTTP routes: health, metrics, status and its page, feeds as server-sent events, the brake and nudges.
//
// Every route is in one table, with the right that it needs, and passes the same guards.
package httpapi

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/served"
	"github.com/feedd/feedd/server/status"
)

// Options configure a [Server].
type Options struct {
	Config    config.HTTP
	Tables    *served.Set
	Monitor   *status.Monitor
	Admission *subscriber.Admission
	// Ready says why the server should get no traffic, if it should not.
	Ready func() error
	// Authorize returns nil if the caller may read the table, or administer it. The table "" asks whether
	// the caller is known, or with admin whether it administers every table.
	Authorize func(r *http.Request, table string, admin bool) error
	Logger    *slog.Logger
}

// Server answers HTTP requests.
type Server struct {
	options Options
	http    *http.Server
	stop    context.CancelFunc
}

// New returns a server that has yet to be given a listener.
func New(options Options) *Server {
	s := &Server{options: options}
	mux := http.NewServeMux()
	for _, route := range s.Routes() {
		mux.Handle(route.Pattern, s.guard(route))
	}
	running, stop := context.WithCancel(context.Background())
	s.stop, s.http = stop, &http.Server{
		Handler: s.guardOrigin(mux), BaseContext: func(net.Listener) context.Context { return running },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: int(options.Admission.Limits().MaxRequestSize),
		ErrorLog: slog.NewLogLogger(options.Logger.Handler(), slog.LevelDebug),
	}
	return s
}

// Serve answers requests until [Server.Shutdown], and then returns nil.
func (s *Server) Serve(listener net.Listener) error {
	if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Shutdown ends the requests in progress, and cuts the connections that are left when ctx ends.
func (s *Server) Shutdown(ctx context.Context) {
	s.stop()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
}
