package rest

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"time"
)

// signatureLife is how long a signature is used again, as in Iceberg's Java client.
const signatureLife = 30 * time.Second

// signature is a signer's answer. It never changes.
type signature struct {
	address url.URL
	header  http.Header
	// private is the signer's leave to use it for more requests.
	private bool
}

func (s *signature) apply(request *http.Request) {
	request.URL, request.Host = new(s.address), s.address.Host
	maps.Copy(request.Header, s.header.Clone())
}

var signedRange = regexp.MustCompile(`(?i)SignedHeaders=[^,&]*range`)

// signatures holds one table's recent signatures, so that the ranges of a file cost one request to the catalog.
type signatures struct{ recent sync.Map }

type signatureKey struct{ method, region, address string }

func (s *signatures) get(key signatureKey) *signature {
	if known, ok := s.recent.Load(key); ok {
		return known.(*signature)
	}
	return nil
}

// keep takes only a signature that fits every read of its file.
func (s *signatures) keep(key signatureKey, fresh *signature) {
	reads := key.method == http.MethodGet || key.method == http.MethodHead
	if !fresh.private || !reads || signedRange.MatchString(fresh.header.Get("Authorization")+","+fresh.address.RawQuery) {
		return
	}
	if _, known := s.recent.LoadOrStore(key, fresh); !known {
		time.AfterFunc(signatureLife, func() { s.recent.Delete(key) })
	}
}
