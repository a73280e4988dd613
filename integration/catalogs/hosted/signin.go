//go:build servers

package hosted

import (
	"crypto/rand"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// The credentials that a user has. The secret is also the fixed token, the AWS secret and Google's refresh token.
const (
	ClientID = "feedd-client"
	Secret   = "feedd-mock-secret"
)

const life = time.Hour

// Issuer gives out tokens and keys, and knows which are valid. The zero value is ready to use.
type Issuer struct{ valid sync.Map }

func (i *Issuer) issue() string {
	token := rand.Text()
	i.valid.Store(token, true)
	return token
}

func (i *Issuer) knows(token string) bool {
	_, ok := i.valid.Load(token)
	return ok
}

// ServeHTTP answers with a new token, as an OAuth2 server or the endpoint of an Azure managed identity does.
func (i *Issuer) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	answer(w, http.StatusOK, object{"access_token": i.issue(), "token_type": "Bearer", "expires_in": life.Seconds()})
}

func bearerOf(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func (s *Service) token(w http.ResponseWriter, r *http.Request) {
	id, secret, basic := r.BasicAuth()
	if !basic {
		id, secret = r.FormValue("client_id"), r.FormValue("client_secret")
	}
	admitted := basic == (s.SignIn == SecretByBasic) && id == s.ClientID && secret == Secret && r.FormValue("scope") == s.Scope
	if s.SignIn == Google {
		admitted = r.FormValue("refresh_token") == Secret
	}
	if !admitted {
		answer(w, http.StatusUnauthorized, object{"error": "invalid_client"})
		return
	}
	s.tokens.ServeHTTP(w, r)
}

func (s *Service) signedIn(r *http.Request) bool {
	switch s.SignIn {
	case FixedToken:
		return bearerOf(r) == Secret
	case SigV4:
		return verify(r, s.Scope, s.Region, aws.Credentials{AccessKeyID: ClientID, SecretAccessKey: Secret})
	case Entra:
		return s.Entra.knows(bearerOf(r))
	default:
		return s.tokens.knows(bearerOf(r))
	}
}

var signature = regexp.MustCompile(`Credential=([^/]+)/.*SignedHeaders=([^,]+)`)

func sign(r *http.Request, service, region string, keys aws.Credentials, at time.Time) error {
	asS3 := func(o *v4.SignerOptions) { o.DisableURIPathEscaping = service == "s3" }
	return v4.NewSigner().SignHTTP(r.Context(), keys, r, r.Header.Get("X-Amz-Content-Sha256"), service, region, at, asS3)
}

// verify signs what a request says that it signed, and compares.
func verify(r *http.Request, service, region string, keys aws.Credentials) bool {
	parts := signature.FindStringSubmatch(r.Header.Get("Authorization"))
	at, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	if parts == nil || err != nil || r.Header.Get("X-Amz-Security-Token") != keys.SessionToken {
		return false
	}
	again := r.Clone(r.Context())
	again.Header = http.Header{}
	for name := range strings.SplitSeq(parts[2], ";") {
		if name != "host" && name != "content-length" {
			again.Header[http.CanonicalHeaderKey(name)] = r.Header.Values(name)
		}
	}
	return sign(again, service, region, keys, at) == nil && again.Header.Get("Authorization") == r.Header.Get("Authorization")
}
