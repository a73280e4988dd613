package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/internal/wire/subject"
	"github.com/feedd/feedd/server/served"
)

// settleTime bounds the wait for the first look at the tables. A catalog that is slower is not a reason to stay down.
const settleTime = 5 * time.Second

// checkTables fails if every table has an error that no retry cures.
func (s *Server) checkTables(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	working, problems := s.tables.Settle(bounded, s.probe)
	lasting := slices.DeleteFunc(slices.Clone(problems), func(p served.Problem) bool {
		return change.ReasonOf(p.Err) == change.Unavailable || errors.Is(p.Err, context.DeadlineExceeded)
	})
	if ctx.Err() == nil && working == 0 && len(lasting) > 0 && len(lasting) == len(problems) {
		return lasting[0].Err
	}
	for _, problem := range lasting {
		s.logger.Error("cannot be served", "table", problem.Name, "error", problem.Err)
	}
	s.tables.AwaitStarts(bounded)
	return ctx.Err()
}

// probe says what would stop a table at once: a table, a column or a start that does not exist.
func (s *Server) probe(ctx context.Context, t *served.Table) error {
	if _, err := t.Feed.Describe(ctx); err != nil || !s.publishes(t) {
		return err
	}
	options, err := t.Source().Settings.Options()
	if err != nil || options.From.IsZero() {
		return err
	}
	// A checkpoint wins over the start, and so does a stream that has outlived its checkpoint.
	job := s.publishJob(t)
	if _, found, err := s.store.Get(ctx, job.Key()); found || err != nil || s.hasStream(ctx, job) {
		return nil
	}
	reader, err := t.Feed.Open(ctx, options)
	if err == nil {
		reader.Close()
	}
	return err
}

func (s *Server) hasStream(ctx context.Context, job jetstream.Job) bool {
	_, err := subject.FindStream(ctx, s.control, cmp.Or(job.Config.Prefix, subject.DefaultPrefix), job.Feed.Name())
	return change.ReasonOf(err) != change.NotFound
}
