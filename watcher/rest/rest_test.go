package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/internal/storage/storagetest"
	"github.com/feedd/feedd/internal/text/property"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/versions"
)

func TestMain(m *testing.M) {
	storagetest.ForgetCloudSettings()
	retry.Request.First = time.Millisecond
	os.Exit(m.Run())
}

var orders = watcher.Name{Namespace: []string{"sales", "eu west"}, Table: "or/ders"}

const ordersPath = "/v1/lake/namespaces/sales%1Feu%20west/tables/or%2Fders"

// serve opens a catalog whose server answers for its configuration, and leaves the rest to handle.
func serve(t *testing.T, properties map[string]string, handle http.HandlerFunc) *Catalog {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/config" {
			handle(w, r)
			return
		}
		assert.Equal(t, "the lake", r.URL.Query().Get("warehouse"))
		answer(w, object{"defaults": object{"prefix": "unused", "rest-page-size": "2"}, "overrides": object{"prefix": "lake"}})
	}))
	t.Cleanup(server.Close)
	catalog, err := Open(t.Context(), property.Merge(properties, map[string]string{"uri": server.URL + "/v1/", "warehouse": "the lake"}), table.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = catalog.Close() })
	return catalog
}

func answer(w http.ResponseWriter, body object) { _ = json.NewEncoder(w).Encode(body) }

func loaded(number int64) object {
	version := versions.Version{Folder: "s3://lake/orders", Number: number}
	return object{"metadata-location": version.Location(), "metadata": version.JSON()}
}

func TestAnUnchangedTableCostsOneSmallRequest(t *testing.T) {
	for _, etags := range []bool{true, false} {
		var number, whole, small atomic.Int64
		number.Store(1)
		catalog := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, ordersPath, r.URL.EscapedPath())
			etag := fmt.Sprintf(`"%d"`, number.Load())
			if etags {
				w.Header().Set("ETag", etag)
			}
			switch {
			case r.Header.Get("If-None-Match") == etag:
				small.Add(1)
				w.WriteHeader(http.StatusNotModified)
				return
			case r.URL.Query().Get("snapshots") == "refs":
				small.Add(1)
			default:
				whole.Add(1)
			}
			answer(w, loaded(number.Load()))
		})
		known, err := catalog.Load(t.Context(), orders, nil)
		require.NoError(t, err)
		for range 3 {
			again, err := catalog.Load(t.Context(), orders, known)
			require.NoError(t, err)
			require.Same(t, known, again)
		}
		require.Equal(t, []int64{1, 3}, []int64{whole.Load(), small.Load()})
		number.Store(2)
		next, err := catalog.Load(t.Context(), orders, known)
		require.NoError(t, err)
		require.EqualValues(t, 2, next.LastSequenceNumber())
	}
}

func TestListingsArePagedAndNested(t *testing.T) {
	catalog := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		assert.Equal(t, "2", query.Get("pageSize"))
		switch token := query.Get("pageToken"); {
		case query.Get("parent") == "sales\x1feu west":
			answer(w, object{"namespaces": [][]string{{"sales", "eu west", "fr"}, {"sales"}}})
		case strings.Contains(r.URL.Path, "loop"):
			answer(w, object{"identifiers": []object{}, "next-page-token": "same"})
		case strings.Contains(r.URL.Path, "proxy"):
			answer(w, object{"status": "sign in"})
		case strings.Contains(r.URL.Path, "bare"):
			answer(w, object{})
		case token == "":
			answer(w, object{"identifiers": []object{{"name": "a"}, {"name": "b"}}, "next-page-token": "p+2&"})
		default:
			assert.Equal(t, "p+2&", token)
			answer(w, object{"identifiers": []object{{"name": "c"}}, "next-page-token": nil})
		}
	})
	children, err := catalog.Namespaces(t.Context(), orders.Namespace)
	require.NoError(t, err)
	require.Equal(t, [][]string{{"sales", "eu west", "fr"}}, children)
	names, err := catalog.Tables(t.Context(), []string{"sales"})
	require.NoError(t, err)
	require.Equal(t, "[sales.a sales.b sales.c]", fmt.Sprint(names))
	names, err = catalog.Tables(t.Context(), []string{"bare"})
	require.NoError(t, err)
	require.Empty(t, names)
	for _, namespace := range []string{"loop", "proxy"} {
		_, err = catalog.Tables(t.Context(), []string{namespace})
		require.ErrorContains(t, err, "not of its protocol")
	}
}

func TestOnlyTheCatalogCanSayThatATableIsMissing(t *testing.T) {
	for _, test := range []struct {
		status int
		body   string
		reason change.Reason
	}{
		{404, `{"error": {"type": "NoSuchTableException", "message": "gone"}}`, change.NotFound},
		{404, `<html>no backend</html>`, change.Unavailable},
		{200, `<html>sign in</html>`, change.Unavailable},
		{200, `{"ok": true}`, change.Unavailable},
		{401, `{"error": {"type": "NotAuthorizedException", "message": "bad token hunter2"}}`, change.Denied},
		{403, `{"error": {"type": "ForbiddenException", "message": "Bearer hunter2\u001b[2J"}}`, change.Denied},
		{500, ``, change.Unavailable},
	} {
		catalog := serve(t, map[string]string{"token": "hunter2"}, func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "Bearer hunter2", r.Header.Get("Authorization"))
			w.WriteHeader(test.status)
			_, _ = w.Write([]byte(test.body))
		})
		_, err := catalog.Load(t.Context(), orders, nil)
		require.Equal(t, test.reason, change.ReasonOf(err), "%v", err)
		require.NotContains(t, err.Error(), "hunter2")
		require.NotContains(t, err.Error(), "\x1b")
		if _, err = catalog.Tables(t.Context(), orders.Namespace); test.reason != change.NotFound {
			require.Equal(t, test.reason, change.ReasonOf(err), "%d %s", test.status, test.body)
		}
	}
}

func TestRetryAfterSilencesEveryTable(t *testing.T) {
	var requests atomic.Int64
	catalog := serve(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "300")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	for _, name := range []string{"a", "b"} {
		_, err := catalog.Load(t.Context(), watcher.Name{Namespace: orders.Namespace, Table: name}, nil)
		require.Greater(t, retry.Asked(err), time.Minute)
	}
	require.EqualValues(t, 1, requests.Load())
}

func TestTokensAreRenewed(t *testing.T) {
	var issued, accepted atomic.Int64
	var life atomic.Value
	life.Store(3600.0)
	handle := func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/v1/oauth/tokens" && r.Header.Get("Authorization") == fmt.Sprint("Bearer t", accepted.Load()):
			answer(w, loaded(1))
		case r.URL.Path != "/v1/oauth/tokens":
			w.WriteHeader(http.StatusUnauthorized)
		case r.FormValue("client_id") == "me" && r.FormValue("client_secret") == "s:cret" && r.FormValue("scope") == "catalog":
			accepted.Store(issued.Add(1))
			answer(w, object{"access_token": fmt.Sprint("t", issued.Load()), "expires_in": life.Load()})
		default:
			w.WriteHeader(http.StatusBadRequest)
			answer(w, object{"error": "invalid_client", "error_description": "no " + r.FormValue("client_secret")})
		}
	}
	catalog := serve(t, map[string]string{"credential": "me:s:cret"}, handle)
	requireIssued := func(tokens int) {
		t.Helper()
		_, err := catalog.Load(t.Context(), orders, nil)
		require.NoError(t, err)
		require.EqualValues(t, tokens, issued.Load())
	}
	requireIssued(1)
	requireIssued(1)
	// The server revokes the token, and its next one has lapsed by the time that it is used again.
	accepted.Store(0)
	life.Store(1e-9)
	requireIssued(2)
	requireIssued(3)

	_, err := serve(t, map[string]string{"credential": "me:hunter2"}, handle).Load(t.Context(), orders, nil)
	require.Equal(t, change.Denied, change.ReasonOf(err))
	require.NotContains(t, err.Error(), "hunter2")
}

func TestVendedCredentialsAreRenewed(t *testing.T) {
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, key, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
		key, _, _ = strings.Cut(key, "/")
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(key+" "+r.Header.Get("X-Amz-Security-Token")))
	}))
	defer store.Close()
	var vended atomic.Int64
	catalog := serve(t, map[string]string{"s3.access-key-id": "own", "s3.secret-access-key": "own"}, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "vended-credentials", r.Header.Get("X-Iceberg-Access-Delegation"))
		// The first have lapsed.
		n, body := vended.Add(1), loaded(1)
		body["config"] = object{"s3.endpoint": store.URL, "s3.region": "eu-west-1"}
		body["storage-credentials"] = []object{{"prefix": "s3://lake/orders", "config": object{
			"s3.access-key-id": fmt.Sprint("key", n), "s3.secret-access-key": "secret", "s3.session-token": fmt.Sprint("token", n),
			"s3.session-token-expires-at-ms": fmt.Sprint(time.Now().Add(time.Duration(2*n-3) * time.Hour).UnixMilli()),
		}}}
		answer(w, body)
	})
	version, err := catalog.Load(t.Context(), orders, nil)
	require.NoError(t, err)
	for _, test := range [][2]string{{"orders/a", "key2 token2"}, {"orders/b", "key2 token2"}, {"other/c", "own "}} {
		signer, err := version.Store().ReadAll(t.Context(), "s3://lake/"+test[0], 100)
		require.NoError(t, err)
		require.Equal(t, test[1], string(signer))
	}
}

func TestOwnKeysFollowACatalogsEndpointButNotAWriters(t *testing.T) {
	endpoint := echoStore(t)
	for property, refused := range map[string]bool{"a comment": false, endpoint: true} {
		catalog := serve(t, map[string]string{"s3.access-key-id": "own", "s3.secret-access-key": "own"}, func(w http.ResponseWriter, _ *http.Request) {
			body, metadata := loaded(1), object{}
			text, _ := json.Marshal(body["metadata"])
			assert.NoError(t, json.Unmarshal(text, &metadata))
			metadata["properties"] = object{"s3.endpoint": property}
			body["metadata"], body["config"] = metadata, object{"s3.endpoint": endpoint}
			answer(w, body)
		})
		signer, err := read(t, catalog, "orders/a")
		if refused {
			require.ErrorContains(t, err, "set s3.endpoint")
		} else {
			require.NoError(t, err)
			require.Equal(t, "own ", signer)
		}
	}
}

func TestARemoteTableCannotReadLocalFiles(t *testing.T) {
	private := filepath.Join(t.TempDir(), "private")
	require.NoError(t, os.WriteFile(private, []byte("private"), 0o600))
	for _, config := range []object{nil, {"s3.region": "eu-west-1"}} {
		catalog := serve(t, nil, func(w http.ResponseWriter, _ *http.Request) {
			body := loaded(1)
			body["config"] = config
			answer(w, body)
		})
		version, err := catalog.Load(t.Context(), orders, nil)
		require.NoError(t, err)
		_, err = version.Store().ReadAll(t.Context(), "file://"+private, 100)
		require.Equal(t, change.Denied, change.ReasonOf(err))
	}
}

func TestACatalogElsewhereCannotCallATableLocal(t *testing.T) {
	local := versions.Version{Folder: t.TempDir(), Number: 1}
	catalog := serve(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		answer(w, object{"metadata-location": local.Location(), "metadata": versions.Version{Folder: "/", Number: 7}.JSON()})
	})
	require.True(t, catalog.sameMachine)
	require.False(t, isLoopback("https://localhost.example.com"))
	catalog.sameMachine = false
	_, err := catalog.Load(t.Context(), orders, nil)
	require.ErrorContains(t, err, "points to a file that is gone")

	local.Write(t)
	version, err := catalog.Load(t.Context(), orders, nil)
	require.NoError(t, err)
	require.Equal(t, local.Folder, version.Location())
}

func TestRelocationAdmitsOnlyItsFolderBesideVendedSettings(t *testing.T) {
	copied := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(copied, "data"), []byte("rows"), 0o600))
	catalog := serve(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		body := loaded(1)
		body["config"] = object{"s3.region": "eu-west-1"}
		answer(w, body)
	})
	catalog.options.Relocate = []table.Relocation{{Old: "s3://lake/orders/data", New: copied}}
	version, err := catalog.Load(t.Context(), orders, nil)
	require.NoError(t, err)
	_, err = version.Store().ReadAll(t.Context(), "s3://lake/orders/data/data", 100)
	require.NoError(t, err)
	_, err = version.Store().ReadAll(t.Context(), filepath.Join(copied, "data"), 100)
	require.Equal(t, change.Denied, change.ReasonOf(err))
}

func TestCredentialsFollowNoRedirectElsewhere(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	catalog := serve(t, map[string]string{"header.X-Api-Key": "hunter2"}, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
	})
	_, err := catalog.Load(t.Context(), orders, nil)
	require.ErrorContains(t, err, "HTTP 307")
}

func TestSigV4(t *testing.T) {
	properties := map[string]string{
		"rest.sigv4-enabled": "True", "rest.signing-name": "glue", "rest.signing-region": "eu-west-1",
		"client.access-key-id": "AKID", "client.secret-access-key": "secret", "client.session-token": "session",
	}
	catalog := serve(t, properties, func(w http.ResponseWriter, r *http.Request) {
		assert.Regexp(t, `^AWS4-HMAC-SHA256 Credential=AKID/\d{8}/eu-west-1/glue/aws4_request, SignedHeaders=.*host.*, Signature=`, r.Header.Get("Authorization"))
		assert.Equal(t, "session", r.Header.Get("X-Amz-Security-Token"))
		answer(w, loaded(1))
	})
	_, err := catalog.Load(t.Context(), orders, nil)
	require.NoError(t, err)

	// Glue's own address needs no other setting.
	signer, err := signerFor(t.Context(), property.Map{"uri": "https://glue.ap-south-1.amazonaws.com/iceberg"})
	require.NoError(t, err)
	require.Equal(t, "ap-south-1", signer.Region)
}

func TestTagsAreRetriedOnConflict(t *testing.T) {
	var commits atomic.Int64
	catalog := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && commits.Add(1) == 1 {
			w.WriteHeader(http.StatusConflict)
		}
		answer(w, loaded(1))
	})
	version, err := catalog.Load(t.Context(), orders, nil)
	require.NoError(t, err)
	tag := map[string]watcher.Tag{"keep": {Snapshot: 1}}
	require.NoError(t, catalog.SetTags(t.Context(), orders, version.UUID(), tag, nil))
	require.NoError(t, catalog.SetTags(t.Context(), orders, version.UUID(), nil, []string{"keep", "main"}))
	require.ErrorIs(t, catalog.SetTags(t.Context(), orders, [16]byte{1}, tag, nil), watcher.ErrReplaced)
	require.EqualValues(t, 2, commits.Load())
}

func FuzzNextPage(f *testing.F) {
	f.Add([]byte(`{"identifiers": [], "nextPageToken": "2", "next-page-token": null}`))
	f.Add([]byte(`{"next_page_token": 1}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if next, ok := nextPage(body, "identifiers"); ok || next != "" {
			require.True(t, json.Valid(body))
		}
	})
}
