// Package caller is the token and the TLS settings with which a client reaches feedd, over gRPC or HTTP.
package caller

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"strings"

	"github.com/feedd/feedd/change"
)

// Credentials say who a client is, and whom it trusts. Any file turns TLS on.
type Credentials struct {
	Token                     string
	TLS                       bool
	CAFile, CertFile, KeyFile string
	// Insecure lets the token travel to another machine without TLS.
	Insecure bool
}

func (c Credentials) encrypted() bool {
	return c.TLS || c.CAFile != "" || c.CertFile != "" || c.KeyFile != ""
}

// Authorization returns the value of that header for the server at address, or "" without a token.
func (c Credentials) Authorization(address string) (string, error) {
	switch token := strings.TrimSpace(c.Token); {
	case token == "":
		return "", nil
	case strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }):
		return "", change.Errorf(change.InvalidArgument, "the token holds a character that is not printable ASCII: copy it again")
	case !c.encrypted() && !c.Insecure && !isLocal(address):
		return "", change.Errorf(change.InvalidArgument,
			"the token would travel to %s unencrypted: turn TLS on, or allow this with the insecure option", address)
	default:
		return "Bearer " + token, nil
	}
}

// TLSConfig returns nil if the connection is not to be encrypted.
func (c Credentials) TLSConfig() (*tls.Config, error) {
	if !c.encrypted() {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		text, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, change.Errorf(change.InvalidArgument, "the certificate authority cannot be read: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, change.Errorf(change.InvalidArgument, "%s holds no certificate: give the authority's in PEM", c.CAFile)
		}
	}
	if c.CertFile == "" && c.KeyFile == "" {
		return config, nil
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, change.Errorf(change.InvalidArgument,
				"the client certificate %q and key %q cannot be used (%w): give both, in PEM", c.CertFile, c.KeyFile, err)
		}
		return &pair, nil
	}
	_, err := config.GetClientCertificate(nil)
	return config, err
}

func isLocal(address string) bool {
	host, _, err := net.SplitHostPort(address)
	return strings.HasPrefix(address, "unix:") ||
		err == nil && (host == "" || strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback())
}
