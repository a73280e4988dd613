package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/auth"
	"github.com/feedd/feedd/internal/access/certs"
	"github.com/feedd/feedd/server/config"
)

// openAccess comes before any listener, so that none is ever open by mistake.
func (s *Server) openAccess(ctx context.Context) (err error) {
	if s.started.TLS.On() {
		if s.certs, err = certs.Open(s.started.TLS, s.logger); err != nil {
			return err
		}
	}
	s.exposed = exposedListeners(ctx, s.started)
	keyring, err := s.loadKeyring(s.started)
	s.keyring.Store(keyring)
	return err
}

// exposedListeners describes those that other machines may reach. A host that cannot be resolved counts as one.
func exposedListeners(ctx context.Context, settings config.Config) (exposed []string) {
	listeners := [][2]string{{"gRPC", settings.GRPC.Addr}, {"HTTP", settings.HTTP.Addr}}
	if !settings.NATS.Off && settings.NATS.Outside.URL == "" {
		listeners = append(listeners, [2]string{"NATS", settings.NATS.Addr})
	}
	for _, listener := range listeners {
		host, _, _ := net.SplitHostPort(strings.TrimSpace(listener[1]))
		addresses, err := net.DefaultResolver.LookupIPAddr(ctx, cmp.Or(host, "127.0.0.1"))
		if err != nil || slices.ContainsFunc(addresses, func(address net.IPAddr) bool { return !address.IP.IsLoopback() }) {
			exposed = append(exposed, listener[0]+" at "+listener[1])
		}
	}
	return exposed
}

// loadKeyring judges the tokens of the settings against the listeners that the server started with.
func (s *Server) loadKeyring(settings config.Config) (*auth.Keyring, error) {
	keyring, err := auth.Load(settings.Tokens)
	if err != nil {
		return nil, err
	}
	if short := keyring.Short(); len(short) > 0 {
		s.logger.Warn("some tokens are short enough to guess: make them with openssl rand -hex 32", "names", short)
	}
	switch exposed, anonymous := strings.Join(s.exposed, " and "), keyring.Open() && !s.started.TLS.Mutual(); {
	case exposed == "":
	case anonymous && !settings.AllowUnauthenticated:
		return nil, change.Errorf(change.InvalidArgument,
			"%s would let anyone on the network read every table: add tokens to the config file, set --tls-client-ca, or pass --allow-unauthenticated", exposed)
	case anonymous:
		s.logger.Warn("anyone who can reach this server can read and administer every table", "listeners", exposed)
	case !s.started.TLS.On():
		s.logger.Warn("tokens and rows cross the network unencrypted: set --tls-cert and --tls-key", "listeners", exposed)
	}
	return keyring, nil
}

// useKeyring changes nothing if it fails.
func (s *Server) useKeyring(keyring *auth.Keyring) error {
	old := s.keyring.Load()
	if s.embedded != nil {
		if err := s.embedded.rekey(old, keyring); err != nil {
			return err
		}
	}
	if s.keyring.Store(keyring); keyring.Open() && !old.Open() {
		s.logger.Warn("the settings have no token left, so callers need none")
	}
	return nil
}

func (s *Server) authorizeCall(ctx context.Context, table string, admin bool) error {
	return s.keyring.Load().Authorize(cmp.Or(metadata.ValueFromIncomingContext(ctx, "authorization")...), table, admin)
}

func (s *Server) authorizeRequest(r *http.Request, table string, admin bool) error {
	if s.started.TLS.Mutual() && (r.TLS == nil || len(r.TLS.VerifiedChains) == 0) {
		return change.Errorf(change.Denied, "this server needs a client certificate: give one with --tls-client-cert and --tls-client-key")
	}
	return s.keyring.Load().Authorize(r.Header.Get("Authorization"), table, admin)
}

func (s *Server) grpcCredentials() []grpc.ServerOption {
	if s.certs == nil {
		return nil
	}
	return []grpc.ServerOption{grpc.Creds(credentials.NewTLS(s.certs.Server(tls.RequireAndVerifyClientCert, "h2")))}
}

// secureHTTP lets a client without a certificate through the handshake, since probes have none. authorizeRequest stops it there.
func (s *Server) secureHTTP(listener net.Listener) net.Listener {
	if s.certs == nil {
		return listener
	}
	return tls.NewListener(listener, s.certs.Server(tls.VerifyClientCertIfGiven, "h2", "http/1.1"))
}

func (s *Server) natsTLS() *tls.Config {
	if s.certs == nil {
		return nil
	}
	return s.certs.Server(tls.RequireAndVerifyClientCert)
}
