package subject

import (
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/feedd/feedd/change"
)

// The headers of a feed's messages. None holds row data, but for a hash.
const (
	// HeaderContentType names the payload's format.
	HeaderContentType = "Content-Type"
	// HeaderSnapshot is the snapshot at which the step ends, if there is one.
	HeaderSnapshot = "Feedd-Snapshot"
	// HeaderStep names the step by the stream sequence of its first message.
	HeaderStep = "Feedd-Step"
	// HeaderIndex counts the step's messages before this one, so step + index is the message's stream sequence.
	HeaderIndex = "Feedd-Index"
	// HeaderCursor is the place after the last whole change that this message completes or follows.
	HeaderCursor = "Feedd-Cursor"
	// HeaderKey is a hash of the row's key, on a message of one row whose step has key columns.
	HeaderKey = "Feedd-Key"
	// HeaderFragment is "2/3" on the second of three messages that share one payload, and absent on a whole one.
	HeaderFragment = "Feedd-Fragment"
	// HeaderMoved is [MovedOut] or [MovedIn] on the delete and the insert that stand for an update which changed its route.
	HeaderMoved = "Feedd-Moved"
	// HeaderRouting says how the step's rows are routed, if they are, on its truncate, schema and commit events.
	HeaderRouting = "Feedd-Routing"
	// HeaderEvent is the JSON of a truncate, schema or commit event in the Debezium format, whose payload is empty.
	HeaderEvent = "Feedd-Event"
	// HeaderContinues is "true" on the commit event of a step that ends within a transaction.
	HeaderContinues = "Feedd-Continues"
)

// The values of [HeaderMoved].
const (
	MovedOut = "out"
	MovedIn  = "in"
)

// Fragment is a message's place among those that share a payload. The zero value is a whole payload.
type Fragment struct{ Number, Of int }

// IsLast reports whether the payload is complete with this message.
func (f Fragment) IsLast() bool { return f.Number == f.Of }

// String returns the value of [HeaderFragment].
func (f Fragment) String() string {
	if f.Of == 0 {
		return ""
	}
	return strconv.Itoa(f.Number) + "/" + strconv.Itoa(f.Of)
}

// parseFragment reads [HeaderFragment].
func parseFragment(text string) (Fragment, error) {
	if text == "" {
		return Fragment{}, nil
	}
	first, second, _ := strings.Cut(text, "/")
	number, numberErr := strconv.Atoi(first)
	of, ofErr := strconv.Atoi(second)
	if numberErr != nil || ofErr != nil || number < 1 || number > of {
		return Fragment{}, change.Errorf(change.Damaged, "its %s header is %.40q", HeaderFragment, text)
	}
	return Fragment{Number: number, Of: of}, nil
}

// Label is what a message's headers say about its place in the feed.
type Label struct {
	Step, Index uint64
	Cursor      change.Cursor
	Fragment    Fragment
	Moved       string
	Routing     string
	Continues   bool
}

// Completes reports whether the message ends a change, so that going on from its cursor repeats nothing.
func (l Label) Completes() bool { return l.Fragment.IsLast() && l.Moved != MovedOut }

// ReadLabel reads the headers of the message at a stream sequence.
// It fails with [change.Damaged] for one that feedd did not put there, a republished copy included.
func ReadLabel(header nats.Header, sequence uint64) (Label, error) {
	step, stepErr := strconv.ParseUint(header.Get(HeaderStep), 10, 63)
	index, indexErr := strconv.ParseUint(header.Get(HeaderIndex), 10, 63)
	cursor, cursorErr := change.ParseCursor(header.Get(HeaderCursor))
	fragment, fragmentErr := parseFragment(header.Get(HeaderFragment))
	if stepErr != nil || indexErr != nil || fragmentErr != nil || step == 0 || step+index != sequence {
		return Label{}, change.Errorf(change.Damaged, "message %d was not published by feedd", sequence)
	}
	if cursorErr != nil {
		return Label{}, change.Errorf(change.BadCursor, "message %d: %w", sequence, cursorErr)
	}
	return Label{
		Step: step, Index: index, Cursor: cursor, Fragment: fragment,
		Moved: header.Get(HeaderMoved), Routing: header.Get(HeaderRouting), Continues: header.Get(HeaderContinues) != "",
	}, nil
}
