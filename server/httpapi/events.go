package httpapi

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/emitter/sse"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/server/served"
)

func (s *Server) events(w http.ResponseWriter, r *http.Request) error {
	request, format := subscriber.Request{Label: "http " + r.RemoteAddr}, encoding.JSONL
	known := subscription(&request)
	known["format"] = func(name string) (err error) {
		if format, err = encoding.ParseFormat(name); err == nil && format != encoding.JSONL && format != encoding.Debezium {
			err = fmt.Errorf("server-sent events carry text, and %s is not: use jsonl or debezium", format)
		}
		return err
	}
	if err := known.read(r.URL.RawQuery); err != nil {
		return err
	}
	return sse.Serve(w, r, request, format, func(request subscriber.Request) (*subscriber.Subscriber, error) { return s.admit(r, request) })
}

func (s *Server) admit(r *http.Request, request subscriber.Request) (*subscriber.Subscriber, error) {
	name := r.PathValue("table")
	t, ok := s.options.Tables.Table(name)
	if !ok {
		return nil, cmp.Or(s.options.Tables.Unlisted(name), served.NotServed(name))
	}
	request.Check = func() error { return s.permit(r, t.Name, false) }
	return s.options.Admission.Open(r.Context(), t.Feed, request)
}
