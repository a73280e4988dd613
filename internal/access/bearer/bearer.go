// Package bearer keeps the token with which feedd signs in to a catalog or a store, and replaces it before it expires.
package bearer

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

const (
	// Timeout limits one attempt to obtain credentials.
	Timeout = 20 * time.Second
	// RenewalWindow is how long before they expire that temporary credentials are replaced.
	RenewalWindow = 5 * time.Minute
	// renewalPause spaces the attempts to replace a token that still works.
	renewalPause = 30 * time.Second
)

// errTimeout tells the end of a [Timeout] from that of a caller's own context.
var errTimeout = fmt.Errorf("no answer within %s: %w", Timeout, context.DeadlineExceeded)

// Token is a bearer token. A zero Expiry means never.
type Token struct {
	Value  string
	Expiry time.Time
}

// Source fetches a token, and is told whether it has ever worked.
type Source func(ctx context.Context, worked bool) (Token, error)

// SharingFailures returns a source that repeats a failure for a second, so that a thousand tables do not each try a wrong secret.
// It is for one [Cache]. Nil stays nil.
func (s Source) SharingFailures() Source {
	if s == nil {
		return nil
	}
	var failure error
	var failedAt time.Time
	return func(ctx context.Context, worked bool) (Token, error) {
		if time.Since(failedAt) < time.Second {
			return Token{}, failure
		}
		token, err := s(ctx, worked)
		if err != nil && (ctx.Err() == nil || errors.Is(context.Cause(ctx), errTimeout)) { // one caller's cancellation is not the others' failure
			failure, failedAt = err, time.Now()
		}
		return token, err
	}
}

// Cache holds one token. It is safe for concurrent use, and never runs its source twice at once.
type Cache struct {
	source Source
	held   atomic.Pointer[heldToken]

	// fetching is a lock that a waiter can give up on. It guards worked.
	fetching chan struct{}
	worked   bool
}

type heldToken struct {
	Token
	renewAt time.Time
}

func (h *heldToken) works() bool {
	return h != nil && (h.Expiry.IsZero() || time.Now().Before(h.Expiry))
}

func (h *heldToken) fresh() bool {
	return h.works() && (h.Expiry.IsZero() || time.Now().Before(h.renewAt))
}

// NewCache returns a cache that starts with a token, unless that is "". Without a source, the token is never replaced.
func NewCache(first string, source Source) *Cache {
	c := &Cache{source: source, fetching: make(chan struct{}, 1)}
	if first != "" || source == nil {
		c.held.Store(&heldToken{Token: Token{Value: first}})
	}
	return c
}

// Get returns the token to send. It renews one in the [RenewalWindow], or in the last quarter of a shorter life.
// While the old one still works, nobody else waits for that, and a failure is not reported.
func (c *Cache) Get(ctx context.Context) (string, error) {
	if held := c.held.Load(); held.fresh() || held.works() && len(c.fetching) > 0 {
		return held.Value, nil
	}
	select {
	case c.fetching <- struct{}{}:
		defer func() { <-c.fetching }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	held := c.held.Load()
	if held.fresh() {
		return held.Value, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, errTimeout)
	defer cancel()
	token, err := c.source(ctx, c.worked)
	switch {
	case err == nil:
		c.worked = true
		c.held.Store(&heldToken{token, token.Expiry.Add(-min(time.Until(token.Expiry)/4, RenewalWindow))})
		return token.Value, nil
	case held.works():
		c.held.CompareAndSwap(held, &heldToken{held.Token, time.Now().Add(renewalPause)})
		return held.Value, nil
	default:
		return "", err
	}
}

// Held returns the last token without fetching one, or "". The cache may be nil.
func (c *Cache) Held() string {
	if c != nil {
		if held := c.held.Load(); held != nil {
			return held.Value
		}
	}
	return ""
}

// Discard forgets a token that was refused, and reports whether another may be had. The cache may be nil.
func (c *Cache) Discard(token string) bool {
	if c == nil || c.source == nil {
		return false
	}
	if held := c.held.Load(); held != nil && held.Value == token {
		c.held.CompareAndSwap(held, nil)
	}
	return true
}
