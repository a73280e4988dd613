package rig

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// OpenSearchServer is a cluster of one node.
type OpenSearchServer struct {
	*Process
	URL, dir string
}

// OpenSearch starts a node with no module but its HTTP server, and waits until it takes requests.
func OpenSearch(t testing.TB) *OpenSearchServer {
	t.Helper()
	addr := FreeAddr(t)
	s := &OpenSearchServer{URL: "http://" + addr}
	// Like PostgreSQL it refuses root, and the tools may lie in a home folder closed to others. So it gets links to them.
	dir, err := os.MkdirTemp("", "feedd-opensearch-") //nolint:usetesting
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s.dir = dir
	link := exec.Command("sh", "-ec", `take() { cp -al "$@" 2>/dev/null || cp -af "$@"; }
		mkdir modules plugins config data logs tmp java
		take "$0/libexec/opensearch/lib" "$0/libexec/opensearch/agent" .
		take "$0/libexec/opensearch/modules/transport-netty4" modules
		take "$0/lib" java
		chmod 777 . config data logs tmp`, installed(t, "search"))
	link.Dir = dir
	output, err := link.CombinedOutput()
	require.NoError(t, err, "%s", output)
	port := func(addr string) string {
		_, port, _ := net.SplitHostPort(addr)
		return port
	}
	for name, text := range map[string]string{
		"opensearch.yml": fmt.Sprintf("discovery.type: single-node\nnetwork.host: 127.0.0.1\nhttp.port: %s\ntransport.port: %s\n"+
			"cluster.routing.allocation.disk.threshold_enabled: false\nbootstrap.system_call_filter: false\n", port(addr), port(FreeAddr(t))),
		"log4j2.properties": "appender.console.type = Console\nappender.console.name = console\nrootLogger.level = warn\nrootLogger.appenderRef.console.ref = console\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "config", name), []byte(text), 0o644))
	}
	s.Restart(t)
	return s
}

// Restart kills the node if it runs, and starts it again on the same port and data.
func (s *OpenSearchServer) Restart(t testing.TB) {
	t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	command := exec.Command(filepath.Join(s.dir, "java/lib/jvm/bin/java"), slices.Concat(smallJVM, []string{
		"-javaagent:agent/opensearch-agent.jar", "-Dlog4j2.disable.jmx=true", "-Djava.io.tmpdir=" + s.dir + "/tmp", "-Dopensearch.distribution.type=tar",
		"-Dopensearch.path.home=" + s.dir, "-Dopensearch.path.conf=" + s.dir + "/config", "-cp", s.dir + "/lib/*", "org.opensearch.bootstrap.OpenSearch",
	})...)
	if command.Dir = s.dir; os.Getuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	s.Process = Start(t, command)
	s.Await(t, func() error { return Answers(s.URL+"/_cluster/health?wait_for_status=yellow", http.StatusOK) })
}

// ValkeyServer keeps only what it is told to save, so a restart loses its last writes.
type ValkeyServer struct {
	*Process
	// URL is "valkey://default:PASSWORD@ADDR".
	URL, Password string
	addr, dir     string
}

// Valkey starts a server that asks for a password, and waits until it listens.
func Valkey(t testing.TB) *ValkeyServer {
	t.Helper()
	s := &ValkeyServer{Password: "valkey-secret-4711", addr: FreeAddr(t), dir: t.TempDir()}
	s.URL = "valkey://default:" + s.Password + "@" + s.addr
	s.Restart(t)
	return s
}

// Restart kills the server if it runs, and starts it again on the same port and data.
func (s *ValkeyServer) Restart(t testing.TB) {
	t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	host, port, _ := net.SplitHostPort(s.addr)
	s.Process = Start(t, exec.Command(installed(t, "search/bin/valkey-server"), "--bind", host, "--port", port, "--dir", s.dir, "--save", "", "--requirepass", s.Password))
	s.AwaitPort(t, s.addr)
}

// Command returns the command that has the server's own client do something.
func (s *ValkeyServer) Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(installed(t, "search/bin/valkey-cli"), append([]string{"--no-auth-warning", "--raw", "-u", s.URL}, args...)...)
}
