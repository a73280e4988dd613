//go:build servers

package page

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/access/certs/certstest"
	"github.com/feedd/feedd/server/status"
)

func testTLS(t *testing.T, b *browser) {
	w, pair := newTable(t), certstest.Authority(t).Issue(t)
	server := serve(t, oneTable+"tls: {cert_file: %q, key_file: %q}", w.Dir(), pair.CertFile, pair.KeyFile)
	b.check(t, "tour", "https://"+server.HTTP+"/", cues{"commit": commitTo(w)})
}

// proxy returns the URL under which it passes each request to the server that choose returns.
func proxy(t *testing.T, prefix string, choose func() *rig.Server) string {
	front := httptest.NewServer(http.StripPrefix(prefix, &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: choose().HTTP}) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}))
	t.Cleanup(front.Close)
	return front.URL + prefix + "/"
}

func testPrefix(t *testing.T, b *browser) {
	w := newTable(t)
	server := serve(t, oneTable, w.Dir())
	b.check(t, "tour", proxy(t, "/ops/feedd", func() *rig.Server { return server }), cues{"commit": commitTo(w)})
}

func testReplicas(t *testing.T, b *browser) {
	broker, err := natsserver.NewServer(&natsserver.Options{Host: "127.0.0.1", Port: natsserver.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	require.NoError(t, err)
	broker.Start()
	t.Cleanup(broker.Shutdown)
	require.True(t, broker.ReadyForConnections(rig.Patience))
	w := newTable(t)
	settings := configFile(t, "checkpoints: {store: nats}\npoll: 50ms\ntables: [db.t="+w.Dir()+"]")
	var replicas [2]*rig.Server
	for i := range replicas {
		replicas[i] = rig.Serve(t, "--config", settings, "--nats-url", broker.ClientURL())
	}

	var requests atomic.Int64
	var only atomic.Pointer[rig.Server]
	var owner *rig.Server
	page := proxy(t, "", func() *rig.Server {
		if server := only.Load(); server != nil {
			return server
		}
		// By threes, since the page's requests come in pairs.
		return replicas[requests.Add(1)/3%2]
	})
	b.check(t, "replicas", page, cues{
		"commit": commitTo(w),
		"avoid the owner": func() {
			rig.Eventually(t, func() error {
				for i, replica := range replicas {
					if owns(t, replica) {
						owner = replica
						only.Store(replicas[1-i])
						return nil
					}
				}
				return errors.New("no replica owns the table")
			})
		},
		"stop the owner": func() { require.NoError(t, owner.Stop()) },
	})
}

func owns(t *testing.T, replica *rig.Server) bool {
	response, err := http.Get(pageOf(replica) + "v1/tables/db.t")
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	var table status.Table
	require.NoError(t, json.NewDecoder(response.Body).Decode(&table))
	return table.OwnedHere
}
