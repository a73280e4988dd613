package jetstream

import (
	"bytes"
	"context"
	"errors"
	"slices"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/wire/subject"
)

// stored is a message of the stream that feedd published.
type stored struct {
	*natsjs.RawStreamMsg
	subject.Label
}

func (m *stored) base() uint64 { return m.Step - 1 }

// recover finds the stream's end among the journal's steps, and has those repeated that the stream lacks some of.
func (s *session) recover(ctx context.Context) error {
	if s.Foreign != 0 {
		return s.foreign(s.Foreign)
	}
	tail, err := s.read(ctx, s.last)
	if err == nil {
		err = s.audit(ctx, tail)
	}
	if err != nil {
		return err
	}
	oldest := s.Sequence
	if len(s.Steps) > 0 {
		oldest = s.Steps[0].Number
	}
	// A message from before the journal's steps is a stream that lost its tail, not a journal that is behind.
	if tail != nil && s.last > oldest && !s.accountsFor(tail) {
		return s.rebuild(ctx, tail)
	}
	if tail != nil && tail.Cursor.Done && s.last > s.Sequence {
		s.finish(tail.base(), tail.Cursor)
	}
	first := len(s.Steps)
	for first > 0 && s.reaches(s.Steps[first-1].Number, s.last) {
		first--
	}
	switch owed := s.Steps[first:]; {
	case len(owed) == 0 && s.last > s.Sequence:
		return s.nothingToGoOn()
	case len(owed) == 0 && s.last == s.Sequence:
		return nil
	case s.last < oldest:
		return s.damaged("ends at message %d of %d, and the checkpoint cannot repeat that many", s.last, s.Sequence)
	case s.last < s.Sequence:
		s.Logger.Warn("NATS lost messages that it had acknowledged; they are published again as they were", "from", s.last+1, "to", s.Sequence)
	}
	return s.resume(ctx, slices.Clone(s.Steps[first:]), tail)
}

func (s *session) nothingToGoOn() error {
	return s.damaged("is ahead of the checkpoint, and its messages are gone; import a newer checkpoint, or else")
}

// accountsFor reports whether the journal promised the message's sequence to the message's step.
func (s *session) accountsFor(m *stored) bool {
	step, _ := s.promised(m.base())
	return step != nil && step.Start == m.Cursor.Start() && s.reaches(m.base(), m.Sequence-1)
}

// rebuild replaces a journal that is behind or lost with what the last message says. The recipe is
// a guess, so an unfinished step is promised again only once it has given the same last message.
func (s *session) rebuild(ctx context.Context, tail *stored) error {
	guess, routing, err := s.guessRecipe(ctx, tail)
	if err != nil {
		return err
	}
	s.Logger.Warn("the checkpoint does not know the stream's last message, and is rebuilt from it", "stream", s.Stream, "sequence", s.last)
	if s.Move != "" && s.Move != feed.Current().String() {
		s.Logger.Warn("that checkpoint's move may have been carried out, and is dropped; ask for it again if it was not", "to", s.Move)
		s.Move = ""
	}
	s.Steps, s.Sequence = nil, tail.base()
	last := journal.Step{Start: tail.Cursor.Start(), Number: tail.base(), Recipe: guess, CommitInfo: feed.CommitInfo{Continues: tail.Continues}}
	if !tail.Cursor.Done {
		version, err := s.Feed.Table(ctx)
		if err != nil {
			return err
		}
		last.Continues = last.Continues || version.Intermediate(s.Options.Branch)[tail.Cursor.To.ID]
		return s.resume(ctx, []journal.Step{last}, tail)
	}
	s.promise(last, routing)
	s.finish(tail.base(), tail.Cursor)
	return s.save(ctx)
}

// guessRecipe returns today's recipe with the routing of the tail's step, as far as the stream still tells it.
func (s *session) guessRecipe(ctx context.Context, tail *stored) (_ *journal.Recipe, header string, _ error) {
	guess, err := s.currentLayout(ctx)
	if err != nil {
		return nil, "", err
	}
	// A step starts with an event that has the header, or else is routed like the one before it.
	for _, sequence := range []uint64{tail.Sequence, tail.Step, tail.base()} {
		m, err := s.read(ctx, sequence)
		if err != nil {
			return nil, "", err
		}
		if m == nil || m.Routing == "" || !s.job.Config.routes() {
			continue
		}
		routing, err := subject.ParseRouting(m.Routing)
		if err != nil {
			return nil, "", err
		}
		if !slices.Equal(routing.Columns, guess.RouteFields) {
			guess.RouteFields, guess.RouteColumns = routing.Columns, nil
		}
		guess.Shards, guess.ShardKey, header = routing.Shards, routing.Key, m.Routing
		break
	}
	recipe, err := s.recipeOf(guess)
	return recipe, header, err
}

// resume has steps repeated from the last whole change before the stream's last message, so that this is framed
// again and can be compared. Where the window has left no such change, the first step is framed from its start.
func (s *session) resume(ctx context.Context, owed []journal.Step, tail *stored) error {
	for _, one := range owed {
		s.backlog = append(s.backlog, &step{start: one.Start, recipe: one.Recipe, place: frame.Place{Base: one.Number, After: one.Number}})
	}
	place := &s.backlog[0].place
	place.Present = s.last
	s.Repeat(owed, owed[0].Start)
	if tail == nil || s.last == place.Base {
		return nil
	}
	place.Check = func(again *frame.Chunk) error { return s.compare(tail, again) }
	for sequence := s.last - 1; sequence > place.Base; {
		m, err := s.read(ctx, sequence)
		if err != nil || m == nil {
			return err
		}
		if m.Completes() {
			place.After = sequence
			s.Repeat(owed, m.Cursor)
			return nil
		}
		sequence -= min(sequence, uint64(max(1, m.Fragment.Number)))
	}
	return nil
}

func (s *session) compare(tail *stored, again *frame.Chunk) error {
	for _, m := range again.Messages(0, 1) {
		same := m.Subject == tail.Subject && bytes.Equal(m.Data, tail.Data)
		for name, values := range m.Header {
			same = same && slices.Equal(values, tail.Header[name])
		}
		if !same {
			return s.damaged("has an unfinished step whose message %d differs from what feedd would publish now; restore the settings that it began with, or else", tail.Sequence)
		}
	}
	return nil
}

// read returns the message at a sequence, or nil if it has left the stream. A foreign one is noted in the journal.
func (s *session) read(ctx context.Context, sequence uint64) (*stored, error) {
	if sequence == 0 {
		return nil, nil
	}
	raw, err := s.stream.GetMsg(ctx, sequence)
	if errors.Is(err, natsjs.ErrMsgNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, explain("read the stream "+s.Stream, err)
	}
	label, err := subject.ReadLabel(raw.Header, sequence)
	if change.ReasonOf(err) != change.Damaged {
		return &stored{raw, label}, err
	}
	s.Foreign = sequence
	if err := s.save(ctx); err != nil {
		return nil, err
	}
	return nil, s.foreign(sequence)
}

func (s *session) foreign(sequence uint64) error {
	return s.damaged("has a message at sequence %d that feedd did not publish; keep other publishers off its subjects, and then", sequence)
}
