package guarantees

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/jsonl"
	"github.com/feedd/feedd/internal/wire/subject"
)

// Recorder keeps what one consumer receives. The zero value is ready, and it is safe for concurrent use.
// Its exported fields are there so that it can be stored as JSON.
type Recorder struct {
	mu      sync.Mutex
	History History
	Schema  *change.Schema
	// Stream is the NATS stream that it reads, and Taken the number of messages or files that it has.
	Stream string
	Taken  uint64
	// MovedOut is the first half of an update that changed its route, until the second comes.
	MovedOut *Event `json:",omitempty"`
	// repeats is the number of events, at the history's end, that a named subscription has yet to send again.
	repeats int
	joiner  subject.Joiner
	err     error
}

// Seen returns the history so far, and the first thing that could not be read.
func (r *Recorder) Seen() (History, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.History
	h.Events, h.Sightings = slices.Clip(h.Events), slices.Clip(h.Sightings)
	return h, r.err
}

// Last returns the newest event, or a zero one, and how many events lead up to it, itself included.
func (r *Recorder) Last() (last Event, count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if count = len(r.History.Events) - r.repeats; count > 0 {
		last = r.History.Events[count-1]
	}
	return last, count
}

// Reached returns nil if the last event ends a step to the snapshot.
func (r *Recorder) Reached(snapshot int64) error {
	if last, _ := r.Last(); !last.Cursor.Done || last.Cursor.To.ID != snapshot {
		return fmt.Errorf("the consumer is at the %s, and the head is %d", last, snapshot)
	}
	return nil
}

// Check validates the history against a table. See [History] for both arguments.
func (r *Recorder) Check(table func(int64, *change.Schema) []Bag, head int64) error {
	h, err := r.Seen()
	h.Table, h.Head = table, head
	return cmp.Or(err, Check(h))
}

// Rewind says that all but the first events were not acknowledged. They must come again, as they were, unless a reset undoes them.
func (r *Recorder) Rewind(acknowledged int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.repeats = len(r.History.Events) - acknowledged
}

// record runs add under the lock, and keeps its error for [Recorder.Seen].
func (r *Recorder) record(add func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = cmp.Or(r.err, add())
}

// AddLines records JSON events.
func (r *Recorder) AddLines(payload []byte) {
	r.record(func() error { return r.addLines(payload, "") })
}

// AddEvent records an event from the Go client.
func (r *Recorder) AddEvent(e change.Event) {
	r.record(func() error {
		var encoder jsonl.Encoder
		payload, err := encoder.Append(nil, e)
		r.Schema = e.Step.Schema
		return cmp.Or(err, r.addLines(payload, ""))
	})
}

// RestOfStep returns the events of a feed up to its first commit event.
func RestOfStep(events iter.Seq2[change.Event, error]) ([]Event, error) {
	var r Recorder
	for e, err := range events {
		if err != nil {
			return nil, err
		}
		if r.AddEvent(e); e.Op == change.OpCommit {
			break
		}
	}
	return r.History.Events, r.err
}

// addLines makes one update again of the two halves of one that changed its route.
func (r *Recorder) addLines(payload []byte, moved string) error {
	for text := range bytes.Lines(payload) {
		e, err := r.parse(text)
		if err != nil {
			return err
		}
		events, half := r.History.Events, r.MovedOut
		switch r.MovedOut = nil; {
		case (half != nil) != (moved == subject.MovedIn) && e.Op != change.OpTruncate:
			return fmt.Errorf("half of an update is missing before the %s", e)
		case moved == subject.MovedOut:
			r.MovedOut = &e
		case moved == subject.MovedIn:
			e.Op, e.Before = change.OpUpdate, half.Before
			r.History.Events = append(events, e)
		case r.repeats > 0 && e.Same(events[len(events)-r.repeats]):
			r.repeats--
		case r.repeats > 0 && e.Op != change.OpTruncate:
			return fmt.Errorf("the %s was not acknowledged, and the %s comes in its place", events[len(events)-r.repeats], e)
		default:
			r.History.Events, r.repeats = append(events, e), 0
		}
	}
	return nil
}

func (r *Recorder) parse(text []byte) (Event, error) {
	line, err := jsonl.Parse(text)
	if err != nil {
		return Event{}, err
	}
	e := Event{Op: line.Op, Cursor: line.Cursor}
	if line.Counts != nil {
		e.Counts = *line.Counts
	}
	if line.Schema != nil {
		r.Schema = line.Schema
		e.Schema, err = schemaText(line.Schema)
	}
	var before, after error
	e.Before, before = r.row(line.Before)
	e.After, after = r.row(line.After)
	return e, cmp.Or(err, before, after)
}

func (r *Recorder) row(image []byte) (Row, error) {
	if image == nil {
		return "", nil
	}
	if r.Schema == nil {
		return "", errors.New("a row comes before any schema")
	}
	var values map[string]any
	err := decode(image, &values)
	return rowOf(r.Schema, values), err
}

func decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func schemaText(schema *change.Schema) (string, error) {
	text, err := schema.MarshalJSON()
	return string(text), err
}
