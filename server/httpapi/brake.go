package httpapi

import (
	"context"
	"net/http"

	"github.com/feedd/feedd/delivery/brake"
	"github.com/feedd/feedd/server/served"
)

// Decided is the answer to a release or a skip.
type Decided struct {
	Steps []brake.Hold `json:"steps"`
}

func (s *Server) pause(act func(*brake.Brake, context.Context) error) tableHandler {
	return func(w http.ResponseWriter, r *http.Request, t *served.Table) error {
		if err := act(t.Brake, r.Context()); err != nil {
			return err
		}
		s.changed(r)
		state, err := t.Brake.State(r.Context())
		if err != nil {
			return err
		}
		return reply(w, state)
	}
}

func (s *Server) decide(act func(*brake.Brake, context.Context, string) ([]brake.Hold, error)) tableHandler {
	return func(w http.ResponseWriter, r *http.Request, t *served.Table) error {
		steps, err := act(t.Brake, r.Context(), r.URL.Query().Get("snapshot_id"))
		if err != nil {
			return err
		}
		s.changed(r)
		return reply(w, Decided{steps})
	}
}

func (s *Server) changed(r *http.Request) {
	s.options.Logger.Info("the brake was worked", "table", r.PathValue("table"), "by", r.Pattern, "from", r.RemoteAddr)
	s.options.Monitor.Invalidate()
}
