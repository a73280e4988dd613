//go:build servers

package hosted

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/table"
)

const azureHost = rig.AzuriteAccount + ".dfs.core.windows.net"

// keysOf returns the secret and the token that belong to a vended key.
func keysOf(id string) aws.Credentials {
	return aws.Credentials{AccessKeyID: id, SecretAccessKey: "secret-" + id, SessionToken: "token-" + id}
}

// StoreSettings returns the properties that lead to the mock's store in place of the cloud's. They hold no credentials.
func (s *Service) StoreSettings() map[string]string {
	return map[string]string{
		"s3.endpoint": s.storeURL, "gcs.service.host": s.storeURL,
		"adls.endpoint": s.storeURL + "/" + rig.AzuriteAccount, "adls.account-name": rig.AzuriteAccount,
	}
}

// grantAccess adds to a loaded table what the service gives for its files.
func (s *Service) grantAccess(r *http.Request, loaded *table.Table, body object) {
	config := map[string]string{}
	if s.SignIn != SigV4 {
		config["client.region"] = s.Region
	}
	body["config"] = config
	switch asked := r.Header.Get(delegation); {
	case s.Access == Signs:
		config["s3.remote-signing-enabled"], config["signer.uri"], config["signer.endpoint"] = "true", "http://"+r.Host+s.Path, "v1/"+s.Prefix+"/sign"
	case s.Access != Ignores && strings.Contains(asked, "vended-credentials"):
		keys, expiryKey := s.vend()
		maps.Copy(config, keys)
		if s.Access == VendsInConfig {
			return
		}
		config[expiryKey] = fmt.Sprint(time.Now().Add(life).UnixMilli())
		prefix := loaded.Location()
		if s.Access == VendsMislabelled {
			prefix += "-home"
		}
		body["storage-credentials"] = []object{{"prefix": prefix, "config": keys}}
	}
}

func (s *Service) vend() (keys map[string]string, expiryKey string) {
	id := s.keys.issue()
	switch s.Scheme {
	case "gs":
		return map[string]string{"gcs.oauth2.token": id}, "gcs.oauth2.token-expires-at"
	case "abfs":
		return map[string]string{"adls.sas-token." + azureHost: "sig=" + id}, "adls.sas-token-expires-at-ms." + azureHost
	default:
		return map[string]string{
			"s3.access-key-id": id, "s3.secret-access-key": keysOf(id).SecretAccessKey, "s3.session-token": keysOf(id).SessionToken,
		}, "s3.session-token-expires-at-ms"
	}
}

func (s *Service) signRemotely(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Region, URI, Method string
		Headers             http.Header
	}
	err := json.NewDecoder(r.Body).Decode(&asked)
	request, _ := http.NewRequestWithContext(r.Context(), asked.Method, asked.URI, nil)
	if err != nil || request == nil || asked.Region != s.Region {
		refuse(w, http.StatusBadRequest, "BadRequestException", "this is no request for the warehouse's region")
		return
	}
	request.Header = asked.Headers
	// As Lakekeeper does, it leaves the range unsigned, and lets the signature of a read be used again.
	request.Header.Del("Host")
	request.Header.Del("Range")
	if err := sign(request, "s3", s.Region, keysOf(s.keys.issue()), time.Now()); err != nil {
		refuse(w, http.StatusInternalServerError, "ServerError", err.Error())
		return
	}
	if asked.Method == http.MethodGet {
		request.Header.Set("Cache-Control", "private")
	}
	answer(w, http.StatusOK, object{"uri": request.URL.String(), "headers": request.Header})
}

// mayRead admits the user's own credentials only where the service gives none.
func (s *Service) mayRead(r *http.Request) bool {
	own := s.Access == Ignores || s.Access == Declines
	switch parts := signature.FindStringSubmatch(r.Header.Get("Authorization")); {
	case s.Scheme == "s3" && own:
		return verify(r, "s3", s.Region, aws.Credentials{AccessKeyID: ClientID, SecretAccessKey: Secret})
	case s.Scheme == "s3":
		return parts != nil && s.keys.knows(parts[1]) && verify(r, "s3", s.Region, keysOf(parts[1]))
	case own:
		return s.signedIn(r)
	default:
		return s.keys.knows(bearerOf(r)) || s.keys.knows(r.URL.Query().Get("sig"))
	}
}

// store checks a request's credentials, and passes it on with those of the real store.
func (s *Service) store(target *url.URL) http.Handler {
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = target.Scheme, target.Host, target.Host
		r.Out.Header.Del("Authorization")
		switch s.Scheme {
		case "s3":
			r.Out.Header.Del("X-Amz-Security-Token")
			// A failure shows as the store's refusal.
			_ = sign(r.Out, "s3", rig.MinIORegion, aws.Credentials{AccessKeyID: rig.MinIOAccessKey, SecretAccessKey: rig.MinIOSecretKey}, time.Now())
		case "abfs":
			r.Out.URL.RawQuery = rig.AzuriteSAS("r", time.Now().Add(life))
		}
	}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.mayRead(r) {
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(w, r)
	})
}
