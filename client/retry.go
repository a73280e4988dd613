package client

import (
	"context"
	"errors"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/retry"
)

const firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second

// retrier decides whether, and when, a failed call is made again.
type retrier struct {
	client *Client
	// reached says that the server has answered once, so that its address is known to be right.
	reached bool
	since   time.Time
	backoff *retry.Backoff
}

func (r *retrier) succeeded() { r.reached, r.since = true, time.Time{} }

// wait returns nil when it is time to try again, or else the error to give up with.
func (r *retrier) wait(ctx context.Context, err error) error {
	options := r.client.options
	r.reached = r.reached || !errors.Is(err, errUnreachable)
	if change.ReasonOf(err) != change.Unavailable || !r.reached && !options.WaitForServer {
		return err
	}
	if r.since.IsZero() {
		r.since, r.backoff = time.Now(), retry.Policy{First: firstPause, Longest: longestPause}.Start()
	}
	if options.GiveUpAfter > 0 && time.Since(r.since) >= options.GiveUpAfter {
		return err
	}
	options.Logger.WarnContext(ctx, "trying again", "error", err)
	if pause, _ := r.backoff.Next(err); retry.Sleep(ctx, pause) != nil {
		return context.Cause(ctx)
	}
	return nil
}

func (r *retrier) do(ctx context.Context, call func() error) error {
	for {
		err := call()
		if err == nil {
			r.succeeded()
			return nil
		}
		if err := r.wait(ctx, err); err != nil {
			return err
		}
	}
}
