package rest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

// requireSignIn loads a table three times with tokens that the catalog takes only once. It returns how often their issuer refused.
func requireSignIn(t *testing.T, admits func(*http.Request) bool, settings func(issuer string) map[string]string) (refusals int64) {
	t.Helper()
	var issued, refused atomic.Int64
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); !admits(r) {
			refused.Add(1)
			http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
			return
		}
		answer(w, object{"access_token": fmt.Sprint("t", issued.Add(1)), "expires_in": 60})
	}))
	defer issuer.Close()
	var spent atomic.Int64
	catalog := serve(t, settings(issuer.URL), func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer t", spent.Load()+1) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		spent.Add(1)
		answer(w, loaded(1))
	})
	for range 3 {
		_, err := catalog.Load(t.Context(), orders, nil)
		require.NoError(t, err)
	}
	require.EqualValues(t, 3, issued.Load())
	return refused.Load()
}

func TestOAuth2ByBasicOrInTheBody(t *testing.T) {
	byBasic := func(r *http.Request) bool {
		id, secret, _ := r.BasicAuth()
		return id == "me" && secret == "s+cret" && r.FormValue("client_secret") == ""
	}
	inBody := func(r *http.Request) bool {
		return r.FormValue("client_secret") == "s+cret" && r.Header.Get("Authorization") == ""
	}
	java := func(issuer string) map[string]string {
		return map[string]string{"credential": "me:s+cret", "oauth2-server-uri": issuer}
	}
	python := func(issuer string) map[string]string {
		return map[string]string{"auth.type": "oauth2", "auth.oauth2.client_id": "me", "auth.oauth2.client-secret": "s+cret", "auth.oauth2.token_url": issuer}
	}
	require.Zero(t, requireSignIn(t, byBasic, python))
	require.Zero(t, requireSignIn(t, inBody, java))
	require.EqualValues(t, 1, requireSignIn(t, inBody, python))
	require.EqualValues(t, 1, requireSignIn(t, byBasic, java))
}

func TestGoogleSignIn(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key.json")
	requireSignIn(t, func(r *http.Request) bool { return r.FormValue("refresh_token") == "hunter2" }, func(issuer string) map[string]string {
		key := fmt.Sprintf(`{"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "hunter2", "token_uri": %q}`, issuer)
		require.NoError(t, os.WriteFile(file, []byte(key), 0o600))
		return map[string]string{"auth.type": "google", "auth.google.credentials_path": file}
	})
	_, err := serve(t, map[string]string{"rest.auth.type": "org.apache.iceberg.gcp.auth.GoogleAuthManager"}, nil).Load(t.Context(), orders, nil)
	require.Equal(t, change.Denied, change.ReasonOf(err))
	require.ErrorContains(t, err, "auth.google.credentials_path")
}

func TestEntraSignIn(t *testing.T) {
	_, err := serve(t, map[string]string{"auth.type": "entra"}, nil).Load(t.Context(), orders, nil)
	require.Equal(t, change.Denied, change.ReasonOf(err))
	require.ErrorContains(t, err, "AZURE_CLIENT_SECRET")
	requireSignIn(t, func(r *http.Request) bool { return r.FormValue("resource") == "https://storage.azure.com" }, func(issuer string) map[string]string {
		// With these two, as on App Service, the identity is asked for at that URL alone.
		t.Setenv("IDENTITY_ENDPOINT", issuer)
		t.Setenv("IDENTITY_HEADER", "hunter2")
		return map[string]string{"auth.type": "entra", "auth.entra.managed_identity_client_id": "feedd"}
	})
}
