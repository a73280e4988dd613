package object

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// CredentialTimeout limits one attempt to obtain credentials.
	CredentialTimeout = 20 * time.Second
	// RenewalWindow is how long before they lapse that temporary credentials are replaced.
	RenewalWindow = 5 * time.Minute
	// tokenPause spaces the attempts to replace a token that still works.
	tokenPause = 30 * time.Second
)

// Token is a bearer token. A zero Expiry means never.
type Token struct {
	Value  string
	Expiry time.Time
}

// TokenSource fetches a token, and is told whether it has ever worked. Its errors are [*Error].
type TokenSource func(ctx context.Context, worked bool) (Token, error)

// Tokens keeps a bearer token, and replaces it before it lapses.
type Tokens struct {
	fetch   TokenSource
	current atomic.Pointer[heldToken]
	// turn is a lock on fetching that a waiter can give up on.
	turn chan struct{}
}

type heldToken struct {
	Token
	renewAt time.Time
}

// NewTokens returns a cache of what fetch returns. Fetch never runs twice at once.
func NewTokens(fetch TokenSource) *Tokens {
	return &Tokens{fetch: fetch, turn: make(chan struct{}, 1)}
}

// FixedToken returns a token that is never replaced.
func FixedToken(value string) *Tokens {
	return NewTokens(func(context.Context, bool) (Token, error) { return Token{Value: value}, nil })
}

// Authorization returns the header's value. While the old token still works, a failure to replace it is none.
func (t *Tokens) Authorization(ctx context.Context) (string, error) {
	if held := t.current.Load(); held.fresh() || held.works() && len(t.turn) > 0 {
		return "Bearer " + held.Value, nil
	}
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	held := t.current.Load()
	if held.fresh() {
		return "Bearer " + held.Value, nil
	}
	ctx, cancel := context.WithTimeout(ctx, CredentialTimeout)
	defer cancel()
	token, err := t.fetch(ctx, held != nil)
	if err != nil {
		if !held.works() {
			return "", err
		}
		token = held.Token
	}
	wait := max(time.Until(token.Expiry)-RenewalWindow, tokenPause)
	t.current.Store(&heldToken{token, time.Now().Add(wait)})
	return "Bearer " + token.Value, nil
}

func (h *heldToken) works() bool {
	return h != nil && (h.Expiry.IsZero() || time.Now().Before(h.Expiry))
}

func (h *heldToken) fresh() bool {
	return h.works() && (h.Expiry.IsZero() || time.Now().Before(h.renewAt))
}
