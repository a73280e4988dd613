// Package certstest makes certificate authorities and certificates for tests.
package certstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Pair is a certificate and its key, in files.
type Pair struct {
	CertFile, KeyFile string
	certificate       *x509.Certificate
	key               *ecdsa.PrivateKey
}

// Authority returns a pair that signs others.
func Authority(t testing.TB) Pair {
	t.Helper()
	return issue(t, &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, Pair{})
}

// Issue returns a pair for a client, or for a server at 127.0.0.1.
func (p Pair) Issue(t testing.TB) Pair {
	t.Helper()
	return issue(t, &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, p)
}

func issue(t testing.TB, template *x509.Certificate, signer Pair) Pair {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template.Subject, template.NotBefore, template.NotAfter = pkix.Name{CommonName: rand.Text()}, time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if signer.key == nil {
		signer.certificate, signer.key = template, key
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, signer.certificate, key.Public(), signer.key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	dir := t.TempDir()
	pair := Pair{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem"), key: key}
	pair.certificate, err = x509.ParseCertificate(certDER)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(pair.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600))
	require.NoError(t, os.WriteFile(pair.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	return pair
}

// Copy writes one file's contents over another's.
func Copy(t testing.TB, from, to string) {
	t.Helper()
	text, err := os.ReadFile(from)
	require.NoError(t, err)
	// In one step, since a client that reconnects in the background would have the server read a half-written file.
	require.NoError(t, os.WriteFile(to+".new", text, 0o600))
	require.NoError(t, os.Rename(to+".new", to))
}
