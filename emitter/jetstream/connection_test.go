package jetstream

import (
	"crypto/tls"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/server/embedded/natsserver"
)

func TestConnectionUsesTLSAndAnNKey(t *testing.T) {
	// Package httptest has a certificate for the loopback address.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	user, err := nkeys.CreateUser()
	require.NoError(t, err)
	public, _ := user.PublicKey()
	seed, _ := user.Seed()
	running, err := natsserver.Start(natsserver.Options{Addr: ":0", Dir: t.TempDir(), Configure: func(options *server.Options) {
		options.TLSConfig, options.TLSTimeout, options.AuthTimeout = &tls.Config{Certificates: lender.TLS.Certificates}, 60, 60
		options.Nkeys = []*server.NkeyUser{{Nkey: public}}
	}})
	require.NoError(t, err)
	defer running.Close()
	ca, key := filepath.Join(t.TempDir(), "ca.pem"), filepath.Join(t.TempDir(), "user.nk")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(key, seed, 0o600))

	conn, err := Connection{URL: running.URL(), CAFile: ca, NKeyFile: key}.Connect(nil)
	require.NoError(t, err)
	conn.Close()
	for connection, advice := range map[Connection]string{{URL: running.URL(), NKeyFile: key}: "ca_file", {URL: running.URL(), CAFile: ca}: "credentials"} {
		_, err = connection.Connect(nil)
		assert.Equal(t, change.Denied, change.ReasonOf(err))
		assert.ErrorContains(t, err, advice)
	}
}

func TestConnectionKeepsItsPasswordOutOfErrors(t *testing.T) {
	w := newWorld(t, func(options *server.Options) {
		options.Users, options.NoAuthUser = []*server.User{{Username: "local"}, {Username: "feedd", Password: "right"}}, "local"
	})
	host := strings.TrimPrefix(w.server.URL(), "nats://")
	conn, err := Connection{URL: "feedd:right@" + host}.Connect(nil)
	require.NoError(t, err)
	conn.Close()
	for connection, reason := range map[Connection]change.Reason{
		{URL: "nats://feedd:hunter2@" + host}:                     change.Denied,
		{URL: "tls://feedd:hunter2@" + host}:                      change.Denied,
		{URL: "nats://feedd:hunter2%zz@" + host}:                  change.InvalidArgument,
		{URL: "nats://hunter2/x@" + host}:                         change.InvalidArgument,
		{URL: "http://feedd:hunter2@" + host}:                     change.InvalidArgument,
		{URL: host, CAFile: t.TempDir() + "/none.pem"}:            change.InvalidArgument,
		{URL: host, CredentialsFile: t.TempDir() + "/none.creds"}: change.InvalidArgument,
		{URL: host, CertFile: "without-key.pem"}:                  change.InvalidArgument,
	} {
		_, err := connection.Connect(nil)
		require.Equal(t, reason, change.ReasonOf(err), "%v: %v", connection, err)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
