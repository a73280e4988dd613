package object

import (
	"context"
	"errors"

	"github.com/feedd/feedd/internal/retry"
)

// Retry repeats an attempt that fails with a transient [*Error]. Once ctx ends it returns ctx's error.
func Retry(ctx context.Context, attempt func() error) error {
	return retry.Request.While(ctx, transient, func() error {
		err := attempt()
		if failure, ok := errors.AsType[*Error](err); ok && failure.RetryAfter > 0 {
			return retry.After(err, failure.RetryAfter)
		}
		return err
	})
}

func transient(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Transient() && !failure.Final
}
