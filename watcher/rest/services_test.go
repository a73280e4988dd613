package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/property"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
)

func refuse(w http.ResponseWriter, status int, kind, message string) {
	w.WriteHeader(status)
	answer(w, object{"error": object{"code": status, "type": kind, "message": message}})
}

// echoStore is an S3 whose every file holds the key and the token with which it was asked for. It refuses the key "refused".
func echoStore(t *testing.T) string {
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, key, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
		if key, _, _ = strings.Cut(key, "/"); key == "refused" {
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(key+" "+r.Header.Get("X-Amz-Security-Token")))
	}))
	t.Cleanup(store.Close)
	return store.URL
}

func read(t *testing.T, catalog *Catalog, path string) (string, error) {
	t.Helper()
	version, err := catalog.Load(t.Context(), orders, nil)
	require.NoError(t, err)
	content, err := version.Store().ReadAll(t.Context(), "s3://lake/"+path, 100)
	return string(content), err
}

func TestAListingNeverEndsEarly(t *testing.T) {
	for _, spelling := range []string{"next-page-token", "nextPageToken", "next_page_token", "NextToken"} {
		catalog := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
			switch token := r.URL.Query().Get("pageToken"); {
			case token == "":
				answer(w, object{spelling: "2"})
			case r.URL.Query().Has("parent"):
				refuse(w, http.StatusBadRequest, "BadRequestException", "the token has lapsed")
			default:
				answer(w, object{"identifiers": []object{{"name": "last"}}})
			}
		})
		names, err := catalog.Tables(t.Context(), []string{"sales"})
		require.NoError(t, err)
		require.Len(t, names, 1, spelling)
		_, err = catalog.Namespaces(t.Context(), []string{"sales"})
		require.ErrorContains(t, err, "the token has lapsed")
	}
}

func TestUnityHasOneTypeForAllThatIsMissing(t *testing.T) {
	catalog := serve(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, "BaseException", "Schema not found: sales")
	})
	_, err := catalog.Load(t.Context(), orders, nil)
	require.ErrorIs(t, err, watcher.ErrNoTable)
	_, err = catalog.Namespaces(t.Context(), nil)
	require.Error(t, err, "a catalog that is missing is not an empty one")
}

func TestPassingFaultsAreRetried(t *testing.T) {
	for _, status := range []int{408, 429, 500, 502, 503, 504, 400} {
		var loads, commits atomic.Int64
		catalog := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet && loads.Add(1) > 2 || r.Method == http.MethodPost && commits.Add(1) > 1 {
				answer(w, loaded(1))
				return
			}
			refuse(w, status, "ThrottlingException", "later")
		})
		version, err := catalog.Load(t.Context(), orders, nil)
		require.NoError(t, err, status)
		err = catalog.SetTags(t.Context(), orders, version.UUID(), map[string]watcher.Tag{"keep": {Snapshot: 1}}, nil)
		require.Equal(t, status == 429 || status == 400, err == nil, "a commit that may have been taken is not sent again: %d", status)
	}
}

func TestAnETagMayChangeWithoutACommit(t *testing.T) {
	var etag, step, whole atomic.Int64
	catalog := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		current := fmt.Sprint(etag.Add(step.Load()))
		if w.Header().Set("ETag", current); r.Header.Get("If-None-Match") == current {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		if !r.URL.Query().Has("snapshots") {
			whole.Add(1)
		}
		answer(w, loaded(1))
	})
	known, err := catalog.Load(t.Context(), orders, nil)
	require.NoError(t, err)
	poll := func(times int) int64 {
		whole.Store(0)
		for range times {
			again, err := catalog.Load(t.Context(), orders, known)
			require.NoError(t, err)
			require.Same(t, known, again)
		}
		return whole.Load()
	}
	for range 2 * maxETagMisses {
		etag.Add(1)
		require.EqualValues(t, 1, poll(3))
	}
	step.Store(1)
	require.EqualValues(t, maxETagMisses, poll(10), "one that never matches is given up")
}

func TestHeadersFollowTheConfiguration(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/config" {
			answer(w, object{"defaults": object{"header.a": "default", "header.b": "default"}, "overrides": object{"header.c": "override"}})
			return
		}
		assert.Equal(t, []string{"default", "own", "override"}, []string{r.Header.Get("A"), r.Header.Get("B"), r.Header.Get("C")})
		answer(w, loaded(1))
	}))
	defer server.Close()
	catalog, err := Open(t.Context(), map[string]string{"uri": server.URL, "header.B": "own", "header.C": "own"}, table.Options{})
	require.NoError(t, err)
	_, err = catalog.Load(t.Context(), orders, nil)
	require.NoError(t, err)
}

func TestACatalogThatCannotVendIsAskedNoMore(t *testing.T) {
	var refusals atomic.Int64
	own := map[string]string{"s3.endpoint": echoStore(t), "s3.access-key-id": "own", "s3.secret-access-key": "secret"}
	handle := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(delegationHeader) != "" {
			refusals.Add(1)
			refuse(w, http.StatusBadRequest, "IllegalArgumentException", "no credentials are available")
			return
		}
		answer(w, loaded(1))
	}
	catalog := serve(t, own, handle)
	for range 3 {
		used, err := read(t, catalog, "orders/a")
		require.NoError(t, err)
		require.Equal(t, "own ", used)
	}
	require.EqualValues(t, 1, refusals.Load())
	_, err := read(t, serve(t, map[string]string{"s3.endpoint": own["s3.endpoint"]}, handle), "orders/a")
	require.ErrorContains(t, err, "declines to vend credentials")
}

func TestARenewalKeepsNothingOld(t *testing.T) {
	var issued atomic.Int64
	endpoint := echoStore(t)
	catalog := serve(t, map[string]string{"s3.access-key-id": "own", "s3.secret-access-key": "own", "s3.session-token": "own"}, func(w http.ResponseWriter, _ *http.Request) {
		// The first have lapsed, and only the config says when.
		n, body := issued.Add(1), loaded(1)
		body["config"] = object{
			"s3.endpoint": endpoint, "s3.access-key-id": fmt.Sprint("wide", n), "s3.secret-access-key": "secret", "s3.session-token": fmt.Sprint("token", n),
			"adls.sas-token-expires-at-ms.host": fmt.Sprint(time.Now().Add(time.Duration(2*n-3) * time.Hour).UnixMilli()),
		}
		body["storage-credentials"] = []object{{"prefix": "s3://lake/orders", "config": object{"s3.access-key-id": fmt.Sprint("key", n), "s3.secret-access-key": "secret"}}}
		answer(w, body)
	})
	version, err := catalog.Load(t.Context(), orders, nil)
	require.NoError(t, err)
	for path, want := range map[string]string{"orders/a": "key2 ", "elsewhere/b": "wide2 token2", "elsewhere/c": "wide2 token2"} {
		used, err := version.Store().ReadAll(t.Context(), "s3://lake/"+path, 100)
		require.NoError(t, err)
		require.Equal(t, want, string(used))
	}
}

func TestRemoteSigning(t *testing.T) {
	endpoint := echoStore(t)
	const newer = `{"config": {"s3.remote-signing-enabled": "true"}, "remote-signing-config": {"properties": {"a": "1"}, "headers": {"X-B": ["2"]}}}`
	signing := func(own map[string]string, fields, path string) *Catalog {
		body := with(t, fields)
		return serve(t, property.Merge(own, map[string]string{"token": "hunter2", "s3.endpoint": endpoint, "s3.region": "eu-west-1"}), func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				answer(w, body)
				return
			}
			var asked struct {
				Region, URI, Method string
				Properties          map[string]string
			}
			assert.NoError(t, json.NewDecoder(r.Body).Decode(&asked))
			assert.Equal(t, []string{path, "Bearer hunter2", "eu-west-1", "GET"}, []string{r.URL.EscapedPath(), r.Header.Get("Authorization"), asked.Region, asked.Method})
			if !strings.HasPrefix(asked.URI, endpoint+"/lake/orders/") {
				refuse(w, http.StatusForbidden, "ForbiddenException", "not this table's, hunter2")
				return
			}
			answer(w, object{"uri": asked.URI, "headers": object{"authorization": []string{"Credential=signed" + asked.Properties["a"] + r.Header.Get("X-B")}}})
		})
	}
	for _, test := range [][3]string{
		{newer, ordersPath + "/sign", "signed12 "},
		{`{"config": {"s3.signer": "S3V4RestSigner"}}`, "/v1/aws/s3/sign", "signed "},
		{`{"config": {"s3.remote-signing-enabled": "true", "s3.signer.endpoint": "v1/signer/7"}}`, "/v1/signer/7", "signed "},
	} {
		catalog := signing(nil, test[0], test[1])
		used, err := read(t, catalog, "orders/a")
		require.NoError(t, err)
		require.Equal(t, test[2], used)
		_, err = read(t, catalog, "other/a")
		require.Equal(t, change.Denied, change.ReasonOf(err))
		require.ErrorContains(t, err, "refused to sign")
		require.NotRegexp(t, "hunter2|GetObject", err.Error())
	}

	own := map[string]string{"s3.access-key-id": "refused", "s3.secret-access-key": "secret"}
	_, err := read(t, signing(own, newer, "none"), "orders/a")
	require.ErrorContains(t, err, "set s3.remote-signing-enabled=true")
	own[remoteSigning] = "true"
	_, err = read(t, signing(own, newer, ordersPath+"/sign"), "orders/a")
	require.NoError(t, err)
}

func TestSigningIsAskedForWhenFeeddHasNoCredentials(t *testing.T) {
	endpoint := echoStore(t)
	catalog := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		body := loaded(1)
		body["config"] = object{"s3.endpoint": endpoint}
		if r.Method == http.MethodPost {
			body = object{"headers": object{"Authorization": []string{"Credential=signed"}}}
		} else if r.Header.Get(delegationHeader) == signing {
			body["config"] = object{"s3.endpoint": endpoint, remoteSigning: "true"}
		}
		answer(w, body)
	})
	used, err := read(t, catalog, "orders/a")
	require.NoError(t, err)
	require.Equal(t, "signed ", used)
}

func TestAWSHostsImplyTheirSignature(t *testing.T) {
	for host, want := range map[string]string{
		"glue-fips.us-gov-west-1.amazonaws.com": "glue us-gov-west-1", "s3tables.eu-west-1.api.aws": "s3tables eu-west-1",
		"vpce-0a-b.glue.cn-north-1.vpce.amazonaws.com.cn": "glue cn-north-1", "ec2-1-2-3-4.compute-1.amazonaws.com": "",
	} {
		signer, err := signerFor(t.Context(), property.Map{"uri": "https://" + host + "/iceberg"})
		require.NoError(t, err)
		if want == "" {
			require.Nil(t, signer)
		} else {
			require.Equal(t, want, signer.Service+" "+signer.StorageDefaults(nil)["client.region"])
		}
	}
}

func TestARefusalToVendStands(t *testing.T) {
	catalog := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get(delegationHeader) {
		case vending + "," + signing:
			refuse(w, http.StatusBadRequest, "BadRequestException", "one at a time")
		case vending:
			refuse(w, http.StatusForbidden, "ForbiddenException", "not this table's data")
		default:
			answer(w, loaded(1))
		}
	})
	require.NoError(t, catalog.configure(t.Context()))
	catalog.endpoints = []string{"POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/sign"}
	_, err := catalog.Load(t.Context(), orders, nil)
	require.ErrorContains(t, err, "not this table's data")
}

func TestAnAdvertisedAddressKeepsTLS(t *testing.T) {
	for _, test := range [][3]string{
		{"https://a/catalog", "", "https://a/catalog"},
		{"https://a/catalog", "http://a:8181/catalog", "https://a/catalog"},
		{"https://a", "https://b/", "https://b/"},
		{"http://a", "http://b", "http://b"},
	} {
		require.Equal(t, test[2], addressOf(test[0], test[1]))
	}
}
