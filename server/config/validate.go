package config

import (
	"cmp"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/sinks"
)

// minMemory is the least that holds one batch of wide rows on each side of a diff.
const minMemory = 1 << 20

// Validate reports the first setting that cannot work with the others. Each section checks itself as it is read.
func (c Config) Validate() error {
	if c.Memory != 0 && c.Memory < minMemory {
		return change.Errorf(change.InvalidArgument, "a memory budget of %s is too small: give it a unit, as in 256MiB", c.Memory)
	}
	for i, entry := range c.Tables {
		if entry.Name != "" && slices.ContainsFunc(c.Tables[:i], func(other Table) bool { return other.Name == entry.Name }) {
			return change.Errorf(change.InvalidArgument, "two tables are named %q: give each a name of its own", entry.Name)
		}
	}
	if _, err := c.Relocations(); err != nil {
		return err
	}
	for i, sink := range c.Sinks {
		if slices.ContainsFunc(c.Sinks[:i], func(other sinks.Config) bool { return other.Name == sink.Name && other.Table == sink.Table }) {
			return change.Errorf(change.InvalidArgument, "two sinks of table %q are named %q: give each a name of its own", sink.Table, sink.Name)
		}
	}
	if c.NATS.Outside.URL == "" {
		return c.Settings.Validate() // credentials without a URL matter only to what connects
	}
	return cmp.Or(c.NATS.Outside.Validate(), c.Settings.Validate())
}

// CheckNATS reports settings with which a server cannot tell which NATS to use.
// It is apart from Validate, since another command may have only some of a server's flags, and a URL of its own.
func (c Config) CheckNATS() error {
	switch {
	case c.NATS.Outside.URL != "" && c.NATS.Addr != "":
		return change.Errorf(change.InvalidArgument, "NATS has both an address to listen on and a URL to connect to: keep --nats-addr or --nats-url")
	case c.Checkpoints.Shared() && (c.NATS.Off || c.NATS.Outside.URL == ""):
		return ErrNoSharedNATS
	default:
		return c.NATS.Outside.Validate()
	}
}

// ErrNoSharedNATS is for checkpoints that are to be in NATS, without a server for them.
var ErrNoSharedNATS = change.Errorf(change.InvalidArgument, "checkpoints in NATS need a server that all replicas reach: give it with --nats-url")
