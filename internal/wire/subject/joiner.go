package subject

import (
	"github.com/nats-io/nats.go"

	"github.com/feedd/feedd/change"
)

// MaxPayload bounds a payload after its fragments are joined.
const MaxPayload = 1 << 30

// Joiner puts fragments back together. They are neighbours in the stream, on one subject. The zero value is ready.
type Joiner struct {
	payload  []byte
	last     Fragment
	sequence uint64
}

// Add takes the message at a stream sequence, and returns its payload once that is whole.
// A missing fragment is [change.LostHistory]; the joiner is then empty again.
func (j *Joiner) Add(sequence uint64, header nats.Header, data []byte) (payload []byte, whole bool, err error) {
	held := *j
	*j = Joiner{}
	fragment, err := parseFragment(header.Get(HeaderFragment))
	if err != nil {
		return nil, false, change.Errorf(change.Damaged, "message %d was not published by feedd: %w", sequence, err)
	}
	starts := !held.Pending() && fragment.Number <= 1
	continues := held.Pending() && sequence == held.sequence+1 && fragment == Fragment{held.last.Number + 1, held.last.Of}
	switch {
	case !starts && !continues:
		return nil, false, change.Errorf(change.LostHistory, "a fragment before message %d is missing: read again from the last whole message's cursor", sequence)
	case fragment.Of == 0:
		return data, true, nil
	case len(held.payload)+len(data) > MaxPayload:
		return nil, false, change.Errorf(change.Unsupported, "the payload that message %d belongs to is above %d bytes", sequence, MaxPayload)
	}
	payload = append(held.payload, data...)
	if fragment.IsLast() {
		return payload, true, nil
	}
	*j = Joiner{payload: payload, last: fragment, sequence: sequence}
	return nil, false, nil
}

// Pending reports whether the joiner holds part of a payload.
func (j *Joiner) Pending() bool { return j.last.Of > 0 }
