package httpapi

import (
	"io"
	"net/http"
	"net/http/pprof"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/brake"
	"github.com/feedd/feedd/server/served/nudge"
	"github.com/feedd/feedd/server/status"
	"github.com/feedd/feedd/server/status/metrics"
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

type handler func(http.ResponseWriter, *http.Request) error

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
		{"GET /v1/tables/{table}", Read, s.tableStatus},
		{"GET /v1/tables/{table}/events", Read, s.events},
		{"GET /v1/tables/{table}/timeline", Read, s.timeline},
		{"GET /v1/tables/{table}/preview", Read, s.preview},
		{"POST /v1/tables/{table}/nudge", Read, s.nudgeTable},
		{"POST /v1/tables/{table}/pause", Admin, s.pause((*brake.Brake).Pause)},
		{"POST /v1/tables/{table}/resume", Admin, s.pause((*brake.Brake).Resume)},
		{"POST /v1/tables/{table}/release", Admin, s.decide((*brake.Brake).Release)},
		{"POST /v1/tables/{table}/skip", Admin, s.decide((*brake.Brake).Skip)},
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

func (s *Server) health(w http.ResponseWriter, _ *http.Request) error {
	_, _ = io.WriteString(w, "ok\n")
	return nil
}

func (s *Server) readiness(w http.ResponseWriter, r *http.Request) error {
	if err := s.options.Ready(); err != nil {
		return &change.Error{Reason: change.Unavailable, Err: err}
	}
	return s.health(w, r)
}

func (s *Server) report(r *http.Request) status.Report {
	return s.options.Monitor.Report(r.Context()).Only(func(name string) bool { return s.authorize(r, name, false) == nil })
}

func (s *Server) metrics(w http.ResponseWriter, r *http.Request) error {
	subscribers, replays := s.options.Admission.Count()
	metrics.Handler(s.report(r), metrics.Load{Subscribers: subscribers, Replays: replays}).ServeHTTP(w, r)
	return nil
}

func (s *Server) status(w http.ResponseWriter, r *http.Request) error { return reply(w, s.report(r)) }

// trended is a table's status with the samples for its chart.
type trended struct {
	status.Table
	Trend []status.Sample `json:"trend"`
}

func (s *Server) tableStatus(w http.ResponseWriter, r *http.Request) error {
	t, err := s.tableOf(r)
	if err != nil {
		return err
	}
	for _, described := range s.options.Monitor.Report(r.Context()).Tables {
		if described.Name == t.Name {
			return reply(w, trended{described, s.options.Monitor.Trend(t.Name)})
		}
	}
	return reply(w, status.Table{Name: t.Name, Origin: t.Source().Origin, State: status.Starting, Readers: []status.Reader{}})
}

// nudge does not say what it polled, which would tell of tables that the caller may not read.
func (s *Server) nudge(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(w, r, nudge.MaxBytes)
	if err != nil {
		return err
	}
	asked := nudge.Parse(body)
	for _, name := range asked.Tables {
		if err := s.permit(r, name, false); err != nil {
			return err
		}
	}
	asked.Apply(s.options.Tables)
	w.WriteHeader(http.StatusAccepted)
	return nil
}

func (s *Server) nudgeTable(w http.ResponseWriter, r *http.Request) error {
	s.options.Tables.Nudge(r.PathValue("table"))
	if _, err := s.tableOf(r); err != nil {
		return err
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}
