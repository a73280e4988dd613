package storage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	"github.com/feedd/feedd/internal/storage/azure"
	"github.com/feedd/feedd/internal/storage/gcs"
	"github.com/feedd/feedd/internal/storage/object"
	"github.com/feedd/feedd/internal/storage/s3"
	"github.com/feedd/feedd/internal/text/property"
)

const s3Key = "s3.access-key-id"

// client is a bucket's client, behind a pointer of its own so that it can be shared.
type client struct {
	object.Bucket
}

// Like http.DefaultTransport, these are of the process: a thousand tables with the same settings have one
// set of credentials to renew and one pool of connections. What no store holds any more is freed.
var (
	sharedClients object.Shared[[sha256.Size]byte, client]
	sharedPools   object.Pools
)

func connect(ctx context.Context, at address, properties property.Map, sign s3.Signer) (*client, error) {
	if sign != nil {
		// A signer serves one table, so its client is not shared.
		bucket, err := s3.New(ctx, at.bucket, properties, sign, &sharedPools)
		return &client{bucket}, err
	}
	maps.DeleteFunc(properties, func(name, _ string) bool {
		return !strings.HasPrefix(name, string(at.cloud)+".") && !strings.HasPrefix(name, "client.")
	})
	// Maps print in the order of their keys.
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", at.cloud, at.bucket, properties))
	return sharedClients.Get(key, func() (*client, error) {
		var bucket object.Bucket
		var err error
		switch at.cloud {
		case amazon:
			bucket, err = s3.New(ctx, at.bucket, properties, nil, &sharedPools)
		case google:
			bucket, err = gcs.New(at.bucket, properties, &sharedPools)
		case microsoft:
			bucket, err = azure.New(at.bucket, properties, &sharedPools)
		}
		return &client{bucket}, err
	})
}

// Overlay returns a new map in which later layers override earlier ones. An S3 key is taken
// whole from one layer: the secret, the token or the role of another key would spoil it.
func Overlay(layers ...map[string]string) map[string]string {
	properties := map[string]string{}
	for _, layer := range layers {
		if layer[s3Key] != "" {
			for _, name := range []string{"s3.secret-access-key", "s3.session-token", "s3.anonymous", "s3.role-arn", "client.role-arn", "client.assume-role.arn"} {
				delete(properties, name)
			}
		}
		maps.Copy(properties, layer)
	}
	return properties
}
