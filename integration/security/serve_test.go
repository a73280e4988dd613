//go:build servers

package security

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/access/certs/certstest"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func write(t *testing.T, path, text string) string {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func oneRow(t *testing.T) string {
	w := tw.New(t, tw.Options{Columns: "n int"})
	w.Append(tw.Row{"n": 1})
	return w.Dir()
}

func TestCommandsAndPythonBehindTokensAndTLS(t *testing.T) {
	dir, table, ca := t.TempDir(), oneRow(t), certstest.Authority(t)
	pair, readerFile := ca.Issue(t), write(t, filepath.Join(dir, "reader"), "hush-the-first-reader\r\n")
	t.Setenv("TEST_ROOT_TOKEN", "hush-the-root-token")
	server := rig.Serve(t, "db.t="+table, "db.other="+oneRow(t), "--tls-cert", pair.CertFile, "--tls-key", pair.KeyFile, "--log-level", "debug",
		"--config", write(t, filepath.Join(dir, "feedd.yaml"), `tokens:
  - {name: reader, token_file: "`+readerFile+`", tables: db.t}
  - {name: root, token: "${TEST_ROOT_TOKEN}", tables: "*", access: admin, unrestricted_nats: true}`))
	// run returns all that the command wrote.
	run := func(succeeds bool, args ...string) string {
		t.Helper()
		stdout, stderr, err := rig.Run(t, append(args, "--http-addr", server.HTTP)...)
		require.Equal(t, succeeds, err == nil, stderr)
		require.NotContains(t, stdout+stderr, "hush")
		return stdout + stderr
	}
	require.Contains(t, run(false, "status"), "--tls")
	require.Contains(t, run(false, "status", "--tls"), "--tls-ca")
	t.Setenv("FEEDD_TLS_CA", ca.CertFile)
	require.Contains(t, run(false, "status"), "needs a token")
	status := run(true, "status", "--token-file", readerFile)
	require.Contains(t, status, "db.t")
	require.NotContains(t, status, "db.other")
	require.Contains(t, run(false, "pause", "db.t", "--token-file", readerFile), "may only read")
	run(true, "pause", "db.other", "--token", "hush-the-root-token")
	rows, stderr, err := rig.Run(t, "subscribe", "db.t", "--to", "latest", "--server", server.GRPC, "--token-file", readerFile)
	require.NoError(t, err, stderr)
	require.Contains(t, rows, `{"n":1}`)

	python := exec.Command(rig.Python(t), "consume.py")
	python.Env = append(os.Environ(), "TEST_URL="+server.NATS, "TEST_CA="+ca.CertFile, "TEST_TOKEN=hush-the-first-reader")
	require.NoError(t, rig.Start(t, python).Wait())

	for token, succeeds := range map[string]bool{"hush-the-first-reader": false, "hush-the-root-token": true} {
		settings := fmt.Sprintf("nats: {url: %q, ca_file: %q}", strings.Replace(server.NATS, "nats://", "tls://"+token+"@", 1), ca.CertFile)
		_, stderr, err := rig.Run(t, "replay", "db.t="+table, "--config", write(t, filepath.Join(dir, "replay.yaml"), settings))
		require.Equal(t, succeeds, err == nil, stderr)
		require.NotContains(t, stderr, "hush")
	}

	write(t, readerFile, "\n")
	_, stderr, err = rig.Run(t, "check", table, "--config", filepath.Join(dir, "feedd.yaml"))
	require.Error(t, err)
	require.Contains(t, stderr, `token "reader" is not one line`)

	write(t, readerFile, "hush-the-second-reader")
	server.Signal(syscall.SIGHUP)
	server.Await(t, func() error {
		if !strings.Contains(server.Log(), "reloaded the settings") {
			return errors.New("feedd has not reloaded")
		}
		return nil
	})
	require.Contains(t, run(false, "status", "--token", "hush-the-first-reader"), "revoked")
	run(true, "status", "--token", "hush-the-second-reader")
	require.NotContains(t, server.Log(), "hush")
}
