package gcs

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"os"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/feedd/feedd/internal/access/bearer"
	"github.com/feedd/feedd/internal/storage/object"
	"github.com/feedd/feedd/internal/text/property"
)

const scope = "https://www.googleapis.com/auth/cloud-platform"

// tokensOf returns nil for requests that are not to be authorized.
func tokensOf(properties property.Map, emulated bool) (*bearer.Cache, error) {
	if token := properties.First("gcs.oauth2.token"); token != "" {
		return bearer.NewCache(token, nil), nil
	}
	if anonymous, err := object.Bool(properties, "gcs.no-auth", emulated); anonymous || err != nil {
		return nil, err
	}
	source, err := Identity{
		Key: properties.First("gcs.jsonkey"), KeyFile: properties.First("gcs.keypath"),
		Advice: "set GOOGLE_APPLICATION_CREDENTIALS, gcs.keypath, gcs.oauth2.token or gcs.no-auth=true",
	}.Source("gcs.keypath")
	return bearer.NewCache("", source), err
}

// AccessOf describes the client that [New] would make. It takes credentials in the order of tokensOf.
func AccessOf(properties property.Map) object.Access {
	endpoint, emulated, _ := endpointOf(properties) // New refuses what is not valid
	secret := properties.First("gcs.oauth2.token")
	anonymous, _ := object.Bool(properties, "gcs.no-auth", emulated)
	if !anonymous {
		secret = cmp.Or(secret, properties.First("gcs.jsonkey"))
	}
	return object.Access{Endpoint: endpoint, Secrets: []string{secret}, Ambient: secret == "" && !anonymous}
}

// Identity is who signs in to Google: the holder of a key, or else of the Application Default Credentials.
type Identity struct {
	// Key is the text of a service account's or a user's key, and KeyFile a file of it.
	Key, KeyFile string
	// Scopes are those of all Google Cloud if there are none.
	Scopes []string
	// Advice says what to do if no credentials are found.
	Advice string
}

// Source returns what fetches the identity's tokens, and fails with an [*object.Error]. It makes no request.
// The setting is the one that named the key's file.
func (i Identity) Source(setting string) (bearer.Source, error) {
	if len(i.Scopes) == 0 {
		i.Scopes = []string{scope}
	}
	if _, err := i.key(); err != nil {
		return nil, object.BadSetting("%s does not name a file that feedd can read", setting)
	}
	return i.fetchToken, nil
}

func (i Identity) key() ([]byte, error) {
	if i.Key != "" || i.KeyFile == "" {
		return []byte(i.Key), nil
	}
	return os.ReadFile(i.KeyFile)
}

// fetchToken looks for the credentials each time, so that a key file can be rotated.
func (i Identity) fetchToken(ctx context.Context, worked bool) (bearer.Token, error) {
	var transport notingTransport
	client := &http.Client{Timeout: bearer.Timeout, Transport: &transport}
	credentials, err := i.findCredentials(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err != nil {
		return bearer.Token{}, object.NoCredentials(worked, "no valid Google credentials were found: %s", i.Advice)
	}
	token, err := credentials.TokenSource.Token()
	if err == nil {
		return bearer.Token{Value: token.AccessToken, Expiry: token.Expiry}, nil
	}
	outage := transport.outage || worked && !transport.answered
	return bearer.Token{}, object.NoCredentials(outage, "Google gives no token for the credentials: check that the key or the login is still valid")
}

// notingTransport notes how the last request went, which most of oauth2's errors keep only as text.
type notingTransport struct{ answered, outage bool }

func (t *notingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	t.answered = err == nil
	t.outage = err != nil || response.StatusCode >= http.StatusBadRequest && object.Refusal(response, "").Transient()
	return response, err
}

func (i Identity) findCredentials(ctx context.Context) (*google.Credentials, error) {
	if i.Key == "" && i.KeyFile == "" {
		return google.FindDefaultCredentials(ctx, i.Scopes...)
	}
	key, err := i.key()
	if err != nil {
		return nil, err
	}
	// A property may come from a catalog, and the other kinds of key can name files to read and programs to run.
	var header struct{ Type google.CredentialsType }
	if json.Unmarshal(key, &header) != nil || header.Type != google.AuthorizedUser {
		header.Type = google.ServiceAccount
	}
	return google.CredentialsFromJSONWithType(ctx, key, header.Type, i.Scopes...)
}
