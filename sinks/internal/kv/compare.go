package kv

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding/values"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/sinks/internal/keyed"
)

const (
	// repairLease is how long the sink waits for a repair that has died.
	repairLease = time.Minute
	// stuckAfter is how long a comparison waits for a step that makes no progress.
	stuckAfter = 30 * time.Second
)

type comparison struct {
	writer
	*keyed.Comparison
	sorted *sorter
	// ticks counts towards the next look at the clock.
	ticks int
}

// Compare checks the store while the sink goes on, and leaves out the keys that the sink changes meanwhile. A repair has the sink wait.
func (c Copy) Compare(ctx context.Context, with *keyed.Comparison) (err error) {
	r := &comparison{writer: writer{sink: with.Key}, Comparison: with, sorted: newSorter(c.Dir)}
	if r.store, err = c.Connect(); err != nil {
		return err
	}
	defer r.store.Close()
	defer r.sorted.close()
	if err := r.awaitEnd(ctx); err != nil {
		return err
	}
	if !with.Repair {
		return r.compare(ctx)
	}
	if err := r.claim(ctx, false); err != nil {
		return err
	}
	if !r.state.Cursor.Done {
		return Fenced(r.store)
	}
	r.state.Compared = r.state.next().Revision
	if err = r.lease(ctx, repairLease); err == nil {
		err = r.compare(ctx)
	}
	// What is mended stays so, even if the rest cannot be.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err != nil {
		r.entries = nil
	}
	return cmp.Or(err, r.lease(last, 0))
}

// awaitEnd waits until the store is at the end of a step.
func (c *comparison) awaitEnd(ctx context.Context) error {
	name, _ := c.store.Names()
	for moved := time.Now(); ; {
		state, err := c.store.Load(ctx, true)
		switch {
		case err != nil:
			return err
		case !c.owns(state):
			return keyed.NoCopy(name)
		case state.Cursor.Done:
			c.state = state
			return c.checkWritable(state, false)
		case state != c.state:
			c.state, moved = state, time.Now()
		case time.Since(moved) > stuckAfter:
			return change.Errorf(change.Conflict, "%s has part of a step, and can be compared only once the sink has finished that: see feedd status", name)
		}
		if err := retry.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

// lease writes the batch, and has the sink wait for so long from now.
func (c *comparison) lease(ctx context.Context, term time.Duration) error {
	next := c.state
	if next.RepairUntil = 0; term > 0 {
		next.RepairUntil = time.Now().Add(term).Unix()
	}
	if err := c.write(ctx, next); err != nil {
		return err
	}
	return c.commit(ctx)
}

// tick keeps up the report and the lease.
func (c *comparison) tick(ctx context.Context, work int) error {
	if c.ticks += work; c.ticks < 1024 && !c.isFull() {
		return nil
	}
	c.ticks = 0
	c.Report()
	if c.Repair && (c.isFull() || time.Until(time.Unix(c.state.RepairUntil, 0)) < repairLease*2/3) {
		return c.lease(ctx, repairLease)
	}
	return nil
}

func (c *comparison) compare(ctx context.Context) error {
	err := c.store.Scan(ctx, func(key, value []byte) error {
		c.Entries++
		return cmp.Or(c.sorted.add(inStore, key, value), c.tick(ctx, 1))
	})
	if err != nil {
		return err
	}
	after, err := c.store.Load(ctx, true)
	if err != nil {
		return err
	}
	// A way that leads back to its start tells of none of the keys on it.
	moved := after.Revision != c.state.Revision
	if after.Compared != c.state.Compared || after.Cursor.IsZero() || moved && after.Cursor.To == c.state.Cursor.To {
		return Fenced(c.store)
	}
	if err := c.ReadTable(ctx, c.state.Cursor, func(e change.Event) error { return c.addTable(ctx, e) }); err != nil {
		return err
	}
	if moved {
		if err := c.addChangedMeanwhile(ctx, after.Cursor); err != nil {
			return err
		}
	}
	return c.sorted.groups(ctx, func(g *group) error {
		if g.counts[inTable] > 1 {
			return keyed.Repeated(c.key.String(), c.show(g.key))
		}
		c.Skipped += int64(min(g.counts[changedMeanwhile], 1))
		if op := repairOf(g); op != 0 {
			if c.Note(op, c.describe(g)); c.Repair {
				c.repair(op, g)
			}
		}
		return c.tick(ctx, 1)
	})
}

func (c *comparison) addTable(ctx context.Context, e change.Event) error {
	if c.stepCodec == nil {
		key, err := keyed.Declared(ctx, c.Feed, e.Step)
		if err != nil {
			return err
		}
		if c.stepCodec, err = codecOf(ctx, c.store, e.Step, key, nil); err != nil {
			return err
		}
		if name, _ := c.store.Names(); c.shape != c.state.Shape {
			return change.Errorf(change.Conflict, "%s was written with another key or format: use the settings of the running sink, or apply these with `feedd checkpoint reset`", name)
		}
	}
	err := c.sortRows(c.sorted, inTable, e, c.Value)
	if err == nil && c.Binary && c.Found != nil {
		err = c.sortRows(c.sorted, readable, e, values.NewObject(e.Step.Schema.Fields).Append)
	}
	return cmp.Or(err, c.tick(ctx, e.Batch.Len()))
}

// addChangedMeanwhile notes the keys of every commit up to where the sink has come, since it may have stopped at any.
func (c *comparison) addChangedMeanwhile(ctx context.Context, until change.Cursor) error {
	options := c.Options
	options.From, options.To, options.Net, options.ForCopy = feed.AtCursor(c.state.Cursor), feed.AtCursor(until), false, false
	var data []byte
	r := c.stepCodec
	return keyed.Read(ctx, c.Feed, options, func(e change.Event) (err error) {
		if e.Op == change.OpTruncate {
			return Fenced(c.store)
		}
		if r, err = codecOf(ctx, c.store, e.Step, keyed.NewKey(e.Step.Schema, c.key.IDs()), r); err != nil {
			return err
		}
		for row := 0; row < e.Batch.Len() && err == nil; row++ {
			before, after := values.Images(e.Batch, row)
			// A row without a key is in no store.
			if data, err = r.Key(data[:0], cmp.Or(after, before), row); err == nil {
				err = c.sorted.add(changedMeanwhile, data, nil)
			} else {
				err = nil
			}
		}
		return err
	})
}

func (c *comparison) describe(g *group) keyed.Difference {
	d := keyed.Difference{Key: c.show(g.key)}
	for _, image := range []struct {
		into  *json.RawMessage
		value []byte
	}{{&d.Want, g.values[inTable]}, {&d.Want, g.values[readable]}, {&d.Have, g.values[inStore]}} {
		if json.Valid(image.value) {
			*image.into = append(json.RawMessage{}, image.value...)
		} else if image.value != nil {
			*image.into = values.AppendString(nil, c.show(image.value))
		}
	}
	return d
}

// show gives bytes that are no text in base64.
func (c *comparison) show(data []byte) string {
	if c.Binary || !utf8.Valid(data) {
		return base64.StdEncoding.EncodeToString(data)
	}
	return string(data)
}
