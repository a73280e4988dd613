package catalogs

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/table"
)

func TestKindOf(t *testing.T) {
	for uri, want := range map[string]Kind{
		"HTTPS://host/iceberg": REST, "http://host:19120/api/v2/": Nessie, "thrift://a,thrift://b": Hive, "glue://eu-west-1": Glue,
		"sqlite:///x.db": SQL, "postgresql+psycopg2://db/x": SQL, "jdbc:postgresql://db/x": SQL,
		"./warehouse": Hadoop, "s3a://lake/w": Hadoop, "file:/w": Hadoop, "ftp://host": "", "localhost:8181": "",
	} {
		kind, err := KindOf(map[string]string{"uri": uri})
		require.Equal(t, want, kind, uri)
		require.Equal(t, want == "", err != nil, uri)
	}
	for class, want := range map[string]Kind{
		"GLUE": Glue, "org.apache.iceberg.jdbc.JdbcCatalog": SQL, "pyiceberg.catalog.rest.RestCatalog": REST, "dynamodb": "",
	} {
		kind, _ := KindOf(map[string]string{"catalog-impl": class, "uri": "thrift://a"})
		require.Equal(t, want, kind, class)
	}
}

func TestWrongSettingsFailAtOnceAndShowNoSecret(t *testing.T) {
	for _, properties := range []map[string]string{
		{}, {"type": "hadoop"}, {"type": "rest", "uri": "me:hunter2@host"}, {"type": "hive", "uri": "http://me:hunter2@host"},
		{"type": "nessie"}, {"uri": "http://127.0.0.1", "token": "hunter2\nmore"}, {"uri": "thrift://127.0.0.1", "hive.kerberos-authentication": "true"},
	} {
		catalog, err := Open(t.Context(), "", properties, table.Options{})
		require.True(t, err != nil && catalog == nil, "%v", properties)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

const pyIcebergSample = "\ufeffCatalog:\r\n  Lake: &lake\r\n    URI: http://host\r\n    token: 007\r\n    ssl:\r\n      client:\r\n        cert: c.pem\r\n  same: *lake\r\n"

func TestCatalogsOfPyIceberg(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("PYICEBERG_HOME", t.TempDir())
	t.Setenv("PYICEBERG_CATALOG__LAKE__S3__ACCESS_KEY_ID", "Key")
	require.NoError(t, os.WriteFile(filepath.Join(home, pyIcebergFile), []byte(pyIcebergSample), 0o600))

	name, properties, err := Named("LAKE")
	require.NoError(t, err)
	require.Equal(t, "LAKE", name)
	require.Equal(t, map[string]string{"uri": "http://host", "token": "007", "ssl.client.cert": "c.pem", "s3.access-key-id": "Key"}, properties)
	_, _, err = Named("sane")
	require.ErrorContains(t, err, `the nearest is "same"`)
	name, properties, err = Named("thrift://host")
	require.NoError(t, err)
	require.Equal(t, []any{"", map[string]string{"uri": "thrift://host"}}, []any{name, properties})
}

func TestPyIcebergMergesAndNulls(t *testing.T) {
	found, err := parsePyIceberg([]byte(`
a: &a {uri: a, warehouse: a, token: a}
b: &b {uri: b, warehouse: b, scope: b}
catalog:
  lake: {uri: own, token: null, credential: ~, <<: [*a, *b]}
`))
	require.NoError(t, err)
	require.Equal(t, map[string]string{"uri": "own", "warehouse": "a", "scope": "b"}, found["lake"])
}

func TestSlipsInYAMLAreNamed(t *testing.T) {
	for text, slip := range map[string]string{
		"catalog:\n\tlake: {}": "not tabs", "catalog:\n  type:\u00a0rest\n  uri: x": "line 2 has a no-break space", "```yaml\ncatalog: {}\n```": "remove the lines",
	} {
		_, err := parsePyIceberg([]byte(text))
		require.ErrorContains(t, err, slip)
	}
}

func FuzzParsePyIceberg(f *testing.F) {
	for _, seed := range []string{pyIcebergSample, "catalog: &a\n  x: *a", "catalog:\n  x: &a {<<: *a}", "hunter2", "catalog: [1]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		found, err := parsePyIceberg(text)
		require.Equal(t, err == nil, found != nil)
	})
}
