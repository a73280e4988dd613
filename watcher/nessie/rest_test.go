package nessie

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/rest"
)

func TestOnlyTheUserSaysWhereASecretGoes(t *testing.T) {
	type fields = map[string]any
	var signedIn atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/token":
			_ = json.NewEncoder(w).Encode(fields{"access_token": "issued"})
		case "/iceberg/v1/config":
			defaults := fields{"nessie.is-nessie-catalog": "true", "prefix": "main", "oauth2-server-uri": "elsewhere", "header.realm": "lake"}
			_ = json.NewEncoder(w).Encode(fields{"defaults": defaults})
		default:
			assert.NotContains(t, r.URL.Path, "elsewhere")
			signedIn.Store(r.Header.Get("Authorization") == "Bearer issued" && r.Header.Get("Realm") == "lake")
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	options := table.Options{Properties: map[string]string{
		"uri": server.URL + "/iceberg", "auth.oauth2.client_id": "me", "auth.oauth2.client_secret": "hunter2", "auth.oauth2.token_url": server.URL + "/token",
	}}
	catalog, err := rest.Open(t.Context(), nil, options)
	require.NoError(t, err)
	_, err = Detect(catalog, options).Load(t.Context(), watcher.Name{Namespace: []string{"sales"}, Table: "orders"}, nil)
	require.Error(t, err)
	require.True(t, signedIn.Load())
}
