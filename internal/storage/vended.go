package storage

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/feedd/feedd/internal/storage/s3"
)

const (
	// renewalMargin is how long before they lapse that credentials are renewed, if they live for twice that.
	renewalMargin = 5 * time.Minute
	// renewalPause is the least time between renewals that failures cause.
	renewalPause = 10 * time.Second
)

// Vended is one answer of a catalog about how to reach a table's files.
// A renewal replaces all of it, so nothing old is ever mixed with anything new.
type Vended struct {
	// Config holds properties for every path.
	Config map[string]string
	// Credentials holds properties by path prefix, of which "" fits all. The longest that fits a path overrides Config.
	Credentials map[string]map[string]string
	// Untrusted are values that the table's writers have set, and that the catalog may have copied.
	Untrusted []string
	// Sign, if it is set, signs the S3 requests for which no key was vended.
	Sign s3.Signer
	// Advice is added to the error when the store refuses a request.
	Advice string
}

// grant is one issue of vended credentials, with the clients made from it.
type grant struct {
	Vended
	// expiry and renewAt are zero for credentials that do not lapse.
	expiry, renewAt time.Time
	// clients maps a clientKey to its *client.
	clients sync.Map
}

type clientKey struct {
	cloud          cloud
	bucket, prefix string
}

func newGrant(vended Vended) *grant {
	g := &grant{Vended: vended, expiry: statedExpiry(vended)}
	if !g.expiry.IsZero() {
		g.renewAt = g.expiry.Add(-min(renewalMargin, time.Until(g.expiry)/2))
	}
	return g
}

// statedExpiry returns the earliest of s3.session-token-expires-at-ms, gcs.oauth2.token-expires-at and their kin.
func statedExpiry(vended Vended) (earliest time.Time) {
	for _, properties := range append(slices.Collect(maps.Values(vended.Credentials)), vended.Config) {
		for name, value := range properties {
			millis, err := strconv.ParseInt(value, 10, 64)
			at := time.UnixMilli(millis)
			if err == nil && millis > 0 && strings.Contains(name, "token-expires-at") && (earliest.IsZero() || at.Before(earliest)) {
				earliest = at
			}
		}
	}
	return earliest
}

func passed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

func (g *grant) prefixFor(at address) (longest string) {
	for prefix := range g.Credentials {
		if len(prefix) > len(longest) && at.hasPrefix(prefix) {
			longest = prefix
		}
	}
	return longest
}

// renewer keeps a store's credentials fresh. Requests do the renewing, so an idle table costs nothing.
type renewer struct {
	renew   func(context.Context) (Vended, error)
	current atomic.Pointer[grant]
	// renewing is a lock that a waiter can give up on. It guards triedAt.
	renewing chan struct{}
	triedAt  time.Time
}

func newRenewer(options Options) *renewer {
	r := &renewer{renew: options.Renew, renewing: make(chan struct{}, 1)}
	r.current.Store(newGrant(options.Vended))
	return r
}

// grant returns credentials to use now. While the old ones still work, a failure to renew them is none.
func (r *renewer) grant(ctx context.Context) (*grant, error) {
	old := r.current.Load()
	switch {
	case r.renew == nil || !passed(old.renewAt) && !passed(old.expiry):
		return old, nil
	case passed(old.expiry):
		return r.replace(ctx, old, 0)
	case len(r.renewing) > 0:
		return old, nil
	}
	if fresh, err := r.replace(ctx, old, renewalPause); err == nil {
		return fresh, nil
	}
	return old, nil
}

// replace renews old, unless another request has, or the last try was less than pause ago.
func (r *renewer) replace(ctx context.Context, old *grant, pause time.Duration) (*grant, error) {
	select {
	case r.renewing <- struct{}{}:
		defer func() { <-r.renewing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if current := r.current.Load(); current != old || r.renew == nil || time.Since(r.triedAt) < pause {
		return current, nil
	}
	r.triedAt = time.Now()
	vended, err := r.renew(ctx)
	if err != nil {
		return nil, err
	}
	fresh := newGrant(vended)
	if passed(fresh.expiry) {
		// The clocks disagree, which must not cost a renewal for each request.
		fresh.expiry = time.Now().Add(renewalPause)
		fresh.renewAt = fresh.expiry
	}
	r.current.Store(fresh)
	return fresh, nil
}
