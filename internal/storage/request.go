package storage

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/internal/storage/object"
)

// errNoSuchRange is a store's answer to a range that starts past the end.
var errNoSuchRange = errors.New("the file is shorter than it was")

// request makes attempts until one succeeds, with new credentials if the store refuses vended ones.
func (r *remote) request(ctx context.Context, action object.Action, at address, attempt func(object.Bucket) error) error {
	g, err := r.renewer.grant(ctx)
	if err != nil {
		return renewalError(action, at, err)
	}
	err = r.requestWith(ctx, g, action, at, attempt)
	if change.ReasonOf(err) != change.Denied {
		return err
	}
	switch fresh, renewErr := r.renewer.replace(ctx, g, renewalPause); {
	case renewErr != nil:
		return renewalError(action, at, renewErr)
	case fresh == g:
		return err
	default:
		return r.requestWith(ctx, fresh, action, at, attempt)
	}
}

func renewalError(action object.Action, at address, err error) error {
	return fmt.Errorf("cannot %s %q, since the catalog gives no credentials: %w", action, at.path, err)
}

func (r *remote) requestWith(ctx context.Context, g *grant, action object.Action, at address, attempt func(object.Bucket) error) error {
	c, err := r.client(ctx, g, at)
	if err != nil {
		return explain(action, at, "", err)
	}
	err = object.Retry(ctx, func() error {
		count(ctx, 1, 0)
		return attempt(c.Bucket)
	})
	if err == nil {
		return nil
	}
	failure, _ := errors.AsType[*object.Error](err)
	err = explain(action, at, c.Permission(action), err)
	if g.Advice != "" && failure != nil && !failure.Final && change.ReasonOf(err) == change.Denied {
		err = fmt.Errorf("%w; %s", err, g.Advice)
	}
	return err
}

func (r *remote) client(ctx context.Context, g *grant, at address) (*client, error) {
	key := clientKey{at.cloud, at.bucket, g.prefixFor(at)}
	if known, ok := g.clients.Load(key); ok {
		return known.(*client), nil
	}
	vended, sign := Overlay(g.Config, g.Credentials[key.prefix]), g.Sign
	if at.cloud != amazon || vended[s3Key] != "" {
		sign = nil
	}
	if sign == nil {
		if err := checkEndpoint(at, r.properties, vended, g.Untrusted); err != nil {
			return nil, err
		}
	}
	c, err := r.connect(ctx, at, Overlay(r.properties, vended), sign)
	if err == nil {
		g.clients.Store(key, c)
	}
	return c, err
}

// explain turns a client's failure into the error that [Store] promises.
func explain(action object.Action, at address, permission string, err error) error {
	failure, ok := errors.AsType[*object.Error](err)
	if !ok {
		return err
	}
	reason, advice := failure.Reason, ""
	switch status := failure.Status; {
	case failure.Transient():
		reason = change.Unavailable
	case reason != "":
	case status == http.StatusNotFound && (action == object.Read || action == object.Delete):
		return missingError(at.path)
	case status == http.StatusNotFound:
		reason = failure.NoBucket().Reason
	case status == http.StatusPreconditionFailed && action == object.Write:
		return existsError(at.path)
	case status == http.StatusRequestedRangeNotSatisfiable:
		return change.Errorf(change.Damaged, "%q: %w", at.path, errNoSuchRange)
	case status == http.StatusUnauthorized:
		reason, advice = change.Denied, "; the credentials are missing, wrong or have lapsed"
	case status == http.StatusForbidden:
		reason, advice = change.Denied, "; the credentials need "+permission
	default:
		reason, advice = change.InvalidArgument, "; check the path, and the store's endpoint"
	}
	return retry.After(change.Errorf(reason, "cannot %s %q: %s%s", action, at.path, failure.Error(), advice), failure.RetryAfter)
}
