package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/internal/text/textfile"
	"github.com/feedd/feedd/internal/wire/caller"
)

// identity is the token and TLS flags of a command that calls a server.
type identity struct {
	given     caller.Credentials
	tokenFile string
}

func (i *identity) bind(flags *pflag.FlagSet) {
	flags.StringVar(&i.given.Token, "token", "", "the bearer `TOKEN`; other users can see a flag, so prefer FEEDD_TOKEN or --token-file")
	flags.StringVar(&i.tokenFile, "token-file", "", "read the bearer token from `FILE`")
	flags.BoolVar(&i.given.TLS, "tls", false, "connect with TLS, and trust the system's authorities")
	flags.StringVar(&i.given.CAFile, "tls-ca", "", "connect with TLS, and trust the authorities in `FILE`")
	flags.StringVar(&i.given.CertFile, "tls-client-cert", "", "present the certificate in `FILE`")
	flags.StringVar(&i.given.KeyFile, "tls-client-key", "", "the `FILE` with that certificate's key")
	flags.BoolVar(&i.given.Insecure, "insecure", false, "send the token to another machine without TLS")
}

func (i *identity) credentials() (caller.Credentials, error) {
	given := i.given
	if i.tokenFile != "" {
		token, err := textfile.Read(i.tokenFile)
		if err != nil {
			return given, fmt.Errorf("--token-file: %w", err)
		}
		given.Token = string(token)
	}
	return given, nil
}

// connection is the flags of a command that calls a server over gRPC.
type connection struct {
	address  string
	identity identity
	options  client.Options
}

func (c *connection) bind(flags *pflag.FlagSet) {
	flags.StringVar(&c.address, "server", client.DefaultAddress, "the server's gRPC `ADDRESS`")
	c.identity.bind(flags)
}

// dial returns a client whose retries go to the logger, which may be nil.
func (c *connection) dial(logger *slog.Logger) (*client.Client, error) {
	given, err := c.identity.credentials()
	if err != nil {
		return nil, err
	}
	options := c.options
	options.Logger, options.Token, options.Insecure = logger, given.Token, given.Insecure
	options.TLS, options.CAFile, options.CertFile, options.KeyFile = given.TLS, given.CAFile, given.CertFile, given.KeyFile
	return client.Dial(c.address, options)
}
