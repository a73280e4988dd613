// Package start gives a consumer that has nothing but NATS a stream of its own, from any position and through any view.
//
// Any replica answers a request: it pins the position, and adds the stream to one record in the checkpoint store, which
// keeps the limit. Every replica follows that record. The one that holds the table publishes the stream as it would a
// replay, with a journal of its own, and any of them removes a stream that nobody reads or that the record lacks.
package start

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/internal/text/units"
)

// Config bounds the streams that consumers may ask for. Zero values mean the defaults.
type Config struct {
	Enabled      *bool          `yaml:"enabled" doc:"Give a stream of its own to a consumer that asks for one; on with the embedded server, and off with yours, where feedd's tokens do not apply."`
	MaxStreams   int            `yaml:"max_streams" doc:"How many of those streams there may be; more are refused (default 32)."`
	MaxBytes     units.Bytes    `yaml:"max_bytes" doc:"The size of each, at which it waits for its consumer (default 64MiB)."`
	AbandonAfter units.Duration `yaml:"abandon_after" doc:"How long one may go without a consumer that reads it, before it is removed (default 15m)."`
}

// Validate reports the first bad setting.
func (c Config) Validate() error {
	if c.MaxStreams < 0 || c.AbandonAfter < 0 || c.AbandonAfter > 0 && time.Duration(c.AbandonAfter) < time.Second {
		return change.Errorf(change.InvalidArgument, "max_streams cannot be negative, and abandon_after is at least 1s")
	}
	return jetstream.Config{MaxBytes: c.MaxBytes}.Validate()
}

func (c Config) maxStreams() int { return cmp.Or(c.MaxStreams, 32) }

func (c Config) maxBytes() units.Bytes { return cmp.Or(c.MaxBytes, 64<<20) }

func (c Config) abandonAfter() time.Duration { return c.AbandonAfter.Or(15 * time.Minute) }

func (c Config) lookEvery() time.Duration { return min(c.abandonAfter()/4, longestLook) }

// Options configure a [Service].
type Options struct {
	Config Config
	// Prefix is that of the shared streams' subjects.
	Prefix string
	JS     natsjs.JetStream
	Store  checkpoint.Store
	// Admission lays a request over a table's settings.
	Admission *subscriber.Admission
	// Job returns the one that publishes a table's shared stream, or says why there is none.
	Job func(table string) (jetstream.Job, error)
	// Own runs work while this replica holds the table, until it returns.
	Own           func(ctx context.Context, table string, work func(context.Context))
	HeldElsewhere func(table string) bool
	Logger        *slog.Logger
}

// Service answers requests, and keeps the streams that they asked for.
type Service struct {
	options Options
	// edited is signalled when this replica has changed the list of streams.
	edited chan struct{}
}

// New returns a service that does nothing yet.
func New(options Options) *Service { return &Service{options: options, edited: make(chan struct{}, 1)} }

// followEvery is how soon a replica notices what another has changed.
const followEvery = time.Second

// Run keeps the streams until ctx ends.
func (s *Service) Run(ctx context.Context) {
	kept := map[string]*stream{}
	var keeping sync.WaitGroup
	defer keeping.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for {
		// A store that is out of reach shows in the status.
		if listed, _, err := s.load(ctx); err == nil {
			s.follow(ctx, listed, kept, &keeping)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.edited:
		case <-time.After(followEvery):
		}
	}
}

// follow starts and removes streams until they are the listed ones.
func (s *Service) follow(ctx context.Context, listed entries, kept map[string]*stream, keeping *sync.WaitGroup) {
	for _, e := range listed {
		if kept[e.Prefix] == nil {
			kept[e.Prefix] = s.keep(ctx, e, keeping)
		}
	}
	for prefix, one := range kept {
		var err error
		switch e := listed.find(prefix); {
		case e == nil:
			// Another replica may have removed it already, and this one's publisher have made it again since.
			err = s.relist(ctx, one.entry)
		case e.Removing:
			one.stop()
			if err = s.remove(ctx, one.entry); err == nil {
				delete(kept, prefix)
			}
		}
		if err != nil {
			s.options.Logger.Warn("a consumer's stream cannot be removed yet", "table", one.Table, "prefix", prefix, "error", err)
		}
	}
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
