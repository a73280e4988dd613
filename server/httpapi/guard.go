package httpapi

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/server/served"
)

// guard checks a route's access before its table is looked up, so that a refusal does not tell whether that exists.
func (s *Server) guard(route Route) http.Handler {
	answer := func(w http.ResponseWriter, r *http.Request) (err error) {
		defer panics.Recover(&err)
		if route.Access == Public {
			return route.handle(w, r)
		}
		if err := s.checkHost(r); err != nil {
			return err
		}
		if err := s.options.Authorize(r, "", false); err != nil {
			w.Header().Set("WWW-Authenticate", `Bearer realm="feedd"`)
			return refusal{http.StatusUnauthorized, err}
		}
		if route.Access != Known {
			if err := s.permit(r, r.PathValue("table"), route.Access == Admin); err != nil {
				return err
			}
		}
		return route.handle(w, r)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := answer(w, r); err != nil {
			replyError(w, err)
		}
	})
}

func (s *Server) permit(r *http.Request, table string, admin bool) error {
	if err := s.options.Authorize(r, table, admin); err != nil {
		return refusal{http.StatusForbidden, err}
	}
	return nil
}

// onTable gives a handler the served table that the path names.
func (s *Server) onTable(handle tableHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		t, ok := s.options.Tables.Table(r.PathValue("table"))
		if !ok {
			return served.NotServed(r.PathValue("table"))
		}
		return handle(w, r, t)
	}
}

// checkHost stops a web page that has pointed its own domain at this server's address, and so counts as the same origin.
// Such a page has no token and cannot pass TLS, and its domain is a public one.
func (s *Server) checkHost(r *http.Request) error {
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	_, notAnAddress := netip.ParseAddr(host)
	dot := strings.LastIndexByte(host, '.')
	private := dot < 0 || slices.Contains([]string{"localhost", "local", "internal", "svc"}, host[dot+1:])
	if notAnAddress == nil || private || r.TLS != nil || containsFold(s.options.Config.Hosts, host) || s.needsToken(r) {
		return nil
	}
	return refusal{http.StatusForbidden, change.Errorf(change.Denied, "this server does not answer as %.100q: add the name to http.hosts", host)}
}

func (s *Server) needsToken(r *http.Request) bool {
	return s.options.Authorize((&http.Request{Header: http.Header{}, URL: &url.URL{}}).WithContext(r.Context()), "", false) != nil
}

// guardOrigin lets a page of another origin do nothing but link here, unless the settings let it read.
func (s *Server) guardOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		header.Set("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'")
		origin := r.Header.Get("Origin")
		trusted := origin != "" && containsFold(s.options.Config.Origins, origin)
		switch {
		case !isCrossOrigin(r) || r.Method == http.MethodGet && r.URL.Path == "/":
			next.ServeHTTP(w, r)
		case trusted && r.Method == http.MethodOptions:
			header.Set("Access-Control-Allow-Origin", origin)
			header.Set("Access-Control-Allow-Headers", "Authorization, Last-Event-ID")
			w.WriteHeader(http.StatusNoContent)
		case trusted && r.Method == http.MethodGet:
			header.Set("Access-Control-Allow-Origin", origin)
			next.ServeHTTP(w, r)
		default:
			replyError(w, refusal{http.StatusForbidden, change.Errorf(change.Denied,
				"a page of another origin cannot use this server: list the origin in http.origins to let it read")})
		}
	})
}

// isCrossOrigin goes by what browsers say of a request. Other clients say nothing.
func isCrossOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	if r.Header.Get("Origin") == "" {
		return false
	}
	origin, err := url.Parse(r.Header.Get("Origin"))
	return err != nil || !strings.EqualFold(origin.Host, r.Host)
}

func containsFold(list []string, text string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(strings.TrimSuffix(item, "/"), text) })
}
