package subject

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
)

// FindStream returns the name of the stream that carries a table now. It changes with each incarnation.
func FindStream(ctx context.Context, js jetstream.JetStream, prefix, table string) (string, error) {
	name, err := js.StreamNameBySubject(ctx, Of(prefix, table, change.OpCommit))
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return "", change.Errorf(change.NotFound, "no NATS stream carries %s: check the name of table %q and the prefix, and that feedd publishes it", All(prefix, table), table)
	case err != nil:
		return "", change.Errorf(change.Unavailable, "cannot look up the NATS stream of table %q: %w", table, err)
	}
	return name, nil
}
