// Package rig starts the built binary and real servers for tests. Everything
// listens on loopback, and is stopped when the test that started it ends.
package rig

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/testkit/checkout"
)

// Patience is how long a test waits for what should happen soon, on a machine that may be busy.
const Patience = 90 * time.Second

// Root returns the folder of the repository.
func Root() string {
	return checkout.Root()
}

// build keeps the binary in one place for each checkout, so that go links it once and not once per package.
var build = sync.OnceValues(func() (string, error) {
	if other := os.Getenv("FEEDD_BINARY"); other != "" {
		return filepath.Abs(other)
	}
	checkout := sha256.Sum256([]byte(Root()))
	binary := filepath.Join(os.TempDir(), fmt.Sprintf("feedd-test-%d-%x", os.Getuid(), checkout[:6]))
	lock := flock.New(binary + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()
	command := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "./cmd/feedd")
	command.Dir = Root()
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building feedd: %w\n%s", err, output)
	}
	// Go's test cache knows only the files that a test itself looks at.
	_, err := os.Stat(binary)
	return binary, err
})

// Binary returns the path of feedd, built from this checkout. FEEDD_BINARY names another, as to benchmark a release.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := build()
	require.NoError(t, err)
	return binary
}

// Tools returns the folder that integration/install.sh fills.
func Tools() string {
	if dir := os.Getenv("FEEDD_TOOLS"); dir != "" {
		return dir
	}
	cache := os.Getenv("XDG_CACHE_HOME")
	if cache == "" {
		cache = filepath.Join(os.Getenv("HOME"), ".cache")
	}
	return filepath.Join(cache, "feedd-tools")
}

// Tool returns the path of an installed program, and fails the test if it is missing.
func Tool(t testing.TB, name string) string {
	t.Helper()
	for _, dir := range []string{"venv/bin", "conda/bin", "bin", "node_modules/.bin"} {
		if path, err := exec.LookPath(filepath.Join(Tools(), dir, name)); err == nil {
			return path
		}
	}
	require.FailNow(t, name+" is not installed: run integration/install.sh")
	return ""
}

// Python returns the interpreter that has PyIceberg, pyarrow and the other independent readers.
func Python(t testing.TB) string {
	t.Helper()
	return Tool(t, "python")
}

// Shared is [checkout.Shared].
func Shared(t testing.TB, path ...string) string {
	t.Helper()
	return checkout.Shared(t, path...)
}

// claims keeps the locks on the ports that this process has given out, which would end with their files' collection.
var claims sync.Map

// FreeAddr returns a loopback address that nothing listens on, and that stays free while its server starts or restarts.
// The port is below those that the kernel gives to connections, and a lock keeps other tests off it.
func FreeAddr(t testing.TB) string {
	t.Helper()
	const firstPort, ports = 20000, 10000
	dir := filepath.Join(os.TempDir(), fmt.Sprint("feedd-test-ports-", os.Getuid()))
	require.NoError(t, os.MkdirAll(dir, 0o700))
	for range ports {
		port := strconv.Itoa(firstPort + rand.IntN(ports))
		claim := flock.New(filepath.Join(dir, port))
		claimed, err := claim.TryLock()
		if require.NoError(t, err); !claimed {
			continue
		}
		claims.Store(port, claim)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			require.NoError(t, listener.Close())
			return listener.Addr().String()
		}
	}
	require.FailNow(t, "no port is free")
	return ""
}

// Eventually waits until check returns nil, and fails the test with its last error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	polls := retry.Policy{First: 5 * time.Millisecond, Longest: 200 * time.Millisecond, Within: Patience}
	require.NoError(t, polls.While(context.Background(), func(error) bool { return true }, check), "still so after %s", Patience)
}
