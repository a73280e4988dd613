package rig

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// ObjectStore is a running object store with one empty bucket.
type ObjectStore struct {
	*Process
	// Root is the bucket's path, such as "s3://lake", and Endpoint the server's URL.
	Root, Endpoint string
	// Properties are the Iceberg properties that reach it.
	Properties map[string]string

	command func() *exec.Cmd
	ready   func() error
}

// Restart kills the server if it runs, and starts it again on the same port and files.
func (s *ObjectStore) Restart(t testing.TB) {
	t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	s.Process = Start(t, s.command())
	s.Await(t, s.ready)
}

// The root credentials and the region of [MinIO].
const (
	MinIOAccessKey = "feedd-test"
	MinIOSecretKey = "feedd-test-secret"
	MinIORegion    = "us-east-1"
)

// MinIO starts an S3 server with the bucket "lake". The extra variables are added to its environment.
func MinIO(t testing.TB, environment ...string) *ObjectStore {
	t.Helper()
	addr, dir, home := FreeAddr(t), t.TempDir(), t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "lake"), 0o755))
	s := &ObjectStore{Root: "s3://lake", Endpoint: "http://" + addr}
	s.Properties = map[string]string{
		"s3.endpoint": s.Endpoint, "s3.region": MinIORegion, "s3.path-style-access": "true",
		"s3.access-key-id": MinIOAccessKey, "s3.secret-access-key": MinIOSecretKey,
	}
	s.command = func() *exec.Cmd {
		command := exec.Command(Tool(t, "minio"), "server", dir, "--address", addr, "--quiet")
		command.Env = append(command.Environ(), "HOME="+home, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CI_CD=on",
			"MINIO_ROOT_USER="+MinIOAccessKey, "MINIO_ROOT_PASSWORD="+MinIOSecretKey)
		command.Env = append(command.Env, environment...)
		return command
	}
	s.ready = func() error { return Answers(s.Endpoint+"/minio/health/cluster", http.StatusOK) }
	s.Restart(t)
	return s
}

// GCS starts an emulator of Google Cloud Storage with the bucket "lake". It checks no credentials.
func GCS(t testing.TB) *ObjectStore {
	t.Helper()
	addr, dir := FreeAddr(t), t.TempDir()
	host, port, _ := strings.Cut(addr, ":")
	require.NoError(t, os.Mkdir(filepath.Join(dir, "lake"), 0o755))
	s := &ObjectStore{Root: "gs://lake", Endpoint: "http://" + addr}
	s.Properties = map[string]string{"gcs.service.host": s.Endpoint, "gcs.oauth2.token": "feedd-test-token"}
	s.command = func() *exec.Cmd {
		return exec.Command(Tool(t, "fake-gcs-server"), "-scheme", "http", "-host", host, "-port", port, "-public-host", addr,
			"-external-url", s.Endpoint, "-filesystem-root", dir, "-log-level", "error")
	}
	s.ready = func() error { return Answers(s.Endpoint+"/storage/v1/b/lake", http.StatusOK) }
	s.Restart(t)
	return s
}

// The account of [Azurite], and its key.
const (
	AzuriteAccount = "feedd"
	AzuriteKey     = "ZmVlZGQtdGVzdC1rZXk="
)

// Azurite starts an emulator of Azure Blob Storage with the container "lake".
// It saves its index only every few seconds, so Stop it before a Restart that must lose nothing.
func Azurite(t testing.TB) *ObjectStore {
	t.Helper()
	addr, dir := FreeAddr(t), t.TempDir()
	host, port, _ := strings.Cut(addr, ":")
	s := &ObjectStore{Root: "abfss://lake@" + AzuriteAccount + ".dfs.core.windows.net", Endpoint: "http://" + addr + "/" + AzuriteAccount}
	s.Properties = map[string]string{"adls.connection-string": fmt.Sprintf(
		"DefaultEndpointsProtocol=http;AccountName=%s;AccountKey=%s;BlobEndpoint=%s", AzuriteAccount, AzuriteKey, s.Endpoint)}
	s.command = func() *exec.Cmd {
		command := exec.Command(Tool(t, "azurite-blob"), "--blobHost", host, "--blobPort", port, "--location", dir,
			"--silent", "--skipApiVersionCheck", "--disableTelemetry")
		command.Env = append(command.Environ(), "AZURITE_ACCOUNTS="+AzuriteAccount+":"+AzuriteKey)
		return command
	}
	s.ready = func() error {
		container := s.Endpoint + "/lake?restype=container&" + AzuriteSAS("rwc", time.Now().Add(time.Hour))
		request, err := http.NewRequest(http.MethodPut, container, nil)
		if err != nil {
			return err
		}
		if response, err := http.DefaultClient.Do(request); err == nil {
			_ = response.Body.Close()
		}
		return Answers(container, http.StatusOK)
	}
	s.Restart(t)
	return s
}

// AzuriteSAS returns a shared access signature for the account of [Azurite], with permissions such as "rl".
func AzuriteSAS(permissions string, expiry time.Time) string {
	const version = "2019-12-12"
	until := expiry.UTC().Format(time.RFC3339)
	key, _ := base64.StdEncoding.DecodeString(AzuriteKey)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(strings.Join([]string{AzuriteAccount, permissions, "b", "sco", "", until, "", "", version, ""}, "\n")))
	return url.Values{
		"sv": {version}, "ss": {"b"}, "srt": {"sco"}, "sp": {permissions}, "se": {until},
		"sig": {base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}.Encode()
}

// Answers returns nil if a GET of the address has that status.
func Answers(address string, status int) error {
	response, err := http.Get(address)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != status {
		return fmt.Errorf("%s answers %s", address, response.Status)
	}
	return nil
}
