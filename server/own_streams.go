package server

import (
	"cmp"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/emitter/jetstream/start"
	"github.com/feedd/feedd/internal/wire/subject"
	"github.com/feedd/feedd/server/served"
)

// prefix starts the subjects that belong to no one table's stream.
func (s *Server) prefix() string { return cmp.Or(s.started.Stream.Prefix, subject.DefaultPrefix) }

// startsStreams is false by default on an outside server, where any client could otherwise read any table.
func (s *Server) startsStreams() bool {
	return *cmp.Or(s.started.NATS.Start.Enabled, new(s.embedded != nil))
}

// runOwnStreams runs even where consumers may not ask for streams, so that earlier ones are removed.
func (s *Server) runOwnStreams() error {
	if s.control == nil {
		return nil
	}
	service := start.New(start.Options{
		Config: s.started.NATS.Start, Prefix: s.prefix(), JS: s.control, Store: s.store, Admission: subscriber.NewAdmission(s.started.Limits, s.logger),
		Job: s.ownStreamJob, Own: s.member.Own, HeldElsewhere: s.member.HeldElsewhere, Logger: s.logger,
	})
	if s.runUntilClosed(service.Run); !s.startsStreams() {
		return nil
	}
	stop, err := service.Listen()
	s.onClose(stop)
	return err
}

func (s *Server) ownStreamJob(table string) (job jetstream.Job, _ error) {
	switch t, found := s.tables.Table(table); {
	case !s.startsStreams():
		return job, change.Errorf(change.Unsupported, "this server gives consumers no streams of their own: set nats.start.enabled")
	case !found && !s.ready.Load():
		return job, change.Errorf(change.Unavailable, "the server is starting or stopping: try again")
	case !found:
		return job, cmp.Or(s.tables.Unlisted(table), served.NotServed(table))
	case !s.publishes(t):
		return job, change.Errorf(change.Unsupported, "the settings keep table %q off NATS: set its publish, or read it over gRPC", table)
	default:
		return s.publishJob(t), nil
	}
}
