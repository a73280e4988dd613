package azure

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/internal/text/property"
)

const host, public = "acme.dfs.core.windows.net", "https://acme.blob.core.windows.net"

func TestMain(m *testing.M) {
	os.Clearenv()
	os.Exit(m.Run())
}

func TestAccountOf(t *testing.T) {
	for _, c := range []struct {
		properties         property.Map
		endpoint, key, sas string
	}{
		{nil, public, "", ""},
		{property.Map{"adls.account-name": "other", "adls.account-key": "k"}, public, "", ""},
		{property.Map{"adls.account-key": "k", "adls.sas-token." + host: "vended"}, public, "", "vended"},
		{property.Map{"adls.sas-token.acme": "s", "adls.sas-token.other": "x"}, public, "", "s"},
		{property.Map{"adls.connection-string." + host: "https://" + host + "?s"}, public, "", "s"},
		{property.Map{"adls.connection-string": "BlobEndpoint=https://other.blob.core.windows.net/;SharedAccessSignature=s"}, public, "", ""},
		{property.Map{"adls.connection-string": "accountname=acme; AccountKey=k==;EndpointSuffix=example.com"}, "https://acme.blob.example.com", "k==", ""},
		{property.Map{"adls.blob-storage-authority": "127.0.0.1:10000", "adls.blob-storage-scheme": "http"}, "http://127.0.0.1:10000/acme", "", ""},
		{property.Map{"adls.blob-storage-authority": ".blob.example.com"}, "https://acme.blob.example.com", "", ""},
		{property.Map{"adls.account-host": "lake.example.com"}, "https://lake.example.com", "", ""},
	} {
		got, err := accountOf(host, c.properties)
		require.NoError(t, err)
		assert.Equal(t, account{name: "acme", endpoint: c.endpoint, key: c.key, sas: c.sas}, got, c.properties)
	}
}

func TestAPathCannotChooseWhereCredentialsGo(t *testing.T) {
	for _, host := range []string{"example.com", host + ".example.com", "example.com#." + host, "x@" + host} {
		_, err := accountOf(host, property.Map{"adls.token": "t"})
		assert.ErrorContains(t, err, "not a host of Azure Storage", host)
	}
	_, err := accountOf("elsewhere#", property.Map{"adls.endpoint": "blob.example.com"})
	assert.ErrorContains(t, err, "not a host of Azure Storage")
}

func FuzzConnectionString(f *testing.F) {
	f.Add("AccountName=acme;AccountKey=k==;EndpointSuffix=example.com")
	f.Add("https://" + host + "?sig=s")
	f.Fuzz(func(t *testing.T, text string) {
		if a, err := accountOf(host, property.Map{"adls.connection-string": text}); err == nil {
			require.Regexp(t, "^https?://", a.endpoint)
		}
	})
}
