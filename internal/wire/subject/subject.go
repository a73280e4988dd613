// Package subject is the layout of a feed on NATS, which publisher and
// consumers share: subjects, stream names, headers and fragments.
//
// A subject is PREFIX.NAMESPACE.TABLE.OP, and then any routing tokens.
package subject

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/feedd/feedd/change"
)

const (
	// DefaultPrefix starts the subjects of live feeds.
	DefaultPrefix = "feedd"
	// Absent is the token for a table without a namespace, and for a null routing value.
	Absent = "_"
	// StreamMark is the key under which a stream's metadata says that feedd made it under that name.
	StreamMark = "feedd.stream"
	// maxRouteToken keeps subjects far below a server's max_control_line.
	maxRouteToken = 128
	maxPrefix     = 128
	empty         = "%"
)

// Table returns the tokens that start all of a table's subjects. The namespace is all of the name before its last dot.
func Table(prefix, name string) string {
	dot := strings.LastIndexByte(name, '.')
	if dot < 0 {
		return prefix + "." + Absent + "." + Escape(name)
	}
	return prefix + "." + Escape(name[:dot]) + "." + Escape(name[dot+1:])
}

// TableOf is the inverse of [Table], whatever the prefix. It returns "" for other text.
func TableOf(stem string) string {
	tokens := strings.Split(stem, ".")
	if len(tokens) < 3 {
		return ""
	}
	parts, _ := Parse(strings.Join(tokens[:len(tokens)-2], "."), stem+"."+change.OpCommit.String())
	return parts.Table
}

// All returns the wildcard for every message of a table.
func All(prefix, name string) string { return Table(prefix, name) + ".>" }

// Of returns the subject of an op, without routing tokens.
func Of(prefix, name string, op change.Op) string { return Table(prefix, name) + "." + op.String() }

// Parts is a subject taken apart.
type Parts struct {
	Table string
	Op    change.Op
	// Route holds the routing tokens, still escaped.
	Route []string
}

// Parse takes apart a subject that starts with prefix.
func Parse(prefix, subject string) (Parts, error) {
	rest, prefixed := strings.CutPrefix(subject, prefix+".")
	tokens := strings.Split(rest, ".")
	if !prefixed || len(tokens) < 3 {
		return Parts{}, change.Errorf(change.InvalidArgument, "%q is not a subject of the form %s.NAMESPACE.TABLE.OP", subject, prefix)
	}
	name, err := unescape(tokens[1])
	if err != nil {
		return Parts{}, err
	}
	if tokens[0] != Absent {
		namespace, err := unescape(tokens[0])
		if err != nil {
			return Parts{}, err
		}
		name = namespace + "." + name
	}
	op, err := change.ParseOp(tokens[2])
	return Parts{Table: name, Op: op, Route: tokens[3:]}, err
}

// CheckPrefix refuses a prefix that is not plain tokens joined by dots.
func CheckPrefix(prefix string) error {
	for token := range strings.SplitSeq(prefix, ".") {
		if token == "" || len(prefix) > maxPrefix || strings.HasPrefix(prefix, "_INBOX") || strings.ContainsFunc(token, func(r rune) bool { return !isPlain(r) }) {
			return change.Errorf(change.InvalidArgument,
				"%q cannot start a subject: use at most %d letters, digits, '-' and '_', with single dots between tokens, and not _INBOX", prefix, maxPrefix)
		}
	}
	return nil
}

// StreamName names one incarnation of a table's stream. The name only helps people: programs use [FindStream].
func StreamName(prefix, table, incarnation string) string {
	readable := strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && isPlain(r) {
			return r
		}
		return '_'
	}, prefix+"_"+table)
	return fmt.Sprintf("%.64s_%s", readable, incarnation)
}
