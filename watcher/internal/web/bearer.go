package web

import (
	"context"
	"sync/atomic"
	"time"
)

// bearer holds a token, and gets new ones if it has a source.
type bearer struct {
	fetch func(context.Context) (*grant, error) // nil: the token is fixed. It never runs twice at once
	held  atomic.Pointer[grant]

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

func newBearer(fetch func(context.Context) (*grant, error)) *bearer {
	return &bearer{fetch: fetch, turn: make(chan struct{}, 1)}
}

// newGrant has a token renewed in its last five minutes, or the last quarter of a shorter life.
func newGrant(token string, expiry time.Time) *grant {
	if expiry.IsZero() {
		return &grant{token: token}
	}
	return &grant{token: token, renewAt: expiry.Add(-min(time.Until(expiry)/4, 5*time.Minute)), expireAt: expiry}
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
	if b == nil || b.fetch == nil {
		return false
	}
	if held := b.held.Load(); held != nil && held.token == token {
		b.held.CompareAndSwap(held, nil)
	}
	return true
}
