// Package certs gives listeners a TLS certificate and a client authority that follow their files.
//
// Each handshake reads the files, which costs far less than its signature, and sees
// a change however it was made: in place, by a rename, or by Kubernetes's swap of a link.
package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/textfile"
)

// Config turns TLS on for every listener.
type Config struct {
	CertFile     string `yaml:"cert_file" doc:"The server's certificate chain in PEM, which turns TLS on for gRPC, HTTP and the embedded NATS server."`
	KeyFile      string `yaml:"key_file" doc:"The private key of cert_file."`
	ClientCAFile string `yaml:"client_ca_file" doc:"Authorities in PEM. With it, every client needs a certificate from one of them, except for /healthz and /readyz."`
}

// On reports whether the listeners speak TLS.
func (c Config) On() bool { return c != Config{} }

// Mutual reports whether clients need certificates.
func (c Config) Mutual() bool { return c.ClientCAFile != "" }

// Source is the newest usable contents of the files.
type Source struct {
	config Config
	logger *slog.Logger

	mu          sync.Mutex
	pair        tls.Certificate
	authorities *x509.CertPool
	// The texts are what pair and authorities were made from.
	certText, keyText, caText []byte
	// lastError keeps one fault from being logged at every handshake.
	lastError string
}

// Open fails unless the files can be used now. Later, files that cannot leave the old contents in force.
func Open(config Config, logger *slog.Logger) (*Source, error) {
	if config.CertFile == "" || config.KeyFile == "" {
		return nil, change.Errorf(change.InvalidArgument, "TLS needs the server's certificate and its key: give both --tls-cert and --tls-key")
	}
	s := &Source{config: config, logger: logger}
	return s, errors.Join(s.readPair(), s.readAuthorities())
}

// Server returns a listener's settings. It treats client certificates as mutual says, if there is a client authority.
func (s *Source) Server(mutual tls.ClientAuthType, protocols ...string) *tls.Config {
	// A resumed session would outlive the authority that vouched for it.
	base := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: slices.Clone(protocols), SessionTicketsDisabled: true}
	if s.config.Mutual() {
		base.ClientAuth = mutual
	}
	listening := base.Clone()
	listening.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config := base.Clone()
		config.Certificates, config.ClientCAs = s.current()
		return config, nil
	}
	return listening
}

func (s *Source) current() ([]tls.Certificate, *x509.CertPool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := errors.Join(s.readPair(), s.readAuthorities()); err == nil {
		s.lastError = ""
	} else if err.Error() != s.lastError {
		s.lastError = err.Error()
		s.logger.Warn("keeping the old TLS files", "error", err)
	}
	return []tls.Certificate{s.pair}, s.authorities
}

func (s *Source) readPair() error {
	certText, certErr := textfile.Read(s.config.CertFile)
	keyText, keyErr := textfile.Read(s.config.KeyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return unreadable("--tls-cert and --tls-key", err)
	}
	if s.certText != nil && bytes.Equal(certText, s.certText) && bytes.Equal(keyText, s.keyText) {
		return nil
	}
	pair, err := tls.X509KeyPair(certText, keyText)
	if err != nil {
		return change.Errorf(change.InvalidArgument, "%s and %s are not a certificate and its key (%w): give both in PEM, without a passphrase",
			s.config.CertFile, s.config.KeyFile, err)
	}
	s.pair, s.certText, s.keyText = pair, certText, keyText
	s.logger.Info("loaded the TLS certificate", "file", s.config.CertFile, "expires", pair.Leaf.NotAfter)
	return nil
}

func (s *Source) readAuthorities() error {
	if !s.config.Mutual() {
		return nil
	}
	text, err := textfile.Read(s.config.ClientCAFile)
	if err != nil {
		return unreadable("--tls-client-ca", err)
	}
	if s.caText != nil && bytes.Equal(text, s.caText) {
		return nil
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(text) {
		return change.Errorf(change.InvalidArgument, "%s holds no certificate: give the clients' authorities in PEM", s.config.ClientCAFile)
	}
	s.authorities, s.caText = authorities, text
	return nil
}

// unreadable does not repeat a path that is in fact a key.
func unreadable(flags string, err error) error {
	if strings.Contains(err.Error(), "-----BEGIN") {
		return change.Errorf(change.InvalidArgument, "a TLS setting holds PEM text: give the path of a file in %s", flags)
	}
	return change.Errorf(change.InvalidArgument, "a TLS file cannot be read (%w): check %s", err, flags)
}
