package frame

import (
	"bytes"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/wire/subject"
)

// Place says where in the stream a step goes, and how much of it is there.
type Place struct {
	// Base is the sequence before the step's first message.
	Base uint64
	// After is the sequence before the first event that the framer gets. It ends a whole change, or is Base.
	After uint64
	// Present is the sequence up to which messages are framed only to be counted.
	Present uint64
	// Check, if it is set, sees the message at Present alone in a chunk.
	Check func(*Chunk) error
}

// Framer frames one step.
type Framer struct {
	// TakeSlot, if set, is asked before a chunk grows large. If it refuses the chunk ends there, which changes no message.
	TakeSlot func() (end func(), ok bool)

	layout  Layout
	place   Place
	step    change.Cursor
	encoder encoding.Messages
	router  *router
	// batch is nil when each row is a message.
	batch *batch
	emit  func(*Chunk) error

	// sequence is that of the last message framed, and room the most payload that one takes.
	sequence uint64
	room     int
	overhead int
	chunk    *Chunk
	// limit is the most messages in that chunk, and lastBytes the size of the one before it.
	limit, lastBytes int

	payload, oldRoute, newRoute []byte
}

// New returns the framer of a step. It hands each full chunk, and the last, to emit, which releases it.
func New(layout Layout, step *change.Step, place Place, emit func(*Chunk) error) (*Framer, error) {
	encoder, err := encoding.NewMessages(layout.Format)
	if err != nil {
		return nil, err
	}
	router, err := newRouter(layout, step)
	if err != nil {
		return nil, err
	}
	f := &Framer{layout: layout, place: place, step: step.Start, encoder: encoder, router: router, emit: emit, sequence: place.After, limit: AtomicMessages}
	f.overhead = headerRoom + len(step.Start.String()) + len(router.header)
	if f.room = layout.MessageBytes - f.overhead; f.room <= 0 {
		return nil, change.Errorf(change.Unsupported, "NATS takes messages of %d bytes, which leaves no room beside the headers: raise its max_payload", layout.MessageBytes)
	}
	if layout.BatchRows > 1 || layout.Format == encoding.Arrow {
		f.batch = newBatch(layout, step)
	}
	return f, nil
}

// Sequence returns the sequence of the last message framed.
func (f *Framer) Sequence() uint64 { return f.sequence }

// Routing returns the step's [subject.HeaderRouting].
func (f *Framer) Routing() string { return f.router.header }

// Add frames the step's next event. It keeps no hold on the event's batch.
func (f *Framer) Add(e change.Event) error {
	if e.IsRows() {
		return f.addRows(e)
	}
	if err := f.closeBatch(); err != nil {
		return err
	}
	if err := f.encodeControl(e); err != nil {
		return err
	}
	m := message{subject: f.router.subject(e.Op, nil), contentType: f.encoder.ContentType(e), routing: f.Routing(), delivered: e.Index + 1, done: e.Op == change.OpCommit}
	if m.done && e.Step.Continues {
		m.continues = "true"
	}
	if f.layout.onlyRowsInPayloads() {
		m.event, f.payload = eventHeader(f.payload, f.room), f.payload[:0]
	}
	if err := f.cut(m, e.Index); err != nil || !m.done {
		return err
	}
	return f.flush()
}

// encodeControl leaves the author out of a step that began without one, and out of a header that has no room for it.
func (f *Framer) encodeControl(e change.Event) (err error) {
	f.payload, err = f.encoder.Append(f.payload[:0], e)
	if e.Author != nil && (f.layout.Framing < 3 || f.layout.onlyRowsInPayloads() && eventHeader(f.payload, f.room) == "") {
		e.Author = nil
		return f.encodeControl(e)
	}
	return err
}

func (f *Framer) addRows(e change.Event) error {
	for row := range e.Len() {
		moved, err := f.route(e.Batch, row)
		switch {
		case err != nil:
		case moved:
			err = f.addMove(e, row)
		case f.batch != nil:
			err = f.addToBatch(e, row)
		default:
			err = f.addRow(e, row, f.newRoute, "")
		}
		if err != nil {
			return err
		}
	}
	if f.batch != nil {
		f.batch.keep()
	}
	return nil
}

// route sets newRoute to the row's routing tokens, and oldRoute too if the row is an update that changes them.
func (f *Framer) route(rows change.Batch, row int) (moved bool, err error) {
	if !f.router.Routes() {
		return false, nil
	}
	if f.newRoute, err = f.router.AppendTokens(f.newRoute[:0], latestImage(rows, row), row); err != nil || rows.Ops[row] != change.OpUpdate {
		return false, err
	}
	f.oldRoute, err = f.router.AppendTokens(f.oldRoute[:0], rows.Before, row)
	return !bytes.Equal(f.oldRoute, f.newRoute), err
}

// addMove frames an update as a delete on its old route and an insert on its new one.
func (f *Framer) addMove(e change.Event, row int) error {
	if err := f.closeBatch(); err != nil {
		return err
	}
	update := e.Slice(row, row+1)
	defer update.Batch.Release()
	// The delete has the cursor before the update, so that going on from it loses no insert.
	out := change.Event{Step: e.Step, Index: update.Index - 1, Batch: change.Batch{Ops: []change.Op{change.OpDelete}, Before: update.Batch.Before}}
	in := change.Event{Step: e.Step, Index: update.Index, Batch: change.Batch{Ops: []change.Op{change.OpInsert}, After: update.Batch.After}}
	if err := f.addHalf(out, f.oldRoute, subject.MovedOut); err != nil {
		return err
	}
	return f.addHalf(in, f.newRoute, subject.MovedIn)
}

func (f *Framer) addHalf(half change.Event, route []byte, moved string) error {
	if f.batch == nil {
		return f.addRow(half, 0, route, moved)
	}
	f.batch.add(half, 0, route, 0)
	return f.addBatch(moved)
}

func (f *Framer) addRow(e change.Event, row int, route []byte, moved string) (err error) {
	if f.payload, err = f.encoder.AppendRow(f.payload[:0], e, row); err != nil {
		return err
	}
	return f.addPayload(e, row, 1, message{subject: f.router.subject(e.Batch.Ops[row], route), contentType: f.encoder.RowContentType(), moved: moved})
}

func (f *Framer) addToBatch(e change.Event, row int) error {
	weight := f.batch.scale.weigh(e.Batch, row)
	if !f.batch.takes(e.Batch.Ops[row], f.newRoute, weight) {
		if err := f.closeBatch(); err != nil {
			return err
		}
	}
	f.batch.add(e, row, f.newRoute, weight)
	return nil
}

func (f *Framer) closeBatch() error {
	if f.batch == nil || len(f.batch.ops) == 0 {
		return nil
	}
	return f.addBatch("")
}

func (f *Framer) addBatch(moved string) (err error) {
	e, route := f.batch.take()
	if f.payload, err = f.encoder.Append(f.payload[:0], e); err != nil {
		return err
	}
	return f.addPayload(e, 0, e.Len(), message{subject: f.router.subject(e.Batch.Ops[0], route), contentType: f.encoder.ContentType(e), moved: moved})
}

// addPayload frames the payload, which holds count rows of the event from row on.
func (f *Framer) addPayload(e change.Event, row, count int, m message) (err error) {
	if m.keyed = count == 1 && f.router.Keyed(); m.keyed {
		if m.key, err = f.router.Hash(latestImage(e.Batch, row), row); err != nil {
			return err
		}
	}
	before := e.Index + int64(row)
	if m.delivered = before + int64(count); m.moved == subject.MovedOut {
		before = m.delivered
	}
	return f.cut(m, before)
}

// cut adds the payload as one message or as fragments, of which all but the last have the cursor from before it.
func (f *Framer) cut(m message, before int64) error {
	if len(f.payload) <= f.room {
		return f.put(m, f.payload)
	}
	if len(f.payload) > subject.MaxPayload {
		return change.Errorf(change.Unsupported, "event %d of snapshot %s is above 1GiB: leave its large columns out", m.delivered, f.step.To)
	}
	count := (len(f.payload) + f.room - 1) / f.room
	for i := range count {
		part := m
		if part.fragment = (subject.Fragment{Number: i + 1, Of: count}); !part.fragment.IsLast() {
			part.delivered, part.done = before, false
		}
		if err := f.put(part, f.payload[i*f.room:min((i+1)*f.room, len(f.payload))]); err != nil {
			return err
		}
	}
	return nil
}

func (f *Framer) put(m message, payload []byte) error {
	if f.sequence++; f.sequence <= f.place.Present {
		if f.sequence < f.place.Present || f.place.Check == nil {
			return nil
		}
		m.end = len(payload)
		return f.place.Check(&Chunk{Step: f.step, Base: f.place.Base, First: f.sequence, messages: []message{m}, payloads: payload})
	}
	if c := f.chunk; c != nil && (c.Len() == f.limit || !c.growTo(c.Bytes()+len(payload)+(c.Len()+1)*f.overhead, f.lastBytes, f.TakeSlot)) {
		if err := f.flush(); err != nil {
			return err
		}
	}
	if f.chunk == nil {
		f.chunk = chunks.Get().(*Chunk)
		f.chunk.Step, f.chunk.Base, f.chunk.First = f.step, f.place.Base, f.sequence
	}
	f.chunk.add(m, payload)
	return nil
}

// Close drops the messages of a step that is given up.
func (f *Framer) Close() {
	if f.chunk != nil {
		f.chunk.Release()
	}
	f.chunk = nil
}

func (f *Framer) flush() error {
	full := f.chunk
	if f.chunk, f.limit = nil, ChunkMessages; full == nil {
		return nil
	}
	f.lastBytes = full.Bytes()
	return f.emit(full)
}

// StoredBytes returns at least what a message of one of the framer's chunks adds to a stream's size. Any goroutine may call it.
func (f *Framer) StoredBytes(c *Chunk, i int) int64 {
	m := &c.messages[i]
	return int64(recordBytes + len(m.subject) + f.overhead + m.end - m.start)
}
