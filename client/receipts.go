package client

import (
	"sync"

	"github.com/feedd/feedd/change"
)

// keptSteps bounds the memory of a reader that never acknowledges.
const keptSteps = 1 << 14

// keptSettled is how many acknowledged steps each split of a stream of many remembers.
const keptSettled = 64

// receipts remembers the newest receipt of each step, which is good for every cursor in it so far.
type receipts struct {
	mu    sync.Mutex
	steps []*receipt
	// count numbers the steps, and settled is the newest that has an acknowledgement.
	count, settled int
	// forgetsSettled is set in a stream of many splits.
	forgetsSettled bool
}

type receipt struct {
	text   string
	number int
	// sent is the furthest cursor of the step, and acknowledged the Delivered that the server has.
	sent         change.Cursor
	acknowledged int64
}

func (r *receipts) keep(cursor change.Cursor, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.steps) == 0 || r.steps[len(r.steps)-1].sent.Done {
		r.count++
		r.steps = append(r.steps[max(0, len(r.steps)-keptSteps):], &receipt{number: r.count})
	}
	last := r.steps[len(r.steps)-1]
	last.sent, last.text = cursor, text
}

func (r *receipts) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps = nil
}

// find returns the receipt for a cursor. A step can come twice, around a rollback;
// the first time that is not yet acknowledged is taken, which can repeat changes but never skip any.
func (r *receipts) find(cursor change.Cursor) (old receipt, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, step := range r.steps {
		if step.sent.View != cursor.View || step.sent.CommitMillis != cursor.CommitMillis {
			continue
		}
		inStep := step.sent
		inStep.Delivered, inStep.Done = cursor.Delivered, cursor.Done
		if inStep != cursor || cursor.Delivered > step.sent.Delivered {
			continue
		}
		if step.number > r.settled || step.number == r.settled && cursor.Delivered > step.acknowledged {
			return *step, true
		}
		old, found = *step, true
	}
	return old, found
}

func (r *receipts) acknowledged(used receipt, cursor change.Cursor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.settled = max(r.settled, used.number); len(r.steps) == 0 {
		return
	}
	if r.forgetsSettled {
		r.steps = r.steps[max(0, r.settled-keptSettled-r.steps[0].number):]
	}
	if at := used.number - r.steps[0].number; at >= 0 {
		r.steps[at].acknowledged = max(r.steps[at].acknowledged, cursor.Delivered)
	}
}
