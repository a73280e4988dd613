package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"os"

	"github.com/feedd/feedd/change"
)

// Client returns a client's settings. Each file may be "". The certificate is read again at each handshake, and so follows its files.
func Client(caFile, certFile, keyFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		text, err := os.ReadFile(caFile)
		if err != nil {
			return nil, change.Errorf(change.InvalidArgument, "the certificate authority cannot be read (%w): name a file in PEM", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, change.Errorf(change.InvalidArgument, "%s holds no certificate: give the authority's in PEM", caFile)
		}
	}
	if certFile == "" && keyFile == "" {
		return config, nil
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, unusablePair(err)
		}
		return &pair, nil
	}
	_, err := config.GetClientCertificate(nil)
	return config, err
}

// unusablePair never repeats the path, which may be a key that was given in its place.
func unusablePair(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return change.Errorf(change.InvalidArgument, "the client certificate and its key cannot be used (%w): name both files, in PEM", err)
}
