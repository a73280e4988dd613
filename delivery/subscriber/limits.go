package subscriber

import (
	"cmp"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/units"
)

// Limits bound what subscribers can ask of one server. Zero values mean the defaults.
type Limits struct {
	MaxSubscribers   int         `yaml:"max_subscribers" doc:"Streams that may be open at once; more are refused (default 1000)."`
	MaxReplays       int         `yaml:"max_replays" doc:"Subscribers that may read a backfill or old commits at once; more wait their turn (default 8)."`
	MaxSubscriptions int         `yaml:"max_subscriptions" doc:"Named subscriptions that one table may have (default 256)."`
	MaxRequestSize   units.Bytes `yaml:"max_request_size" doc:"Size of the largest request (default 256KiB)."`
	MaxFilterSize    units.Bytes `yaml:"max_filter_size" doc:"Size of the longest filter that a subscriber may send (default 16KiB)."`
}

// A request must have room for the longest cursor.
const smallestRequest, largestRequest = 16 << 10, 64 << 20

// Validate refuses limits that no server could work under.
func (l Limits) Validate() error {
	if min(l.MaxSubscribers, l.MaxReplays, l.MaxSubscriptions) < 0 || l.MaxFilterSize < 0 {
		return change.Errorf(change.InvalidArgument, "a limit cannot be negative: leave it out for the default")
	}
	if size := l.WithDefaults().MaxRequestSize; size < smallestRequest || size > largestRequest {
		return change.Errorf(change.InvalidArgument, "max_request_size is %s: choose from %s to %s",
			size, units.Bytes(smallestRequest), units.Bytes(largestRequest))
	}
	return nil
}

// WithDefaults fills in the limits that are zero.
func (l Limits) WithDefaults() Limits {
	return Limits{
		MaxSubscribers: cmp.Or(l.MaxSubscribers, 1000), MaxReplays: cmp.Or(l.MaxReplays, 8), MaxSubscriptions: cmp.Or(l.MaxSubscriptions, 256),
		MaxRequestSize: cmp.Or(l.MaxRequestSize, 256<<10), MaxFilterSize: cmp.Or(l.MaxFilterSize, 16<<10),
	}
}
