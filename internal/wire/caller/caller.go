// Package caller is the token and the TLS settings with which a client reaches feedd, over gRPC or HTTP.
package caller

import (
	"crypto/tls"
	"net"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/certs"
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
	return certs.Client(c.CAFile, c.CertFile, c.KeyFile)
}

func isLocal(address string) bool {
	host, _, err := net.SplitHostPort(address)
	return strings.HasPrefix(address, "unix:") ||
		err == nil && (host == "" || strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback())
}
