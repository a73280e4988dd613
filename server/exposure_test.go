package server

import (
	"bytes"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/internal/access/auth"
	"github.com/feedd/feedd/internal/access/certs"
	"github.com/feedd/feedd/internal/access/certs/certstest"
	"github.com/feedd/feedd/server/config"
)

// This test stops short of the listeners, so that nothing listens beyond loopback.
func TestListeningBeyondLoopbackNeedsAuthentication(t *testing.T) {
	var logs bytes.Buffer
	open := func(settings config.Config) (*Server, error) {
		logs.Reset()
		s := &Server{started: settings, logger: slog.New(slog.NewTextHandler(&logs, nil))}
		return s, s.openAccess(t.Context())
	}
	for _, addr := range []string{"", "7470", ":7470", "127.0.0.2:7470", "[::1]:7470", "localhost:7470"} {
		_, err := open(config.Config{GRPC: config.GRPC{Addr: addr}, NATS: config.NATS{Off: true, Addr: "0.0.0.0:4222"}})
		require.NoError(t, err, addr)
	}
	ca := certstest.Authority(t)
	pair := ca.Issue(t)
	for name, bare := range map[string]config.Config{
		"gRPC": {GRPC: config.GRPC{Addr: "0.0.0.0:7470"}}, "HTTP": {HTTP: config.HTTP{Addr: " [::]:7480"}}, "NATS": {NATS: config.NATS{Addr: "0.0.0.0:4222"}},
	} {
		_, err := open(bare)
		require.ErrorContains(t, err, name+" at")
		require.ErrorContains(t, err, "--allow-unauthenticated")

		settings := bare
		settings.TLS = certs.Config{CertFile: pair.CertFile, KeyFile: pair.KeyFile}
		_, err = open(settings)
		require.ErrorContains(t, err, "--allow-unauthenticated", "encryption is not authentication")
		settings.TLS.ClientCAFile = ca.CertFile
		_, err = open(settings)
		require.NoError(t, err)

		settings = bare
		settings.AllowUnauthenticated = true
		_, err = open(settings)
		require.NoError(t, err)
		require.Contains(t, logs.String(), "anyone who can reach")

		settings = bare
		settings.Tokens = []auth.Token{{Name: "a", Secret: "0123456789abcdef", Tables: []string{"*"}}}
		s, err := open(settings)
		require.NoError(t, err)
		require.Contains(t, logs.String(), "unencrypted")
		err = s.Reload(t.Context(), config.Config{Tables: make([]config.Table, 1)})
		require.ErrorContains(t, err, "--allow-unauthenticated", "the listeners are still the old ones")
	}
}
