package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/integration/guarantees"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/sources"
	"github.com/feedd/feedd/table"
)

// partCounts are the numbers of parts that every step is read in.
var partCounts = []int{1, 3, 16}

// partsReader reads each step as soon as it is made, whole and then in parts. Like `feedd changes`, it needs no server.
type partsReader struct {
	// Source has the version that was loaded last.
	feed.Source
	catalogs *sources.Catalogs
	source   sources.Source
	version  *table.Table
	engine   *differ.Engine
	feed     *feed.Feed
	// at has the cursor of the whole feed and of each part. One without starts with a reset.
	at map[feed.Part]feed.Position
}

func (w *world) openParts() {
	p := &partsReader{catalogs: sources.NewCatalogs(), at: map[feed.Part]feed.Position{}}
	w.parts = p
	var err error
	p.engine, err = differ.New(differ.Options{Threads: 1, Dir: w.dir, OneReader: true})
	w.must(err)
	p.source, err = p.catalogs.Find(w.ctx, config.Config{Catalog: w.catalog.uri()}, w.table)
	w.must(err)
	p.feed = feed.New(w.table, p, p.engine, feed.Options{})
}

func (p *partsReader) close() {
	p.catalogs.Close()
	_ = p.engine.Close()
}

// checkParts reads the steps up to the head under the current view. It starts over with a reset where any reader would have to.
func (w *world) checkParts() {
	p, v := w.parts, w.views[len(w.views)-1]
	ctx, cancel := context.WithTimeout(w.ctx, w.patience)
	defer cancel()
	var err error
	p.version, err = p.source.Catalog.Load(ctx, p.source.Table, p.version)
	w.must(err)
	p.Source = feed.Fixed(p.version)

	options := feed.Options{View: feed.View{Filter: v.filter(), Withhold: w.withheld(v)}, To: feed.AtSnapshot(w.model.Head())}
	whole, err := p.read(ctx, options)
	if reason := change.ReasonOf(err); reason == change.LostHistory || reason == change.BadCursor {
		clear(p.at)
		whole, err = p.read(ctx, options)
	}
	if err != nil {
		w.fail("parts", "the whole step fails: %v", err)
	}
	for _, count := range partCounts {
		parts := make([][]guarantees.Event, count)
		for index := range parts {
			options.Part = feed.Part{Index: index, Count: count}
			if parts[index], err = p.read(ctx, options); err != nil {
				w.fail("parts", "part %s fails: %v", options.Part, err)
			}
		}
		if err := addUp(whole, parts); err != nil {
			w.fail("parts", "in %d parts, %v", count, err)
		}
	}
	for _, e := range whole {
		if e.Op == change.OpCommit {
			w.count(fmt.Sprint(e.Cursor.Kind, " steps in parts"))
		}
	}
}

// read leaves out the text of schemas, which is most of what recording would cost.
func (p *partsReader) read(ctx context.Context, options feed.Options) ([]guarantees.Event, error) {
	options.From = p.at[options.Part].Or(feed.AtReset())
	reader, err := p.feed.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	var seen guarantees.Recorder
	for e, err := range reader.Events(ctx) {
		switch {
		case err != nil:
			return nil, err
		case e.Batch.Len() > 0:
			seen.AddEvent(e)
		default:
			seen.History.Events = append(seen.History.Events, guarantees.Event{Op: e.Op, Cursor: e.CursorAfter(0)})
			p.at[options.Part] = feed.AtCursor(e.CursorAfter(0))
		}
	}
	history, err := seen.Seen()
	return history.Events, err
}

// addUp checks that the parts together have each row change of each step once. Each has the other events too, but only the first a truncate.
func addUp(whole []guarantees.Event, parts [][]guarantees.Event) error {
	missing := map[guarantees.Event]int{}
	wanted := tally(whole, missing, 1)
	for index, part := range parts {
		if got := tally(part, missing, -1); !slices.Equal(got, wanted) {
			return fmt.Errorf("part %d has %v around its rows, and should have %v", index, got, wanted)
		}
		wanted = slices.DeleteFunc(wanted, func(e guarantees.Event) bool { return e.Op == change.OpTruncate })
	}
	maps.DeleteFunc(missing, func(_ guarantees.Event, count int) bool { return count == 0 })
	for e, count := range missing {
		return fmt.Errorf("the %s, of %q to %q, comes %+d times more often than in the whole step", e, e.Before, e.After, -count)
	}
	return nil
}

// tally adds the row changes to a bag, and returns the other events. Each is known only by its step, its operation and its rows.
func tally(events []guarantees.Event, bag map[guarantees.Event]int, sign int) (others []guarantees.Event) {
	for _, e := range events {
		e.Cursor.Delivered, e.Cursor.View = 0, 0
		if e.Op.IsRow() {
			bag[e] += sign
		} else {
			others = append(others, e)
		}
	}
	return others
}
