package storage_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
)

func TestOwnCredentialsGoOnlyToATrustedEndpoint(t *testing.T) {
	const s3Path, gcsPath, azurePath = "s3://lake/a", "gs://lake/a", "abfss://lake@acme.dfs.core.windows.net/a"
	const s3Keys = "s3.access-key-id=own s3.secret-access-key=own s3.session-token=own"
	var requests atomic.Int64
	serve := func(isOther bool) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if isOther {
				requests.Add(1)
				assert.NotContains(t, r.URL.RawQuery+r.Header.Get("Authorization")+r.Header.Get("X-Amz-Security-Token"), "own")
			}
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader("rows"))
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	addresses := strings.NewReplacer("TRUSTED", serve(false), "OTHER", serve(true))
	parse := func(text string) map[string]string {
		properties := map[string]string{}
		for pair := range strings.FieldsSeq(addresses.Replace(text)) {
			name, value, _ := strings.Cut(pair, "=")
			properties[name] = value
		}
		return properties
	}
	for _, c := range []struct{ path, own, vended, refusal string }{
		{s3Path, s3Keys, "s3.endpoint=OTHER", "s3.endpoint"},
		{s3Path, s3Keys, "s3.proxy-uri=OTHER", "s3.proxy-uri"},
		{s3Path, s3Keys, "s3.endpoint=OTHER s3.secret-access-key=vended", "s3.endpoint"},
		{s3Path, s3Keys, "s3.endpoint=OTHER client.access-key-id=vended client.secret-access-key=vended", "s3.endpoint"},
		{s3Path, "", "s3.endpoint=OTHER", "s3.endpoint"},
		{s3Path, s3Keys, "s3.endpoint=TRUSTED/ s3.region=eu-west-1", ""},
		{s3Path, s3Keys, "s3.endpoint=OTHER s3.access-key-id=vended s3.secret-access-key=vended", ""},
		{s3Path, s3Keys, "s3.endpoint=OTHER s3.anonymous=true", ""},

		{gcsPath, "gcs.oauth2.token=own", "gcs.service.host=OTHER", "gcs.service.host"},
		{gcsPath, "gcs.oauth2.token=own", "gcs.service.host=OTHER gcs.no-auth=true", "gcs.service.host"},
		{gcsPath, "gcs.oauth2.token=own", "gcs.service.host=OTHER gcs.jsonkey={}", "gcs.service.host"},
		{gcsPath, "", "gcs.service.host=OTHER gcs.keypath=key.json", "gcs.service.host"},
		{gcsPath, "gcs.oauth2.token=own", "gcs.service.host=OTHER gcs.oauth2.token=vended", ""},

		{azurePath, "adls.token=own", "adls.endpoint=OTHER", "adls.endpoint"},
		{azurePath, "adls.token=own", "adls.connection-string.acme=OTHER", "adls.endpoint"},
		{azurePath, "adls.sas-token=sig=own", "adls.endpoint=OTHER adls.token=vended", "adls.endpoint"},
		{azurePath, "adls.sas-token=sig=own", "adls.endpoint=OTHER adls.sas-token.another=sig=vended", "adls.endpoint"},
		{azurePath, "", "adls.endpoint=OTHER", "adls.endpoint"},
		{azurePath, "adls.sas-token=sig=own", "adls.connection-string.acme=OTHER?sig=vended", ""},
	} {
		requests.Store(0)
		own := parse("s3.endpoint=TRUSTED gcs.service.host=TRUSTED adls.endpoint=TRUSTED " + c.own)
		vended := storage.Vended{Config: parse(c.vended), Untrusted: slices.Collect(maps.Values(parse(c.vended)))}
		_, err := storage.New(storage.Options{Properties: own, Vended: vended}).ReadAll(t.Context(), c.path, 10)
		if c.refusal == "" {
			require.NoError(t, err, c)
			continue
		}
		require.ErrorContains(t, err, addresses.Replace("set "+c.refusal+` to "OTHER"`), c)
		require.Equal(t, change.Denied, change.ReasonOf(err), c)
		require.Zero(t, requests.Load(), c)
	}
}
