package natsfeed

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/internal/wire/subject"
)

// sieve routes the rows that come over gRPC as the publisher would have, and keeps those of one share.
type sieve struct {
	share share
	// routing is nil until it is found by the share's names, where no message has told it.
	routing *subject.Routing

	step   *change.Step
	router *subject.Router
	// header is the step's [subject.HeaderRouting], or empty for a share that takes every row.
	header string
	tokens []byte
}

// newSieve takes the header of a step that the publisher has routed, or "".
func newSieve(share share, header string) (*sieve, error) {
	if share.isWhole() || header == "" {
		return &sieve{share: share}, nil
	}
	routing, err := subject.ParseRouting(header)
	return &sieve{share: share, routing: &routing}, err
}

// sift yields the share's part of an event of the bound step, a row at a time.
func (s *sieve) sift(e change.Event, yield func(change.Event) bool) error {
	if s.share.isWhole() || !e.IsRows() {
		if !yield(e) {
			return errStopped
		}
		return nil
	}
	for row := range e.Len() {
		if err := s.siftRow(e, row, yield); err != nil {
			return err
		}
	}
	return nil
}

func (s *sieve) siftRow(e change.Event, row int, yield func(change.Event) bool) (err error) {
	var before, after bool
	if e.Batch.Ops[row] != change.OpInsert {
		before, err = s.takes(e.Batch.Before, row)
	}
	if err == nil && e.Batch.Ops[row] != change.OpDelete {
		after, err = s.takes(e.Batch.After, row)
	}
	if err != nil || !before && !after {
		return err
	}
	part := e.Slice(row, row+1)
	defer part.Batch.Release()
	if !after {
		part.Batch = change.Batch{Ops: []change.Op{change.OpDelete}, Before: part.Batch.Before}
	} else if !before {
		part.Batch = change.Batch{Ops: []change.Op{change.OpInsert}, After: part.Batch.After}
	}
	if !yield(part) {
		return errStopped
	}
	return nil
}

func (s *sieve) takes(image arrow.RecordBatch, row int) (_ bool, err error) {
	if s.tokens, err = s.router.AppendTokens(s.tokens[:0], image, row); err != nil {
		return false, err
	}
	return s.share.takes(strings.Split(string(s.tokens[1:]), ".")), nil
}

// bind readies the sieve for a step. Held is the reader's routing so far.
func (s *sieve) bind(step *change.Step, held string) error {
	if step == s.step || s.share.isWhole() {
		return nil
	}
	if s.routing == nil {
		routing, err := s.share.routingOf(step)
		if err != nil {
			return fmt.Errorf("the route of table %s cannot be refilled at snapshot %s: %w", step.Table, step.To(), err)
		}
		s.routing = &routing
	}
	s.step, s.router, s.header = step, subject.NewRouter(step, *s.routing), s.routing.Header(step.Schema)
	return s.share.check(s.header, held, step.Schema)
}

func (s share) routingOf(step *change.Step) (subject.Routing, error) {
	var fields []int
	for _, name := range s.columns {
		column, err := names.Column(step.Schema, name)
		if err != nil {
			return subject.Routing{}, err
		}
		fields = append(fields, column.ID)
	}
	return subject.RoutingOf(step, fields, s.shards, nil)
}
