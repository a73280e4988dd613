package differ

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/feedd/feedd/change"
)

const (
	// MaxParts is the most parts that a step can have.
	MaxParts = 1 << 16
	// suggestedPartBytes of files take one core some seconds, so starting a part costs little beside them.
	suggestedPartBytes = 256 << 20
)

// Part is one of Count shares of a step, which together hold exactly its changes. The zero value is the whole step.
//
// Cursors count the rows of a part, so the way that rows are assigned must not change between versions.
type Part struct {
	// Index starts at 0.
	Index int `json:"index"`
	Count int `json:"count"`
	// Unpaired neither cancels nor pairs: the part has its share of each side's files, as deletes and then inserts.
	Unpaired bool `json:"unpaired,omitempty"`
}

// ParsePart reads "I/N".
func ParsePart(text string) (Part, error) {
	first, second, _ := strings.Cut(strings.TrimSpace(text), "/")
	index, indexErr := strconv.Atoi(first)
	count, countErr := strconv.Atoi(second)
	if indexErr != nil || countErr != nil {
		return Part{}, change.Errorf(change.InvalidArgument, "%.40q is not a part: write I/N, such as 0/8 for the first of eight", text)
	}
	part := Part{Index: index, Count: count}
	return part, part.Check()
}

// IsZero reports whether no part is chosen.
func (p Part) IsZero() bool { return p == Part{} }

// Check refuses a part that does not exist, as the zero value does not.
func (p Part) Check() error {
	if p.Index < 0 || p.Index >= p.Count || p.Count > MaxParts {
		return change.Errorf(change.InvalidArgument, "there is no part %d/%d: give I/N with N from 1 to %d, and I from 0 to N-1", p.Index, p.Count, MaxParts)
	}
	return nil
}

// String is empty for the zero value.
func (p Part) String() string {
	switch {
	case p.IsZero():
		return ""
	case p.Unpaired:
		return fmt.Sprintf("%d/%d unpaired", p.Index, p.Count)
	}
	return fmt.Sprintf("%d/%d", p.Index, p.Count)
}

// SuggestedParts returns how many parts to divide a step of this size into.
func (e Estimate) SuggestedParts() int {
	return int(min(max(e.Bytes-1, 0)/suggestedPartBytes+1, MaxParts))
}
