//go:build servers

package stores

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/storage"
)

func TestS3(t *testing.T) {
	t.Parallel()
	everyStore(t, rig.MinIO(t))
}

// session asks MinIO for temporary credentials that allow one action.
func session(t *testing.T, server *rig.ObjectStore, action string) map[string]string {
	client := sts.New(sts.Options{
		Region: rig.MinIORegion, BaseEndpoint: &server.Endpoint,
		Credentials: credentials.NewStaticCredentialsProvider(rig.MinIOAccessKey, rig.MinIOSecretKey, ""),
	})
	out, err := client.AssumeRole(t.Context(), &sts.AssumeRoleInput{
		RoleArn: new("arn:aws:iam::123456789012:role/lake"), RoleSessionName: new("test"),
		Policy: new(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":["` + action + `"],"Resource":["arn:aws:s3:::lake/*"]}]}`),
	})
	require.NoError(t, err)
	return map[string]string{
		"s3.access-key-id": *out.Credentials.AccessKeyId, "s3.secret-access-key": *out.Credentials.SecretAccessKey,
		"s3.session-token": *out.Credentials.SessionToken,
	}
}

func TestS3Credentials(t *testing.T) {
	server := rig.MinIO(t)
	path, endpoint := server.Root+"/file", map[string]string{"s3.endpoint": server.Endpoint}
	require.NoError(t, open(server.Properties).Create(t.Context(), path, strings.NewReader("content"), false))
	read := func(store storage.Store) error {
		_, err := store.ReadAll(t.Context(), strings.Replace(path, "s3:", "s3a:", 1), 100)
		return err
	}

	t.Run("none", func(t *testing.T) {
		requireDenied(t, read(open(endpoint)), "no AWS credentials were found", rig.MinIOSecretKey)
		requireDenied(t, read(open(with(endpoint, "s3.anonymous", "True"))), "s3:GetObject", rig.MinIOSecretKey)
	})
	t.Run("wrong", func(t *testing.T) {
		requireDenied(t, read(open(with(server.Properties, "s3.secret-access-key", "hunter2"))), "its secret is wrong", "hunter2")
	})
	t.Run("environment", func(t *testing.T) {
		t.Setenv("AWS_ACCESS_KEY_ID", rig.MinIOAccessKey)
		t.Setenv("AWS_SECRET_ACCESS_KEY", rig.MinIOSecretKey)
		t.Setenv("AWS_ENDPOINT_URL", server.Endpoint)
		require.NoError(t, read(open(nil)))
	})
	t.Run("profile", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "credentials")
		profile := "[lake]\naws_access_key_id = " + rig.MinIOAccessKey + "\naws_secret_access_key = " + rig.MinIOSecretKey + "\n"
		require.NoError(t, os.WriteFile(file, []byte(profile), 0o600))
		t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
		require.NoError(t, read(open(with(endpoint, "s3.profile-name", "lake"))))
		assert.ErrorContains(t, read(open(with(endpoint, "s3.profile-name", "pond"))), `no AWS profile "pond"`)
	})
	t.Run("role", func(t *testing.T) {
		t.Setenv("AWS_ENDPOINT_URL_STS", server.Endpoint)
		properties := with(server.Properties, "client.assume-role.arn", "arn:aws:iam::123456789012:role/lake")
		require.NoError(t, read(open(properties)))
		requireDenied(t, read(open(with(properties, "s3.secret-access-key", "hunter2"))), "sts:AssumeRole", "hunter2")
	})
	t.Run("each missing permission is named", func(t *testing.T) {
		reader := session(t, server, "s3:GetObject")
		store := storage.New(storage.Options{Properties: endpoint, Vended: storage.Vended{Config: reader}})
		require.NoError(t, read(store))
		_, err := store.List(t.Context(), server.Root)
		requireDenied(t, err, "s3:ListBucket", reader["s3.session-token"])
		requireDenied(t, store.Create(t.Context(), path, strings.NewReader("x"), false), "s3:PutObject", reader["s3.session-token"])
		requireDenied(t, store.Delete(t.Context(), path), "s3:DeleteObject", reader["s3.session-token"])
	})
	t.Run("vended ones that are refused are renewed", func(t *testing.T) {
		require.NoError(t, read(storage.New(storage.Options{
			Properties: endpoint,
			Vended:     storage.Vended{Credentials: map[string]map[string]string{server.Root: session(t, server, "s3:PutObject")}},
			Renew: func(context.Context) (storage.Vended, error) {
				return storage.Vended{Credentials: map[string]map[string]string{server.Root: session(t, server, "s3:GetObject")}}, nil
			},
		})))
	})
}
