//go:build servers

package clients

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/access/certs/certstest"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func python(t *testing.T, args ...string) *exec.Cmd {
	command := exec.Command(rig.Python(t), args...)
	command.Dir = rig.Root()
	command.Env = append(os.Environ(), "PYTHONPATH="+filepath.Join(rig.Root(), "clients", "python", "src"))
	return command
}

// TestThePythonClient runs its tests, and grpcurl's reading of the protobuf format, on a copy that pip has installed.
func TestThePythonClient(t *testing.T) {
	source, installed := t.TempDir(), t.TempDir()
	require.NoError(t, os.CopyFS(source, os.DirFS(filepath.Join(rig.Root(), "clients", "python"))))
	require.NoError(t, rig.Start(t, python(t, "-m", "pip", "install", "--quiet", "--no-deps", "--target", installed, source)).Wait())
	require.FileExists(t, filepath.Join(installed, "feedd", "py.typed"))

	large := tw.New(t, tw.Options{Columns: "id long, text string"})
	rows := make([]tw.Row, 40_000)
	for i := range rows {
		rows[i] = tw.Row{"id": i, "text": strings.Repeat("x", 1000)}
	}
	rows[7]["text"] = strings.Repeat("y", 5<<20)
	large.Append(rows...)

	cases, selection := conformanceCases(t)
	tests := python(t, "-m", "pytest", "--quiet", "-p", "no:cacheprovider", "-k", selection, "clients/python/tests", "integration/clients")
	tests.Env = append(tests.Env, "PYTHONPATH="+installed+string(os.PathListSeparator)+filepath.Join(source, "tests"), "TEST_FEEDD="+rig.Binary(t), "TEST_LARGE_TABLE="+large.Dir(),
		"TEST_GRPCURL="+rig.Tool(t, "grpcurl"), "TEST_CASES="+cases)
	tests.Env = append(tests.Env, serveSecured(t)...)
	require.NoError(t, rig.Start(t, tests).Wait())
}

// conformanceCases returns their folder, and pytest's selection of the tests that they suffice for.
// Without ../shared, those are the core cases of which the repository has a copy.
func conformanceCases(t *testing.T) (dir, selection string) {
	t.Run("every conformance case", func(t *testing.T) { dir = rig.Shared(t, "conformance") })
	if dir != "" {
		return dir, ""
	}
	dir = t.TempDir()
	require.NoError(t, os.Symlink(filepath.Join(rig.Root(), "testdata", "tables"), filepath.Join(dir, "core")))
	return dir, "not (formats/ or db.v3 or engines_take_the_stream or what_has_no_rows or a_pattern_gives)"
}

// serveSecured starts a server that wants a client certificate and a token, and returns the variables that lead to it.
func serveSecured(t *testing.T) []string {
	authority := certstest.Authority(t)
	own, callers := authority.Issue(t), authority.Issue(t)
	settings := filepath.Join(t.TempDir(), "feedd.yaml")
	require.NoError(t, os.WriteFile(settings, []byte("tokens: [{name: reader, token: the-readers-token, tables: [open]}]"), 0o600))
	open := tw.New(t, tw.Options{Columns: "id long"})
	open.Append(tw.Row{"id": 1})
	server := rig.Serve(t, "--no-nats", "--config", settings, "open="+open.Dir(), "closed="+tw.New(t, tw.Options{Columns: "id long"}).Dir(),
		"--tls-cert", own.CertFile, "--tls-key", own.KeyFile, "--tls-client-ca", authority.CertFile)
	files, err := json.Marshal(map[string]string{"ca_file": authority.CertFile, "cert_file": callers.CertFile, "key_file": callers.KeyFile})
	require.NoError(t, err)
	return []string{"TEST_SECURED=" + server.GRPC, "TEST_SECURED_FILES=" + string(files)}
}
