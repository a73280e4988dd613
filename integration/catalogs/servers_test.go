//go:build servers

package catalogs

import (
	"maps"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
)

type properties = map[string]string

// lake is a running catalog.
type lake struct {
	// reader has feedd's settings for it, and writer PyIceberg's.
	reader, writer properties
	// restart takes its server away, calls meanwhile, and brings it back with all its tables. It is nil if there is no server.
	restart func(t *testing.T, meanwhile func())
	// wrong are settings with which the server must refuse feedd, if it checks any.
	wrong properties
	// endpoint is the URL of its store, if the catalog is a folder in one.
	endpoint string
	// renames says that the writer can rename and drop, and nested that namespaces have levels.
	renames, nested bool
}

func merged(layers ...properties) properties {
	all := properties{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func jars(parts ...string) string {
	return filepath.Join(rig.Tools(), "catalogs", filepath.Join(parts...))
}

// startJava runs a small JVM that starts fast, and returns what restarts it.
func startJava(t *testing.T, java, addr string, environment []string, args ...string) func(*testing.T, func()) {
	t.Helper()
	dir := t.TempDir()
	var process *rig.Process
	start := func(waiting *testing.T) {
		command := exec.Command(java, slices.Concat([]string{"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Djava.io.tmpdir=" + dir}, args)...)
		command.Dir, command.Env = dir, append(command.Environ(), environment...)
		process = rig.Start(t, command)
		process.AwaitPort(waiting, addr)
	}
	start(t)
	return func(waiting *testing.T, meanwhile func()) {
		process.Kill()
		meanwhile()
		start(waiting)
	}
}

func classPath(server string) string {
	return strings.Join([]string{jars(server), jars(server, "*"), jars("common", "*")}, string(filepath.ListSeparator))
}

// startREST returns Iceberg's reference server over MinIO, and the address of the database in which Java keeps its tables.
func startREST(t *testing.T, database string) lake {
	t.Helper()
	store, addr := rig.MinIO(t), rig.FreeAddr(t)
	args := []string{"-cp", classPath("rest"), "RestServer", portOf(addr)}
	for key, value := range merged(store.Properties, properties{
		"uri": "jdbc:sqlite:" + database, "jdbc.schema-version": "V1", "warehouse": store.Root,
		"io-impl": "org.apache.iceberg.aws.s3.S3FileIO", "client.region": rig.MinIORegion,
	}) {
		args = append(args, key+"="+value)
	}
	settings := merged(store.Properties, properties{"uri": "http://" + addr})
	return lake{reader: settings, writer: settings, restart: startJava(t, "java", addr, nil, args...), renames: true, nested: true}
}

func restLake(t *testing.T) lake { return startREST(t, filepath.Join(t.TempDir(), "catalog.db")) }

// jdbcLake is read from the rows that Java's JDBC catalog writes.
func jdbcLake(t *testing.T) lake {
	database := filepath.Join(t.TempDir(), "catalog.db")
	l := startREST(t, database)
	l.reader, l.restart = merged(l.reader, properties{"uri": "jdbc:sqlite:" + database, "catalog-name": "java"}), nil
	return l
}

func sqliteLake(t *testing.T) lake {
	settings := properties{"uri": "sqlite:///" + filepath.Join(t.TempDir(), "catalog.db"), "warehouse": "file://" + t.TempDir(), "catalog-name": "python"}
	return lake{reader: settings, writer: settings, renames: true, nested: true}
}

func postgresLake(t *testing.T) lake {
	server := rig.Postgres(t)
	uri := strings.Replace(server.URL, "postgres:", "postgresql+psycopg2:", 1)
	settings := properties{"uri": uri, "warehouse": "file://" + t.TempDir(), "catalog-name": "python", "pool_pre_ping": "true"}
	jdbc := properties{"uri": "jdbc:postgresql://" + server.Addr + "/postgres?ssl=false&connectTimeout=5", "jdbc.user": "feedd", "jdbc.password": server.Password}
	return lake{
		reader: merged(settings, jdbc), writer: settings, wrong: properties{"jdbc.password": "not-the-password"}, renames: true, nested: true,
		restart: func(_ *testing.T, meanwhile func()) {
			server.Crash()
			meanwhile()
			server.Restart(t)
		},
	}
}

func hiveLake(t *testing.T) lake {
	addr, dir := rig.FreeAddr(t), t.TempDir()
	settings := properties{"uri": "thrift://" + addr, "hive.hive2-compatible": "true", "ugi": "feedd:readers"}
	restart := startJava(t, "java", addr, nil, "-cp", classPath("hive"), "HiveServer", portOf(addr), dir)
	// Nothing listens at feedd's first address.
	reader := merged(settings, properties{"uri": "thrift://" + rig.FreeAddr(t) + ",thrift://" + addr})
	return lake{reader: reader, writer: properties{"uri": settings["uri"], "hive.hive2-compatible": "true"}, restart: restart, renames: true}
}

func nessieLake(t *testing.T) lake {
	store, addr := rig.MinIO(t), rig.FreeAddr(t)
	runner, err := filepath.Glob(jars("nessie", "*.jar"))
	require.NoError(t, err)
	require.Len(t, runner, 1, "run integration/install.sh")
	const s3 = "nessie.catalog.service.s3.default-options."
	var args []string
	for key, value := range (properties{
		"quarkus.http.host": "127.0.0.1", "quarkus.http.port": portOf(addr), "quarkus.http.access-log.enabled": "false",
		"quarkus.management.host": "127.0.0.1", "quarkus.management.port": portOf(rig.FreeAddr(t)), "quarkus.otel.sdk.disabled": "true",
		"nessie.version.store.type": "ROCKSDB", "nessie.version.store.persist.rocks.database-path": t.TempDir(),
		"nessie.catalog.default-warehouse": "lake", "nessie.catalog.warehouses.lake.location": store.Root + "/",
		s3 + "endpoint": store.Endpoint, s3 + "region": rig.MinIORegion, s3 + "path-style-access": "true",
		s3 + "access-key": "urn:nessie-secret:quarkus:minio", "minio.name": rig.MinIOAccessKey, "minio.secret": rig.MinIOSecretKey,
	}) {
		args = append(args, "-D"+key+"="+value)
	}
	// Its port may open before its routes do.
	ready := func(t *testing.T) {
		rig.Eventually(t, func() error { return rig.Answers("http://"+addr+"/iceberg/v1/config", http.StatusOK) })
	}
	restart := startJava(t, jars("nessie", "java"), addr, nil, append(args, "-jar", runner[0])...)
	ready(t)
	return lake{
		reader: merged(store.Properties, properties{"uri": "http://" + addr + "/api/v2"}),
		writer: merged(store.Properties, properties{"uri": "http://" + addr + "/iceberg", "py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO"}),
		restart: func(t *testing.T, meanwhile func()) {
			restart(t, meanwhile)
			ready(t)
		},
		renames: true, nested: true,
	}
}

// glueLake is moto, which keeps its tables in memory. So only its connections are cut, and it does not restart.
func glueLake(t *testing.T) lake {
	addr := rig.FreeAddr(t)
	server := rig.Start(t, exec.Command(rig.Python(t), "-m", "moto.server", "-H", "127.0.0.1", "-p", portOf(addr)))
	server.AwaitPort(t, addr)
	settings := properties{
		"type": "glue", "glue.endpoint": "http://" + addr, "warehouse": "file://" + t.TempDir(),
		"glue.region": "eu-west-1", "glue.access-key-id": "test-key", "glue.secret-access-key": "test-secret",
	}
	gate := openGate(t, addr)
	return lake{reader: merged(settings, properties{"glue.endpoint": "http://" + gate.addr}), writer: settings, renames: true, restart: gate.interrupt}
}

func folderLake(t *testing.T) lake {
	settings := properties{"type": "hadoop", "warehouse": t.TempDir()}
	return lake{reader: settings, writer: settings, nested: true}
}

func bucketLake(t *testing.T, store *rig.ObjectStore, writer, wrong properties) lake {
	settings := properties{"type": "hadoop", "warehouse": store.Root + "/warehouse"}
	return lake{
		reader: merged(store.Properties, settings), writer: merged(writer, settings), wrong: wrong, nested: true, endpoint: store.Endpoint,
		restart: func(_ *testing.T, meanwhile func()) {
			_ = store.Stop()
			meanwhile()
			store.Restart(t)
		},
	}
}

func s3Lake(t *testing.T) lake {
	store := rig.MinIO(t)
	return bucketLake(t, store, store.Properties, properties{"s3.secret-access-key": "not-the-password"})
}

func gcsLake(t *testing.T) lake {
	store := rig.GCS(t)
	expiry := properties{"gcs.oauth2.token-expires-at": itoa(time.Now().Add(time.Hour).UnixMilli())}
	return bucketLake(t, store, merged(store.Properties, expiry), nil)
}

func azureLake(t *testing.T) lake {
	store := rig.Azurite(t)
	// With pyarrow, PyIceberg takes no account in a path.
	store.Root = "abfs://lake"
	host := strings.Split(store.Endpoint, "/")[2]
	writer := properties{
		"adls.account-name": rig.AzuriteAccount, "adls.account-key": rig.AzuriteKey, "py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO",
		"adls.blob-storage-authority": host, "adls.dfs-storage-authority": host, "adls.blob-storage-scheme": "http", "adls.dfs-storage-scheme": "http",
	}
	wrong := strings.Replace(store.Properties["adls.connection-string"], rig.AzuriteKey, "bm90LXRoZS1wYXNzd29yZA==", 1)
	return bucketLake(t, store, writer, properties{"adls.connection-string": wrong})
}
