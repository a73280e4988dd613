package httpapi

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/server/served"
	"github.com/feedd/feedd/server/served/nudge"
)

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
	s.options.Tables.Nudge(asked)
	w.WriteHeader(http.StatusAccepted)
	return nil
}

func (s *Server) nudgeTable(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("table")
	s.options.Tables.Nudge(nudge.Nudge{Tables: []string{name}})
	if _, ok := s.options.Tables.Table(name); !ok {
		return served.NotServed(name)
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(transferTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refusal{http.StatusRequestEntityTooLarge, change.Errorf(change.InvalidArgument, "the request's body is past the limit of %d bytes", limit)}
	} else if err != nil {
		return nil, change.Errorf(change.InvalidArgument, "the request's body cannot be read: %w", err)
	}
	return body, nil
}
