package storage_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
)

const secret = "hunter2"

var roots = []string{"s3://lake", "gs://lake", "abfss://lake@feedd.dfs.core.windows.net"}

// served returns a store whose every cloud is the handler.
func served(t *testing.T, handler http.HandlerFunc) storage.Store {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return storage.New(storage.Options{Properties: map[string]string{
		"s3.endpoint": server.URL, "s3.access-key-id": "id", "s3.secret-access-key": secret, "s3.session-token": secret,
		"gcs.service.host": server.URL, "gcs.oauth2.token": secret,
		"adls.endpoint": server.URL, "adls.sas-token": "sig=" + secret,
	}})
}

func TestARefusalNamesThePermissionAndNoSecret(t *testing.T) {
	store := served(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Ms-Error-Code", r.URL.String())
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<Error><Code>AccessDenied</Code><Message>%s %s</Message></Error>", r.Header, r.URL.RawQuery)
	})
	for i, permission := range []string{"s3:GetObject", "storage.objects.get", "Storage Blob Data Reader"} {
		_, err := store.Open(t.Context(), roots[i]+"/file", 0)
		require.ErrorContains(t, err, permission)
		assert.Equal(t, change.Denied, change.ReasonOf(err))
		assert.NotContains(t, err.Error(), secret)
		assert.NotErrorIs(t, err, fs.ErrNotExist)
	}
}

func TestAWebPageIsNoEmptyFolder(t *testing.T) {
	store := served(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") })
	for _, root := range roots {
		_, err := store.List(t.Context(), root)
		assert.ErrorContains(t, err, "the answer is not", root)
	}
}

func TestAStoreThatIgnoresRanges(t *testing.T) {
	store := served(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "2000003")
		fmt.Fprint(w, strings.Repeat("-", 2_000_000)+"end")
	})
	for _, root := range roots {
		file, err := store.Open(t.Context(), root+"/file", 0)
		require.NoError(t, err)
		end := make([]byte, 3)
		require.NoError(t, file.ReadAt(t.Context(), end, file.Size()-3))
		assert.Equal(t, "end", string(end))
	}
}

func TestListingsFollowTheirPages(t *testing.T) {
	store := served(t, func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		name, next := "a", "more"
		if query.Get("continuation-token")+query.Get("pageToken")+query.Get("marker") == next {
			name, next = "b", ""
		}
		page := `{"kind": "storage#objects", "items": [{"name": "t/%s", "size": "5"}], "nextPageToken": "%s"}`
		if query.Has("list-type") {
			page = "<ListBucketResult><Contents><Key>t/%s</Key><Size>5</Size></Contents><NextContinuationToken>%s</NextContinuationToken></ListBucketResult>"
		} else if query.Has("restype") {
			page = "<EnumerationResults><Blobs><Blob><Name>t/%s</Name><Properties><Content-Length>5</Content-Length></Properties></Blob></Blobs>" +
				"<NextMarker>%s</NextMarker></EnumerationResults>"
		}
		fmt.Fprintf(w, page, name, next)
	})
	for _, root := range roots {
		children, err := store.List(t.Context(), root+"/t")
		require.NoError(t, err)
		assert.Equal(t, []storage.Info{{Name: "a", Size: 5}, {Name: "b", Size: 5}}, children, root)
	}
}

func TestS3LearnsTheRegionOfABucket(t *testing.T) {
	var redirects atomic.Int64
	store := served(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-2/") {
			redirects.Add(1)
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-2")
			w.WriteHeader(http.StatusMovedPermanently)
		}
	})
	for range 3 {
		_, err := store.ReadAll(t.Context(), "s3://lake/file", 10)
		require.NoError(t, err)
	}
	assert.EqualValues(t, 1, redirects.Load())
}

func TestGCSTradesAKeyForAToken(t *testing.T) {
	var issued atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token" && r.FormValue("assertion") != "":
			issued.Add(1)
			fmt.Fprint(w, `{"access_token": "issued", "expires_in": 3600}`)
		case r.Header.Get("Authorization") != "Bearer issued":
			http.Error(w, secret, http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	private, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	keyFor := func(path string) string {
		key, err := json.Marshal(map[string]string{
			"type": "service_account", "client_email": "feedd@example.com", "token_uri": server.URL + path,
			"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(private)})),
		})
		require.NoError(t, err)
		return string(key)
	}
	readTwice := func(name, value string) error {
		store := storage.New(storage.Options{Properties: map[string]string{"gcs.service.host": server.URL, name: value}})
		_, _ = store.ReadAll(t.Context(), "gs://lake/file", 10)
		_, err := store.ReadAll(t.Context(), "gs://lake/file", 10)
		return err
	}
	assert.ErrorContains(t, readTwice("gcs.project-id", "p"), "no valid Google credentials were found")
	err = readTwice("gcs.jsonkey", keyFor("/revoked"))
	require.ErrorContains(t, err, "Google gives no token")
	assert.NotContains(t, err.Error(), secret)

	file := filepath.Join(t.TempDir(), "key.json")
	require.NoError(t, os.WriteFile(file, []byte(keyFor("/token")), 0o600))
	require.NoError(t, readTwice("gcs.keypath", file))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	require.NoError(t, readTwice("gcs.project-id", "p"))
	assert.EqualValues(t, 2, issued.Load())
}

func TestAzureAsksItsManagedIdentity(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/identity" && r.FormValue("resource") == "https://storage.azure.com":
			fmt.Fprint(w, `{"access_token": "issued", "expires_in": 3600}`)
		case r.Header.Get("Authorization") != "Bearer issued":
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	read := func(name, value string) error {
		store := storage.New(storage.Options{Properties: map[string]string{"adls.endpoint": server.URL, name: value}})
		_, err := store.ReadAll(t.Context(), roots[2]+"/file", 10)
		return err
	}
	assert.ErrorContains(t, read("adls.anon", "false"), "no Azure credentials were found")
	require.NoError(t, read("adls.token", "issued"))

	// With these two, as on App Service, the identity is asked for at that URL alone.
	t.Setenv("IDENTITY_ENDPOINT", server.URL+"/identity")
	t.Setenv("IDENTITY_HEADER", secret)
	require.NoError(t, read("adls.client-id", "feedd"))
}

func TestAListingThatIsCutShortIsAnError(t *testing.T) {
	store := served(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<ListBucketResult><IsTruncated>true</IsTruncated><Contents><Key>t/a</Key></Contents></ListBucketResult>")
	})
	_, err := store.List(t.Context(), "s3://lake/t")
	assert.ErrorContains(t, err, "cuts its listing short")
}
