package httpapi

import (
	"io"
	"net/http"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/server/served"
	"github.com/feedd/feedd/server/status"
	"github.com/feedd/feedd/server/status/metrics"
)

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
	return s.options.Monitor.Report(r.Context()).Only(func(name string) bool { return s.options.Authorize(r, name, false) == nil })
}

func (s *Server) metrics(w http.ResponseWriter, r *http.Request) error {
	subscribers, replays := s.options.Admission.Count()
	metrics.Handler(s.report(r), metrics.Load{Subscribers: subscribers, Replays: replays}).ServeHTTP(w, r)
	return nil
}

func (s *Server) status(w http.ResponseWriter, r *http.Request) error { return reply(w, s.report(r)) }

// tableWithTrend is a table's status with the samples for its chart.
type tableWithTrend struct {
	status.Table
	Trend []status.Sample `json:"trend"`
}

func (s *Server) tableStatus(w http.ResponseWriter, r *http.Request, t *served.Table) error {
	for _, described := range s.options.Monitor.Report(r.Context()).Tables {
		if described.Name == t.Name {
			return reply(w, tableWithTrend{described, s.options.Monitor.Trend(t.Name)})
		}
	}
	return reply(w, status.Table{Name: t.Name, Origin: t.Source().Origin, State: status.Starting, Readers: []status.Reader{}})
}
