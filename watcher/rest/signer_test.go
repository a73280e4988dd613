package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/property"
)

func TestASignatureServesEveryRangeIfItsSignerAllows(t *testing.T) {
	for _, test := range []struct {
		method, inHeader, inBody, covers string
		want                             int64
	}{
		{http.MethodGet, "private", "", "host", 2},
		{http.MethodGet, "", "private", "host", 2},
		{http.MethodGet, "no-cache", "", "host", 4},
		{http.MethodGet, "private", "", "host;range", 4},
		{http.MethodPut, "private", "", "host", 4},
	} {
		var calls atomic.Int64
		catalog := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			var asked struct {
				URI     string
				Headers http.Header
			}
			assert.NoError(t, json.NewDecoder(r.Body).Decode(&asked))
			w.Header().Set("Cache-Control", test.inHeader)
			asked.Headers.Set("Cache-Control", test.inBody)
			asked.Headers.Set("Authorization", "SignedHeaders="+test.covers+", Signature="+asked.URI)
			answer(w, object{"uri": asked.URI, "headers": asked.Headers})
		})
		require.NoError(t, catalog.configure(t.Context()))
		sign := catalog.signer(orders, access{})
		for i, file := range []string{"a", "a", "b", "a"} {
			address, part := "http://127.0.0.1/lake/"+file, fmt.Sprintf("bytes=%d-9", i)
			request := httptest.NewRequest(test.method, address, nil)
			request.Header.Set("Range", part)
			require.NoError(t, sign(t.Context(), request, "eu-west-1"))
			require.Equal(t, part, request.Header.Get("Range"))
			require.Equal(t, "SignedHeaders="+test.covers+", Signature="+address, request.Header.Get("Authorization"))
		}
		require.Equal(t, test.want, calls.Load(), test)
	}
}

func TestASignatureIsSoonForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cache signatures
		key := signatureKey{method: http.MethodGet}
		cache.keep(key, &signature{private: true})
		require.NotNil(t, cache.get(key))
		time.Sleep(signatureLife + time.Second)
		require.Nil(t, cache.get(key))
	})
}

func TestATableCannotSendCredentialsToAnotherHost(t *testing.T) {
	var calls atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		answer(w, object{"headers": object{"Authorization": []string{"Credential=signed"}}})
	}))
	defer other.Close()
	elsewhere := strings.Replace(other.URL, "127.0.0.1", "localhost", 1)
	own := map[string]string{"token": "hunter2", "s3.endpoint": echoStore(t)}
	for _, setting := range []string{"signer.uri", "s3.signer.endpoint"} {
		calls.Store(0)
		handle := func(w http.ResponseWriter, _ *http.Request) {
			body := loaded(1)
			body["config"] = object{remoteSigning: "true", setting: elsewhere}
			answer(w, body)
		}
		_, err := read(t, serve(t, own, handle), "orders/a")
		require.Equal(t, change.Denied, change.ReasonOf(err))
		require.ErrorContains(t, err, "set signer.uri="+elsewhere)
		require.Zero(t, calls.Load())

		used, err := read(t, serve(t, property.Merge(own, map[string]string{"signer.uri": elsewhere}), handle), "orders/a")
		require.NoError(t, err)
		require.Equal(t, "signed ", used)
	}
}
