package server_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/internal/access/certs"
	"github.com/feedd/feedd/internal/access/certs/certstest"
	"github.com/feedd/feedd/internal/wire/caller"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
	"github.com/feedd/feedd/server"
)

func (g guarded) answersOverTLS(as caller.Credentials, path string) bool {
	config, err := as.TLSConfig()
	require.NoError(g.t, err)
	scheme := map[bool]string{true: "https://", false: "http://"}[config != nil]
	request, err := http.NewRequestWithContext(g.t.Context(), http.MethodGet, scheme+g.Addresses().HTTP+path, nil)
	require.NoError(g.t, err)
	request.Header.Set("Authorization", "Bearer "+as.Token)
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true, ForceAttemptHTTP2: true}}).Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// admits names the listeners that serve a caller.
func (g guarded) admits(as caller.Credentials) string {
	var served []string
	c := g.dialWith(client.Options{Token: as.Token, CAFile: as.CAFile, CertFile: as.CertFile, KeyFile: as.KeyFile})
	if _, err := c.Service().ListTables(g.t.Context(), &feeddv1.ListTablesRequest{}); err == nil {
		served = append(served, "gRPC")
	}
	if g.answersOverTLS(as, "/v1/status") {
		served = append(served, "HTTP")
	}
	config, err := as.TLSConfig()
	require.NoError(g.t, err)
	options := nats.Options{Url: strings.TrimPrefix(g.Addresses().NATS, "tls://"), Token: as.Token, TLSConfig: config, Timeout: patience}
	if conn, err := options.Connect(); err == nil {
		served = append(served, "NATS")
		conn.Close()
	}
	return strings.Join(served, " ")
}

const everyListener = "gRPC HTTP NATS"

func TestTLSFollowsItsFiles(t *testing.T) {
	// NATS listens in another way with tokens.
	for name, settings := range map[string]string{"with tokens": tokens, "without": ""} {
		t.Run(name, func(t *testing.T) {
			old, fresh := certstest.Authority(t), certstest.Authority(t)
			served, next := old.Issue(t), fresh.Issue(t)
			g := newGuarded(t, fmt.Sprintf("tls: {cert_file: %q, key_file: %q}\n%s", served.CertFile, served.KeyFile, settings))
			trustsOld, trustsFresh := caller.Credentials{Token: reader, CAFile: old.CertFile}, caller.Credentials{Token: reader, CAFile: fresh.CertFile}
			require.Equal(t, everyListener, g.admits(trustsOld))
			require.Empty(t, g.admits(trustsFresh))
			require.Empty(t, g.admits(caller.Credentials{Token: reader}), "nothing is served in the clear")
			open, _ := g.connect(reader, nats.RootCAs(old.CertFile))

			certstest.Copy(t, next.CertFile, served.CertFile)
			require.Equal(t, everyListener, g.admits(trustsOld), "the new key has yet to come")
			require.Equal(t, 1, strings.Count(g.logged(), "keeping the old TLS files"))
			certstest.Copy(t, next.KeyFile, served.KeyFile)
			require.Equal(t, everyListener, g.admits(trustsFresh))
			require.Empty(t, g.admits(trustsOld))
			require.NoError(t, open.Flush(), "open connections stay")
		})
	}
}

func TestMutualTLSSparesOnlyTheProbes(t *testing.T) {
	for name, settings := range map[string]string{"with tokens": tokens, "without": ""} {
		t.Run(name, func(t *testing.T) {
			servers, clients, others := certstest.Authority(t), certstest.Authority(t), certstest.Authority(t)
			served := servers.Issue(t)
			g := newGuarded(t, fmt.Sprintf("tls: {cert_file: %q, key_file: %q, client_ca_file: %q}\n%s", served.CertFile, served.KeyFile, clients.CertFile, settings))
			as := func(pair certstest.Pair) caller.Credentials {
				return caller.Credentials{Token: reader, CAFile: servers.CertFile, CertFile: pair.CertFile, KeyFile: pair.KeyFile}
			}
			member, other, nobody := as(clients.Issue(t)), as(others.Issue(t)), as(certstest.Pair{})
			require.Equal(t, everyListener, g.admits(member))
			require.Empty(t, g.admits(other))
			require.Empty(t, g.admits(nobody))
			require.True(t, g.answersOverTLS(nobody, "/healthz") && g.answersOverTLS(nobody, "/readyz"))
			require.False(t, g.answersOverTLS(nobody, "/metrics"))
			tokenless := member
			tokenless.Token = ""
			require.Equal(t, settings == "", g.admits(tokenless) != "", "a certificate does not stand in for a token")

			require.NoError(t, os.WriteFile(clients.CertFile, nil, 0o600))
			require.Equal(t, everyListener, g.admits(member), "a file that is being written changes nothing")
			certstest.Copy(t, others.CertFile, clients.CertFile)
			require.Equal(t, everyListener, g.admits(other))
			require.Empty(t, g.admits(member))
		})
	}
}

func TestBadTLSFilesStopTheStart(t *testing.T) {
	s := newSite(t)
	one, another := certstest.Authority(t), certstest.Authority(t)
	key, err := os.ReadFile(one.KeyFile)
	require.NoError(t, err)
	for want, files := range map[string][3]string{
		"give both --tls-cert": {"", "", one.CertFile},
		"cannot be read":       {one.CertFile, "absent.pem"},
		"not a certificate":    {one.CertFile, another.KeyFile},
		"holds no certificate": {one.CertFile, one.KeyFile, one.KeyFile},
		"holds PEM text":       {one.CertFile, string(key)},
	} {
		settings := s.settings("tables: [db.t]")
		settings.TLS = certs.Config{CertFile: files[0], KeyFile: files[1], ClientCAFile: files[2]}
		_, err := server.Start(t.Context(), settings, slog.New(slog.DiscardHandler))
		require.ErrorContains(t, err, want)
		require.Equal(t, change.InvalidArgument, change.ReasonOf(err))
		require.NotContains(t, err.Error(), "PRIVATE KEY")
	}
}
