package client

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/feedd/feedd/internal/wire/caller"
)

func securityOptions(address string, options Options) ([]grpc.DialOption, error) {
	given := caller.Credentials{
		Token: options.Token, TLS: options.TLS, CAFile: options.CAFile, CertFile: options.CertFile, KeyFile: options.KeyFile, Insecure: options.Insecure,
	}
	config, err := given.TLSConfig()
	if err != nil {
		return nil, err
	}
	transport := insecure.NewCredentials()
	if config != nil {
		transport = credentials.NewTLS(config)
	}
	dial := []grpc.DialOption{grpc.WithTransportCredentials(transport)}
	header, err := given.Authorization(address)
	if header != "" {
		dial = append(dial, grpc.WithPerRPCCredentials(bearer(header)))
	}
	return dial, err
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
