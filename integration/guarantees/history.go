// Package guarantees records what a consumer gets from any destination, and checks it with one validator for each guarantee.
//
// A [Recorder] turns messages, requests, files and copies into a [History]. The simulation,
// the robustness suite and the upgrade tests all pass theirs to [Check].
package guarantees

import (
	"fmt"

	"github.com/feedd/feedd/change"
)

// Event is one row change, or another event, as a consumer got it.
type Event struct {
	Op change.Op
	// Cursor is the place after the event.
	Cursor        change.Cursor
	Before, After Row `json:",omitempty"`
	// Schema is the JSON that a schema event has.
	Schema string        `json:",omitempty"`
	Counts change.Counts `json:",omitzero"`
}

func (e Event) String() string {
	return fmt.Sprintf("%s %d of the %s from %q to %q", e.Op, e.Cursor.Delivered, e.Cursor.Kind, e.Cursor.From, e.Cursor.To)
}

// step leaves out the digest of the view, which a later release may work out in another way.
func (e Event) step() change.Cursor {
	start := e.Cursor
	start.Delivered, start.Done, start.View = 0, false, 0
	return start
}

// Same reports whether both are one event with one content.
func (e Event) Same(other Event) bool {
	e.Cursor.View = other.Cursor.View
	return e == other
}

// Sighting is the content that a consumer saw under a stream's sequence or a webhook's key.
type Sighting struct {
	Name string
	Hash uint64
	// Text is the content itself, where it is kept to be shown.
	Text string
}

// History is what one consumer saw, and what the writer knows.
type History struct {
	Events []Event
	// Sightings has every delivery of a message or a request, repeats included.
	Sightings []Sighting
	// Resumed has the rest of a step, as it came to a new reader with the cursor of the event at that index.
	Resumed map[int][]Event

	// Table returns the rows that a snapshot has in a schema: a bag for each view that a step to it may have had.
	Table func(snapshot int64, schema *change.Schema) []Bag `json:"-"`
	// Head is the last snapshot to be current. It is 0 for a consumer that was given up, which may end anywhere.
	Head int64
}
