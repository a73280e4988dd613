package subject

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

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

// CheckLeader refuses the description of a stream that has no leader. Any replica gives one then, however far behind it is.
func CheckLeader(info *jetstream.StreamInfo) error {
	if info.Cluster != nil && info.Cluster.Leader == "" {
		return change.Errorf(change.Unavailable, "the stream %s has no leader", info.Config.Name)
	}
	return nil
}

// A worker sees holes in the sequence where other routes' messages are, and cannot tell those from messages that were purged.
// So it puts ReaderMark in its consumer's metadata. Before a purge, the publisher deletes each such consumer that has lost
// a message or would, and says so in the stream's metadata. One that is still there has then lost nothing.
const (
	ReaderMark = "feedd.reader"
	purgeMark  = "feedd.purged"
)

// MarkPurge says in a stream's metadata that the messages before keep may go, for the consumers that there were at a time.
func MarkPurge(metadata map[string]string, keep uint64, seen time.Time) {
	metadata[purgeMark] = strconv.FormatUint(keep, 10) + " " + strconv.FormatInt(seen.UnixMicro(), 10)
}

// Spared reports whether a stream's purges have taken nothing from a marked consumer that still exists.
func Spared(stream *jetstream.StreamInfo, consumer *jetstream.ConsumerInfo) bool {
	var keep uint64
	var seen int64
	_, err := fmt.Sscan(stream.Config.Metadata[purgeMark], &keep, &seen)
	return err == nil && stream.State.FirstSeq <= keep && consumer.Created.UnixMicro() < seen
}
