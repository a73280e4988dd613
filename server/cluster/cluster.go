// Package cluster shares tables among replicas of feedd.
//
// Each replica renews one lease in a NATS bucket, listing the tables it offers
// to serve and those it holds, so the traffic follows the number of replicas
// and not of tables. A table belongs with the offering replica that ranks
// highest for it. That replica writes its claim first and reads the other
// leases afterwards, and starts only if none of them holds the table: of two
// that claim at once, at least one sees the other.
//
// A replica that cannot renew stops its work before the lease ends. One that
// was paused may overlap its successor for a moment on waking, so work must
// also fence its writes, as checkpoints and streams do.
package cluster

import (
	"context"
	"log/slog"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint/bucket"
	"github.com/feedd/feedd/internal/text/units"
)

const (
	defaultBucket = "feedd-leases"
	defaultLease  = 8 * time.Second
	minLease      = 200 * time.Millisecond
	// A takeover takes at most a lease and one of these parts of it.
	renewalsPerLease = 5
)

// Config describes a replica. The zero value is the default.
type Config struct {
	Name     string         `yaml:"name" doc:"What other replicas and the status call this one; the host name by default."`
	Bucket   string         `yaml:"bucket" doc:"The NATS key-value bucket that holds the leases; feedd-leases by default."`
	Replicas int            `yaml:"replicas" doc:"Copies of the bucket when feedd creates it; by default 3 in a NATS cluster and otherwise 1."`
	Lease    units.Duration `yaml:"lease" doc:"How long a silent replica keeps its tables, fixed when feedd creates the bucket; 8s by default."`
	Logger   *slog.Logger   `yaml:"-"`
}

// Validate reports the first bad setting.
func (c Config) Validate() error {
	switch {
	case c.Replicas < 0 || c.Replicas > 5:
		return change.Errorf(change.InvalidArgument, "a NATS bucket has 1 to 5 replicas, not %d", c.Replicas)
	case c.Lease != 0 && time.Duration(c.Lease) < minLease:
		return change.Errorf(change.InvalidArgument, "a lease of %s is too short to renew: use %s or more", time.Duration(c.Lease), minLease)
	}
	return bucket.CheckName(c.Bucket)
}

// Member is this process's part in sharing tables.
type Member interface {
	// Own offers to serve a table, and runs work whenever this replica holds it. Work's context
	// ends when the table is lost, and the table is handed on once work has returned. Own
	// returns when ctx ends, when the member closes, or when work returns of its own accord.
	// Several calls for one table hold it together.
	Own(ctx context.Context, table string, work func(context.Context))
	// Owner names the replica that holds a table, or is "" if none is known to.
	Owner(table string) string
	// HeldElsewhere reports whether that is another replica.
	HeldElsewhere(table string) bool
	// Vacant reports whether a table that this replica offers to serve has had no known holder for longer than a lease.
	Vacant(table string) bool
	// Err is why the last renewal of the lease failed, or nil.
	Err() error
	// Close stops all work and gives up the lease, so that others take over at once.
	Close() error
}

// Alone returns the member for a process without peers. It holds every table, under the name "local".
func Alone() Member { return alone{} }

type alone struct{}

func (alone) Own(ctx context.Context, _ string, work func(context.Context)) { work(ctx) }
func (alone) Owner(string) string                                           { return "local" }
func (alone) HeldElsewhere(string) bool                                     { return false }
func (alone) Vacant(string) bool                                            { return false }
func (alone) Err() error                                                    { return nil }
func (alone) Close() error                                                  { return nil }
