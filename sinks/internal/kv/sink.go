package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/sinks/internal/keyed"
)

type sink struct {
	writer
	dir     string
	session *keyed.Session
	// keys are the table's, once an insert has called for them. keysAtEnd says that they are those of the step's end already.
	keys      *keySet
	keysAtEnd bool
	text      []byte

	// inStep says that a step has begun, whole that it has all rows, and promised that the store's state names it.
	inStep, whole, promised bool
	// sorted gathers the rows of a whole step, unless the store is empty.
	sorted *sorter
}

// position is zero unless the store's rows are those of some step, or of part of one.
func (s *sink) position() change.Cursor {
	if s.state.Filling && s.state.Cursor.Kind == change.StepReset {
		s.session.Move = feed.Current().String()
	}
	if s.state.Filling || !s.owns(s.state) {
		return change.Cursor{}
	}
	return s.state.Cursor
}

func (s *sink) Due() time.Time { return s.session.Due() }

// Flush notices between steps what has become of the store.
func (s *sink) Flush(ctx context.Context) error {
	defer s.session.Verified()
	if s.inStep || s.state.Cursor.IsZero() {
		return s.commitIfDue(ctx)
	}
	now, err := s.store.Load(ctx, false)
	if err == nil && (now.Revision != s.state.Revision || now.Cursor.IsZero()) {
		return Fenced(s.store)
	}
	return err
}

func (s *sink) Write(ctx context.Context, e change.Event) (err error) {
	// A reset can cut a step short.
	if !s.inStep || s.step.Start != e.Step.Start {
		err = s.begin(ctx, e.Step)
	}
	switch {
	case err != nil:
	case e.Op == change.OpCommit:
		err = s.end(ctx, e.Cursor())
	case e.IsRows() && s.sorted != nil:
		err = s.sortRows(s.sorted, inTable, e, s.Value)
	case e.IsRows():
		err = s.addRows(ctx, e)
	}
	if change.ReasonOf(err) != change.Unsupported {
		return err
	}
	// A step that has begun would come again as it is, whatever is corrected since.
	stays := !s.whole && (!s.state.Cursor.Done || !s.session.Options.Net)
	if _, repeated := errors.AsType[repeatedKey](err); repeated && stays {
		err = cmp.Or(s.session.StartOver(ctx), err)
	} else if stays {
		err = fmt.Errorf("%w; if you change the source or the sink's view, then run %s", err, s.session.Command("reset"))
	}
	return fmt.Errorf("snapshot %s: %w", e.Step.To(), err)
}

func (s *sink) begin(ctx context.Context, step *change.Step) error {
	s.dropStep()
	// A store that was replaced since the last look must not get this step.
	if now, err := s.store.Load(ctx, false); err != nil {
		return err
	} else if s.owns(s.state) && s.uncommitted.IsZero() && now.Cursor.IsZero() {
		return Fenced(s.store)
	}
	key, err := keyed.Declared(ctx, s.session.Feed, step)
	if err != nil {
		return err
	}
	if s.stepCodec, err = codecOf(ctx, s.store, step, key, s.stepCodec); err != nil {
		return err
	}
	s.whole = step.Kind() == change.StepReset || s.state.Filling || !s.owns(s.state)
	switch fits := s.shape == s.state.Shape && keyed.IsPaired(step); {
	case s.whole:
		err = s.prepareWhole(ctx)
	case !fits && s.state.Cursor.Done:
		return s.session.AskReset("the columns, the key or the format have changed")
	case !fits:
		return cmp.Or(s.session.StartOver(ctx), change.Errorf(change.Unavailable, "the key or the format have changed within a step, so the sink starts over"))
	}
	s.inStep = err == nil
	return err
}

// prepareWhole reads what the store has, and checks the keys that it is to have, before a whole step writes any.
func (s *sink) prepareWhole(ctx context.Context) error {
	if err := s.commit(ctx); err != nil {
		return err
	}
	name, setting := s.store.Names()
	foreign := !s.owns(s.state) && !s.session.MayTakeOver()
	if !foreign {
		if err := s.readKeys(ctx); err != nil {
			return err
		}
	}
	err := s.store.Scan(ctx, func(key, value []byte) error {
		if foreign {
			return s.session.Occupied(name+" has data that this sink did not write", setting)
		}
		if s.sorted == nil {
			s.sorted = newSorter(s.dir)
		}
		return s.sorted.add(inStore, key, value)
	})
	if err != nil || !foreign {
		return err
	}
	return s.readKeys(ctx)
}

func (s *sink) readKeys(ctx context.Context) (err error) {
	s.keys.close()
	s.keys, err = readKeys(ctx, s.session.Feed, s.session.Options, s.stepCodec, s.dir)
	s.keysAtEnd = true
	return err
}

func (s *sink) addRows(ctx context.Context, e change.Event) error {
	for row, op := range e.Batch.Ops {
		err := s.trackKey(ctx, e, row, op)
		if err == nil {
			err = s.add(e, row)
		}
		if err == nil && s.isFull() {
			err = s.flush(ctx, e.CursorAfter(row))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// trackKey follows the table's keys, and refuses an insert of one that it has.
func (s *sink) trackKey(ctx context.Context, e change.Event, row int, op change.Op) (err error) {
	switch {
	case s.keysAtEnd || op == change.OpUpdate || op == change.OpDelete && s.keys == nil:
		return nil
	case s.keys == nil:
		if err := s.commit(ctx); err != nil {
			return err
		}
		return s.readKeys(ctx)
	case op == change.OpDelete:
		if s.text, err = s.key.AppendText(s.text[:0], e.Batch.Before, row); err != nil {
			return err
		}
		return s.keys.remove(s.text)
	}
	if s.text, err = s.key.AppendText(s.text[:0], e.Batch.After, row); err != nil {
		return err
	}
	isNew, err := s.keys.add(s.text)
	if err == nil && !isNew {
		return repeatedKey{keyed.Repeated(s.key.String(), string(s.text))}
	}
	return err
}

// flush writes the batch, after which the store has the step up to a place.
func (s *sink) flush(ctx context.Context, at change.Cursor) error {
	next := State{Cursor: s.step.Start, Filling: s.whole, Shape: s.shape, Compared: s.state.Compared}
	if s.whole && !s.promised {
		next.Compared = s.state.next().Revision
	}
	// A step that is resumed has been promised, and the journal is past its start.
	if !s.promised && (s.whole || len(s.entries) > 0 && s.state.Cursor.Done) {
		if !s.whole {
			if err := s.session.Promise(ctx, s.step, s.step.Start); err != nil {
				return err
			}
		}
		if err := s.send(ctx, nil, next); err != nil {
			return err
		}
	}
	if s.promised = true; at.Done || !s.whole {
		next.Cursor, next.Filling = at, false
	}
	return s.write(ctx, next)
}

func (s *sink) end(ctx context.Context, end change.Cursor) (err error) {
	if s.sorted != nil {
		err = s.sorted.groups(ctx, func(g *group) error {
			if op := repairOf(g); op != 0 {
				s.repair(op, g)
			}
			if s.isFull() {
				return s.flush(ctx, s.step.Start)
			}
			return s.commitIfDue(ctx)
		})
	}
	if err == nil {
		err = s.flush(ctx, end)
	}
	if err == nil {
		err = s.commit(ctx)
	}
	if err != nil {
		return err
	}
	s.dropStep()
	return s.session.Done(ctx, end, s.whole)
}

func (s *sink) dropStep() {
	if s.sorted != nil {
		s.sorted.close()
	}
	s.sorted, s.entries, s.data, s.inStep, s.promised, s.keysAtEnd = nil, nil, nil, false, false, false
}

func (s *sink) Close() {
	s.dropStep()
	s.keys.close()
	s.store.Close()
}
