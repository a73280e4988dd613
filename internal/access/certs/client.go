package certs

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/feedd/feedd/change"
)

// Client returns a client's settings. Each file may be "". The certificate is read again at each handshake, and so follows its files.
func Client(caFile, certFile, keyFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		text, err := os.ReadFile(caFile)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, change.Errorf(change.InvalidArgument, "%q cannot be read, or has no certificate in PEM: correct ca_file", caFile)
		}
	}
	if certFile == "" {
		return config, nil
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		return &pair, err
	}
	if _, err := config.GetClientCertificate(nil); err != nil {
		return nil, change.Errorf(change.InvalidArgument, "the client's certificate cannot be used (%w): correct cert_file and key_file", err)
	}
	return config, nil
}
