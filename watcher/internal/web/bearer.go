package web

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
)

// bearer holds a token, and gets new ones if it has client credentials.
type bearer struct {
	client   *Client
	endpoint string
	form     url.Values
	held     atomic.Pointer[grant]

	turn chan struct{} // held while fetching; it guards what follows
	// The last failure is repeated for a moment, so that a thousand tables do not each try a wrong secret.
	failure  error
	failedAt time.Time
}

// grant is a token. Its times are zero if its life is not known.
type grant struct {
	token             string
	renewAt, expireAt time.Time
}

func passed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

func (b *bearer) current() string {
	if b == nil {
		return ""
	}
	if held := b.held.Load(); held != nil {
		return held.token
	}
	return ""
}

func (b *bearer) get(ctx context.Context) (string, error) {
	if held := b.held.Load(); held != nil && !passed(held.renewAt) {
		return held.token, nil
	}
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	held := b.held.Load()
	if held != nil && !passed(held.renewAt) {
		return held.token, nil
	}
	if b.failure == nil || time.Since(b.failedAt) > time.Second {
		fresh, err := b.fetch(ctx)
		if err == nil {
			b.held.Store(fresh)
			return fresh.token, nil
		}
		if ctx.Err() != nil {
			return "", err
		}
		b.failure, b.failedAt = err, time.Now()
	}
	if held != nil && !passed(held.expireAt) {
		return held.token, nil
	}
	return "", b.failure
}

// discard forgets a token that was refused, and reports whether another may be had.
func (b *bearer) discard(token string) bool {
	if b == nil || b.form == nil {
		return false
	}
	if held := b.held.Load(); held != nil && held.token == token {
		b.held.CompareAndSwap(held, nil)
	}
	return true
}

func (b *bearer) fetch(ctx context.Context) (*grant, error) {
	server := &Client{Name: "the token endpoint " + redact.URI(b.endpoint), http: b.client.http, secrets: b.client.secrets}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, b.endpoint, strings.NewReader(b.form.Encode()))
	if err != nil {
		return nil, change.Errorf(change.InvalidArgument, "%s is not a valid address: correct oauth2-server-uri", server.Name)
	}
	if request.URL.Host == b.client.host {
		// A catalog that issues its own tokens may need its headers for that, such as a realm.
		request.Header = b.client.header.Clone()
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	asked := time.Now()
	response, err := server.exchange(request)
	if err != nil {
		return nil, err
	}
	call := Request{Action: "issue a token"}
	if response.Status == http.StatusBadRequest {
		return nil, server.RefusalAs(change.Denied, call, response)
	}
	var answer struct {
		Token   string      `json:"access_token"`
		Seconds json.Number `json:"expires_in"`
	}
	if err := server.Decode(call, response, &answer); err != nil {
		return nil, err
	}
	if answer.Token == "" || strings.ContainsFunc(answer.Token, isControl) {
		return nil, server.Malformed(call)
	}
	fresh := &grant{token: answer.Token}
	if seconds, _ := answer.Seconds.Float64(); seconds > 0 && seconds < 1e9 {
		life := time.Duration(seconds * float64(time.Second))
		fresh.renewAt, fresh.expireAt = asked.Add(life-min(life/4, 5*time.Minute)), asked.Add(life)
	}
	return fresh, nil
}
