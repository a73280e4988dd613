package httpapi

import (
	"net/http"
	"net/http/pprof"

	"github.com/feedd/feedd/delivery/brake"
	"github.com/feedd/feedd/server/served"
	"github.com/feedd/feedd/server/status/statuspage"
)

// Access is what a caller needs for a route.
type Access int

// The kinds of access. Read and Admin are rights on the route's {table}; without one, Admin means on all.
const (
	// Public routes tell nothing of any table.
	Public Access = iota
	// Known routes show each caller only the tables that it may read.
	Known
	Read
	Admin
)

// Route is one entry of the router.
type Route struct {
	Pattern string
	Access  Access
	handle  handler
}

type (
	handler      func(http.ResponseWriter, *http.Request) error
	tableHandler func(http.ResponseWriter, *http.Request, *served.Table) error
)

// Routes returns all that the server answers.
func (s *Server) Routes() []Route {
	routes := []Route{
		{"GET /{$}", Public, plain(statuspage.Index)},
		{"GET /assets/{file}", Public, plain(statuspage.Asset)},
		{"GET /healthz", Public, s.health},
		{"GET /readyz", Public, s.readiness},
		{"GET /metrics", Known, s.metrics},
		{"GET /v1/status", Known, s.status},
		{"POST /v1/nudge", Known, s.nudge},
		{"GET /v1/tables/{table}", Read, s.onTable(s.tableStatus)},
		{"GET /v1/tables/{table}/events", Read, s.events},
		{"GET /v1/tables/{table}/timeline", Read, s.onTable(timeline)},
		{"GET /v1/tables/{table}/preview", Read, s.preview},
		{"POST /v1/tables/{table}/nudge", Read, s.nudgeTable},
		{"POST /v1/tables/{table}/pause", Admin, s.onTable(s.pause((*brake.Brake).Pause))},
		{"POST /v1/tables/{table}/resume", Admin, s.onTable(s.pause((*brake.Brake).Resume))},
		{"POST /v1/tables/{table}/release", Admin, s.onTable(s.decide((*brake.Brake).Release))},
		{"POST /v1/tables/{table}/skip", Admin, s.onTable(s.decide((*brake.Brake).Skip))},
	}
	if s.options.Config.Pprof {
		// Not cmdline: a flag may hold a secret.
		routes = append(routes,
			Route{"GET /debug/pprof/", Admin, plain(pprof.Index)},
			Route{"GET /debug/pprof/profile", Admin, plain(pprof.Profile)},
			Route{"GET /debug/pprof/trace", Admin, plain(pprof.Trace)})
	}
	return routes
}

func plain(handle http.HandlerFunc) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		handle(w, r)
		return nil
	}
}
