package retry

import (
	"context"
	"net/http"
	"time"
)

// Request is the policy for one request to a catalog or a store, in a command and in the server alike.
var Request = Policy{First: 100 * time.Millisecond, Longest: 5 * time.Second, Attempts: 6, Within: time.Minute}

// Status reports whether the same request may get a better answer than this HTTP status.
func Status(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

// While repeats an attempt for as long as it ends in a curable fault and the policy allows.
// A failure after ctx has ended is ctx's error.
func (p Policy) While(ctx context.Context, curable func(fault error) bool, attempt func() error) error {
	for b := p.Start(); ; {
		err := attempt()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil || !curable(err) {
			return err
		}
		pause, again := b.Next(err)
		if !again {
			return err
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
