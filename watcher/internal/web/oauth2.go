package web

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/bearer"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/internal/text/property"
)

// oauth2 trades client credentials for tokens. A server takes them by HTTP Basic or in the body, and does not say which.
type oauth2 struct {
	client   *Client
	endpoint string
	// styles holds the ways to ask, with the one that last worked first.
	styles []tokenRequest
}

type tokenRequest struct {
	form          url.Values
	authorization string
}

// clientCredentials returns what fetches tokens, or nil if the properties hold no secret.
// It starts with the style of the library whose names they have: Basic for auth.oauth2, the body for credential.
func (c *Client) clientCredentials(base string, properties property.Map) bearer.Source {
	id, secret := pyIceberg(properties, "auth.oauth2.client_id"), pyIceberg(properties, "auth.oauth2.client_secret")
	scope, credential := properties.First("scope", "auth.oauth2.scope"), properties.First("credential")
	if credential != "" {
		var paired bool
		if id, secret, paired = strings.Cut(credential, ":"); !paired {
			id, secret = "", credential
		}
		scope = cmp.Or(scope, "catalog")
	}
	if secret == "" {
		return nil
	}
	form := url.Values{
		"grant_type": {"client_credentials"}, "client_id": {id}, "client_secret": {secret},
		"scope": {scope}, "audience": {properties.First("audience")}, "resource": {properties.First("resource")},
	}
	maps.DeleteFunc(form, func(_ string, values []string) bool { return values[0] == "" })
	inBody, byBasic := tokenRequest{form: form}, tokenRequest{maps.Clone(form), c.basic(id, secret)}
	byBasic.form.Del("client_id")
	byBasic.form.Del("client_secret")
	o := &oauth2{client: c, styles: []tokenRequest{inBody, byBasic}}
	if id == "" {
		o.styles = o.styles[:1]
	} else if credential == "" {
		o.styles = []tokenRequest{byBasic, inBody}
	}
	o.endpoint = Resolve(base, cmp.Or(properties.First("oauth2-server-uri"), pyIceberg(properties, "auth.oauth2.token_url", "rest.authorization-url"), "v1/oauth/tokens"))
	return o.fetch
}

// Resolve returns the address of an endpoint that is a whole URL, or a path below base.
func Resolve(base, endpoint string) string {
	if strings.HasPrefix(endpoint, "http://") || strings.HasPrefix(endpoint, "https://") {
		return endpoint
	}
	return strings.TrimRight(base, "/") + "/" + strings.TrimPrefix(endpoint, "/")
}

func (o *oauth2) fetch(ctx context.Context, _ bool) (bearer.Token, error) {
	fresh, err := o.ask(ctx, o.styles[0])
	if reason := change.ReasonOf(err); len(o.styles) == 1 || reason != change.Denied && reason != change.InvalidArgument {
		return fresh, err
	}
	fresh, otherErr := o.ask(ctx, o.styles[1])
	switch {
	case otherErr == nil:
		o.styles[0], o.styles[1] = o.styles[1], o.styles[0]
		return fresh, nil
	case change.ReasonOf(otherErr) == change.Unavailable:
		return bearer.Token{}, otherErr
	default:
		return bearer.Token{}, err
	}
}

func (o *oauth2) ask(ctx context.Context, style tokenRequest) (bearer.Token, error) {
	server := &Client{Name: "the token endpoint " + redact.URI(o.endpoint), http: o.client.http, secrets: o.client.secrets}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, o.endpoint, strings.NewReader(style.form.Encode()))
	if err != nil {
		return bearer.Token{}, change.Errorf(change.InvalidArgument, "%s is not a valid address: correct oauth2-server-uri", server.Name)
	}
	if request.URL.Host == o.client.host {
		// A catalog that issues its own tokens may need its headers for that, such as a realm.
		request.Header = o.client.header.Clone()
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if style.authorization != "" {
		request.Header.Set("Authorization", style.authorization)
	}
	asked := time.Now()
	response, err := server.exchange(request)
	if err != nil {
		return bearer.Token{}, err
	}
	call := Request{Action: "issue a token"}
	if response.Status == http.StatusBadRequest {
		return bearer.Token{}, server.RefusalAs(change.Denied, call, response)
	}
	var answer struct {
		Token   string      `json:"access_token"`
		Seconds json.Number `json:"expires_in"`
	}
	if err := server.Decode(call, response, &answer); err != nil {
		return bearer.Token{}, err
	}
	if answer.Token == "" || strings.ContainsFunc(answer.Token, isControl) {
		return bearer.Token{}, server.Malformed(call)
	}
	var expiry time.Time
	if seconds, _ := answer.Seconds.Float64(); seconds > 0 && seconds < 1e9 {
		expiry = asked.Add(time.Duration(seconds * float64(time.Second)))
	}
	return bearer.Token{Value: answer.Token, Expiry: expiry}, nil
}
