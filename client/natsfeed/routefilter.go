package natsfeed

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/internal/wire/subject"
)

// routeFilter routes the rows that come over gRPC as the publisher would have, and keeps those of one share.
type routeFilter struct {
	share share
	// routing is nil until it is found by the share's names, where no message has told it.
	routing *subject.Routing

	step   *change.Step
	router *subject.Router
	// header is the step's [subject.HeaderRouting], or empty for a share that takes every row.
	header string
	tokens []byte
}

// newRouteFilter takes the header of a step that the publisher has routed, or "".
func newRouteFilter(share share, header string) (*routeFilter, error) {
	if share.isWhole() || header == "" {
		return &routeFilter{share: share}, nil
	}
	routing, err := subject.ParseRouting(header)
	return &routeFilter{share: share, routing: &routing}, err
}

// keep yields the share's part of an event of the bound step, a row at a time.
func (f *routeFilter) keep(e change.Event, yield func(change.Event) bool) error {
	if f.share.isWhole() || !e.IsRows() {
		if !yield(e) {
			return errStopped
		}
		return nil
	}
	for row := range e.Len() {
		if err := f.keepRow(e, row, yield); err != nil {
			return err
		}
	}
	return nil
}

func (f *routeFilter) keepRow(e change.Event, row int, yield func(change.Event) bool) (err error) {
	var before, after bool
	if e.Batch.Ops[row] != change.OpInsert {
		before, err = f.takes(e.Batch.Before, row)
	}
	if err == nil && e.Batch.Ops[row] != change.OpDelete {
		after, err = f.takes(e.Batch.After, row)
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

func (f *routeFilter) takes(image arrow.RecordBatch, row int) (_ bool, err error) {
	if f.tokens, err = f.router.AppendTokens(f.tokens[:0], image, row); err != nil {
		return false, err
	}
	return f.share.takes(strings.Split(string(f.tokens[1:]), ".")), nil
}

// bind readies the filter for a step. Held is the reader's routing so far.
func (f *routeFilter) bind(step *change.Step, held string) error {
	if step == f.step || f.share.isWhole() {
		return nil
	}
	if f.routing == nil {
		routing, err := f.share.routingOf(step)
		if err != nil {
			return fmt.Errorf("the route of table %s cannot be refilled at snapshot %s: %w", step.Table, step.To(), err)
		}
		f.routing = &routing
	}
	f.step, f.router, f.header = step, subject.NewRouter(step, *f.routing), f.routing.Header(step.Schema)
	return f.share.check(f.header, held, step.Schema)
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
