package feed

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/units"
)

type positionKind uint8

const (
	unset positionKind = iota
	atEarliest
	atCurrent
	atLatest
	atReset
	atSnapshot
	atTag
	atTime
	atCursor
)

// Position is a place in a table's history as a user names it. The zero value is not set.
type Position struct {
	kind     positionKind
	snapshot int64
	locator  string
	time     time.Time
	cursor   change.Cursor
	// tag is also set for typed text that reads as an ID or a time, since a tag may be named "2026-03-04".
	tag string
	// notATime is why text that looks like a time is none, should it be no tag either.
	notATime error
}

// Earliest is the oldest snapshot of the branch: its rows as inserts, then each commit.
func Earliest() Position { return Position{kind: atEarliest} }

// Current is today's rows as inserts, then each commit.
func Current() Position { return Position{kind: atCurrent} }

// Latest is the head of the branch: only later commits.
func Latest() Position { return Position{kind: atLatest} }

// AtReset is [Current] for a consumer that may hold rows already: the first step is a reset.
func AtReset() Position { return Position{kind: atReset} }

// AtSnapshot is the end of the commit that made a snapshot.
func AtSnapshot(id int64) Position { return Position{kind: atSnapshot, snapshot: id} }

// AtTag is the snapshot that a tag or a branch names, or else the commit that has that wap.id. "wap:" in front asks only for the last.
func AtTag(name string) Position { return Position{kind: atTag, tag: name} }

// AtTime is the snapshot that was current at a time.
func AtTime(moment time.Time) Position { return Position{kind: atTime, time: moment} }

// AtCursor is the place just after the event that carried the cursor.
func AtCursor(cursor change.Cursor) Position { return Position{kind: atCursor, cursor: cursor} }

// ParsePosition reads "earliest", "current", "latest", a cursor, a snapshot ID, a
// time or a tag. "tag:" or "time:" in front settles what could be either.
func ParsePosition(text string, now time.Time) (Position, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	switch strings.ToLower(text) {
	case "":
		return Position{}, nil
	case "earliest":
		return Earliest(), nil
	case "current":
		return Current(), nil
	case "latest":
		return Latest(), nil
	}
	if name, ok := strings.CutPrefix(text, "tag:"); ok {
		return AtTag(name), nil
	}
	if change.LooksLikeCursor(text) {
		cursor, err := change.ParseCursor(text)
		return AtCursor(cursor), err
	}
	if id, err := strconv.ParseInt(text, 10, 64); err == nil {
		return Position{kind: atSnapshot, snapshot: id, tag: text}, nil
	} else if errors.Is(err, strconv.ErrRange) {
		return Position{}, change.Errorf(change.InvalidArgument, "%.40s is too long for a snapshot ID: feedd log lists the table's", text)
	}
	return parseTimeOrTag(text, now)
}

func parseTimeOrTag(text string, now time.Time) (Position, error) {
	spelled, onlyTime := strings.CutPrefix(text, "time:")
	moment, isTime, err := units.ParseTime(spelled, now)
	switch {
	case onlyTime && !isTime:
		return Position{}, change.Errorf(change.InvalidArgument, "%q is not a time: write one such as 2026-03-04T15:30:00Z, or 2h for two hours ago", spelled)
	case onlyTime:
		return AtTime(moment), err
	case isTime && err == nil:
		return Position{kind: atTime, time: moment, tag: text}, nil
	default:
		return Position{kind: atTag, tag: text, notATime: err}, nil
	}
}

// IsZero reports whether the position is not set.
func (p Position) IsZero() bool { return p.kind == unset }

// Or returns the position, or fallback if it is not set.
func (p Position) Or(fallback Position) Position {
	if p.IsZero() {
		return fallback
	}
	return p
}

// Cursor returns the cursor of a position that is one.
func (p Position) Cursor() (_ change.Cursor, is bool) { return p.cursor, p.kind == atCursor }

// IsFixed reports whether the position is a snapshot ID or a cursor, which stands for one place in one table for ever.
func (p Position) IsFixed() bool { return p.kind == atSnapshot || p.kind == atCursor }

// String returns text that [ParsePosition] reads.
func (p Position) String() string {
	switch p.kind {
	case atEarliest:
		return "earliest"
	case atCurrent, atReset:
		return "current"
	case atLatest:
		return "latest"
	case atSnapshot:
		return strconv.FormatInt(p.snapshot, 10)
	case atTag:
		return "tag:" + p.tag
	case atTime:
		return "time:" + p.time.UTC().Format(time.RFC3339Nano)
	case atCursor:
		return p.cursor.String()
	default:
		return ""
	}
}
