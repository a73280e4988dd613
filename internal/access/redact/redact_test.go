package redact

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestURI(t *testing.T) {
	for uri, want := range map[string]string{
		"https://me:hunter2@host/path?token=hunter2":      "https://host/path",
		"postgresql://me:hun?ter2@host/db":                "postgresql://***",
		"postgresql://me:hun/ter@2@host/db":               "postgresql://host/db",
		"jdbc:postgresql://host/db;password=hunter2":      "jdbc:postgresql://host/db",
		"host=db password=hunter2":                        "host",
		"/data/day=1/t#2":                                 "/data/day=1/t#2",
		"s3://lake/env=prod/t":                            "s3://lake/env=prod/t",
		"s3a://key:hunter2@lake/t":                        "s3a://lake/t",
		"abfss://lake@me.dfs.core.windows.net/t?sig=hush": "abfss://lake@me.dfs.core.windows.net/t",
	} {
		require.Equal(t, want, URI(uri))
	}
}

func TestQuote(t *testing.T) {
	secrets := Of(map[string]string{"credential": "me:s&cret", "uri": "jdbc:postgresql://me:pw1@db/x?password=pw2", "header.Authorization": "Bearer abc", "warehouse": "lake"})
	require.Equal(t, "lake *** *** *** *** [2J", secrets.Quote("lake s%26cret\r\npw1 pw2 abc\x1b[2J"))
	require.Less(t, len(secrets.Quote(strings.Repeat("x", 5000))), 500)
}

func FuzzURI(f *testing.F) {
	f.Add("a/b?c#d;e=f@g")
	f.Fuzz(func(t *testing.T, around string) {
		if !strings.Contains(around, "Z") {
			require.NotContains(t, URI("https://me:"+around+"Z"+around+"@host/path"), "Z")
		}
	})
}
