package jetstream

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/wire/subject"
)

// run is what one reader publishes: the rest of an intent, or new steps.
type run struct {
	recipe recipe
	// from is where the reader of an intent starts. It is zero for new steps.
	from  change.Cursor
	place frame.Place
	// New steps follow a precedent, and are of the table whose field IDs the recipe has, if it has any.
	before precedent
	table  [16]byte
}

// stored is a message of the stream that feedd published.
type stored struct {
	*natsjs.RawStreamMsg
	subject.Label
}

func (m *stored) base() uint64 { return m.Step - 1 }

func (m *stored) start() change.Cursor {
	start := m.Cursor
	start.Delivered, start.Done = 0, false
	return start
}

// recover finds the stream's end among the intents, and returns what they still owe it.
func (s *session) recover(ctx context.Context) ([]run, error) {
	l := s.ledger
	if l.Foreign != 0 {
		return nil, s.foreign(l.Foreign)
	}
	tail, err := s.read(ctx, s.last)
	if err != nil {
		return nil, err
	}
	if err := s.audit(ctx, tail); err != nil {
		return nil, err
	}
	// A message from before the intents is a stream that lost its tail, not a checkpoint that is behind.
	if tail != nil && s.last > l.oldestBase() && !s.accountsFor(tail) {
		return s.rebuild(ctx, tail)
	}
	if tail != nil && tail.Cursor.Done && s.last > l.Sequence {
		l.finish(tail.base(), s.last, tail.Cursor, time.Now())
	}
	var backlog []run
	for _, i := range l.Intents {
		if i.reaches(s.last) {
			backlog = append(backlog, run{recipe: l.Recipes[i.Recipe], from: i.Step, place: frame.Place{Base: i.Base, After: i.Base}})
		}
	}
	switch {
	case len(backlog) == 0 && s.last > l.Sequence:
		return nil, s.nothingToGoOn()
	case len(backlog) == 0 && s.last == l.Sequence:
		return nil, nil
	case len(backlog) == 0 || s.last < backlog[0].place.Base:
		return nil, s.damaged("ends at message %d of %d, and the checkpoint cannot repeat that many", s.last, l.Sequence)
	case s.last < l.Sequence:
		s.Logger.Warn("NATS lost messages that it had acknowledged; they are published again as they were", "table", s.Feed.Name(), "from", s.last+1, "to", l.Sequence)
	}
	return backlog, s.resume(ctx, &backlog[0], tail)
}

func (s *session) nothingToGoOn() error {
	return s.damaged("is ahead of the checkpoint, and its messages are gone; import a newer checkpoint, or else")
}

// accountsFor reports whether the checkpoint promised the message's sequence to the message's step.
func (s *session) accountsFor(m *stored) bool {
	i := s.ledger.at(m.base())
	return i != nil && i.Step == m.start() && i.reaches(m.Sequence-1)
}

// rebuild replaces a checkpoint that is behind or lost with what the last message says. The recipe is
// a guess, so an unfinished step is promised again only once it has given the same last message.
func (s *session) rebuild(ctx context.Context, tail *stored) ([]run, error) {
	l := s.ledger
	guess, routing, err := s.guessRecipe(ctx, tail)
	if err != nil {
		return nil, err
	}
	s.Logger.Warn("the checkpoint does not know the stream's last message, and is rebuilt from it", "table", s.Feed.Name(), "stream", l.Stream, "sequence", s.last)
	if l.Move != "" && l.Move != feed.Current().String() {
		s.Logger.Warn("that checkpoint's move may have been carried out, and is dropped; ask for it again if it was not", "table", s.Feed.Name(), "to", l.Move)
		l.Move = ""
	}
	l.Intents, l.Recipes, l.Sequence = nil, nil, tail.base()
	if tail.Cursor.Done {
		l.promise(tail.start(), guess, routing)
		l.finish(tail.base(), s.last, tail.Cursor, time.Now())
		return nil, l.save(ctx)
	}
	owed := run{recipe: guess, from: tail.start(), place: frame.Place{Base: tail.base(), After: tail.base()}}
	err = s.resume(ctx, &owed, tail)
	return []run{owed}, err
}

// guessRecipe returns today's recipe with the routing of the tail's step, as far as the stream still tells it.
func (s *session) guessRecipe(ctx context.Context, tail *stored) (guess recipe, header string, err error) {
	if guess, _, err = s.currentRecipe(ctx); err != nil || len(guess.RouteFields) == 0 && guess.Shards == 0 {
		return guess, "", err
	}
	// A step starts with an event that has the header, or else is routed like the one before it.
	for _, sequence := range []uint64{tail.Sequence, tail.Step, tail.base()} {
		m, err := s.read(ctx, sequence)
		if err != nil {
			return guess, "", err
		}
		if m == nil || m.Routing == "" {
			continue
		}
		routing, err := subject.ParseRouting(m.Routing)
		if !slices.Equal(routing.Columns, guess.RouteFields) {
			guess.RouteFields, guess.RouteColumns = routing.Columns, nil
		}
		guess.Shards, guess.ShardKey = routing.Shards, routing.Key
		return guess, m.Routing, err
	}
	return guess, "", nil
}

// resume moves a run's start up to the last whole change before the stream's last message, so that this is framed
// again and can be compared. Where retention has left no such change, the step is framed from its start.
func (s *session) resume(ctx context.Context, owed *run, tail *stored) error {
	owed.place.Present = s.last
	if tail == nil || s.last == owed.place.Base {
		return nil
	}
	owed.place.Check = func(again *frame.Chunk) error { return s.compare(tail, again) }
	for sequence := s.last - 1; sequence > owed.place.Base; {
		m, err := s.read(ctx, sequence)
		if err != nil || m == nil {
			return err
		}
		if m.Completes() {
			owed.from, owed.place.After = m.Cursor, sequence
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

// read returns the message at a sequence, or nil if retention has removed it. A foreign one is noted in the checkpoint.
func (s *session) read(ctx context.Context, sequence uint64) (*stored, error) {
	if sequence == 0 {
		return nil, nil
	}
	raw, err := s.stream.GetMsg(ctx, sequence)
	if errors.Is(err, natsjs.ErrMsgNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, explain("read the stream "+s.ledger.Stream, err)
	}
	label, err := subject.ReadLabel(raw.Header, sequence)
	if change.ReasonOf(err) != change.Damaged {
		return &stored{raw, label}, err
	}
	s.ledger.Foreign = sequence
	if err := s.ledger.save(ctx); err != nil {
		return nil, err
	}
	return nil, s.foreign(sequence)
}

func (s *session) foreign(sequence uint64) error {
	return s.damaged("has a message at sequence %d that feedd did not publish; keep other publishers off its subjects, and then", sequence)
}
