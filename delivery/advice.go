package delivery

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/journal"
)

// Command returns a "feedd checkpoint" command for one reader, between backquotes. The flags find its store.
func Command(verb string, key checkpoint.Key, flags []string, more ...string) string {
	words := slices.Concat([]string{"feedd", "checkpoint", verb, key.Table}, more)
	if key.Kind != journal.Publisher {
		words = append(words, "--kind", key.Kind)
	}
	if key.Name != "" {
		words = append(words, "--name", key.Name)
	}
	return ShellText(append(words, flags...))
}

// ShellText returns a command between backquotes, ready to be pasted.
func ShellText(words []string) string {
	for i, word := range words {
		if strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:/@") != "" {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return "`" + strings.Join(words, " ") + "`"
}

// Advise adds the way out to an error that says that a reader cannot go on from its journal.
func Advise(err error, key checkpoint.Key, flags []string) error {
	switch {
	case errors.Is(err, checkpoint.ErrUnreadable):
		return fmt.Errorf("%w with %s", err, Command("delete", key, flags))
	case cannotGoOn(err):
		return fmt.Errorf("%w; to go on with truncate and the table's rows, run %s", err, Command("move", key, flags, "--to", "current"))
	default:
		return err
	}
}

// RefuseCopy returns an error if a journal may be older than what its destination has had.
func RefuseCopy(j *journal.Journal, flags []string) error {
	if !j.Copied || j.Reset {
		return nil
	}
	return change.Errorf(change.Damaged,
		"the %s is a copy, and its consumers may have had more than it knows of: if the data folder was restored, start over with %s; if it was only moved, run %s",
		j.Key, Command("reset", j.Key, flags), ShellText(append([]string{"feedd", "checkpoint", "confirm"}, flags...)))
}

// cannotGoOn reports whether only starting over, or putting the settings back, gets a reader further.
func cannotGoOn(err error) bool {
	reason := change.ReasonOf(err)
	return reason == change.BadCursor || reason == change.ColumnDropped || change.IsLost(err)
}

// RefuseInside returns an error for a cursor at which a stream cannot start.
func RefuseInside(at change.Cursor) error {
	if at.Done || at.Delivered == 0 {
		return nil
	}
	return change.Errorf(change.InvalidArgument, "a stream takes whole steps, and the cursor is inside one: use a commit event's cursor, or a snapshot ID")
}
