package natsfeed

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/internal/wire/subject"
)

// Route is one worker's share of a table that is published with route_columns or shards. The worker gets
// the feed of those rows: one that is updated into the share is an insert, and out of it a delete.
// It also gets every truncate, schema and commit event, whose counts are the whole table's.
//
//	Route{Columns: []string{"origin"}, Where: map[string]any{"origin": "LHR"}}
//	Route{Shards: 8, Shard: new(3)}
type Route struct {
	// Columns and Shards repeat the route_columns and shards of the table's stream.
	Columns []string
	Shards  int
	// Where has the value that some of the Columns must have: nil for null, an integer, a bool,
	// or a string with the value as JSON spells it, without quotes.
	Where map[string]any
	// Shard is from 0 to Shards-1. Nil takes every shard.
	Shard *int
}

const anyToken = "*"

// share is a route as the tokens that follow the operation in a subject. It has none if it takes every row.
type share struct {
	columns, tokens []string
	shards          int
}

func (r Route) share() (share, error) {
	s := share{columns: r.Columns, shards: r.Shards, tokens: slices.Repeat([]string{anyToken}, len(r.Columns))}
	for column, value := range r.Where {
		at := slices.Index(r.Columns, column)
		if at < 0 {
			return s, change.Errorf(change.InvalidArgument, "the route's Where names %q, which is not among its Columns%s", column, names.Suggestion(column, r.Columns))
		}
		switch value.(type) {
		case nil:
			s.tokens[at] = subject.Absent
		case string, bool, int, int8, int16, int32, int64, uint, uint8, uint16, uint32, uint64:
			s.tokens[at] = string(subject.AppendRoute(nil, fmt.Append(nil, value)))
		default:
			return s, change.Errorf(change.InvalidArgument, "the route's value for %q is a %T: give it as a string, spelled as in JSON", column, value)
		}
	}
	switch {
	case r.Shard != nil && (*r.Shard < 0 || *r.Shard >= r.Shards):
		return s, change.Errorf(change.InvalidArgument, "there is no shard %d of %d: set the route's Shards, and count from 0", *r.Shard, r.Shards)
	case r.Shard != nil:
		s.tokens = append(s.tokens, strconv.Itoa(*r.Shard))
	case len(r.Where) == 0:
		return share{}, nil
	case r.Shards > 0:
		s.tokens = append(s.tokens, anyToken)
	}
	return s, nil
}

func (s share) isWhole() bool { return len(s.tokens) == 0 }

func (s share) isOneShard() bool { return s.shards > 0 && s.tokens[len(s.tokens)-1] != anyToken }

func (s share) String() string {
	if s.isOneShard() {
		return strings.Join(s.tokens, ".") + "/" + strconv.Itoa(s.shards)
	}
	return strings.Join(s.tokens, ".")
}

// filters returns the share's subjects. They include those of a stream that is routed in another way, with
// other numbers of tokens or more shards, so that a wrong route is an error instead of a feed that lacks rows.
func (s share) filters(table string) []string {
	if s.isWhole() {
		return nil
	}
	op, count := table+".*", len(s.tokens)
	filters := []string{op + "." + strings.Join(s.tokens, "."), op + strings.Repeat(".*", count) + ".>"}
	for fewer := range count {
		filters = append(filters, op+strings.Repeat(".*", fewer))
	}
	if s.isOneShard() {
		filters = append(filters, op+strings.Repeat(".*", count-1)+"."+strconv.Itoa(s.shards))
	}
	return filters
}

func (s share) marks() map[string]string {
	if s.isWhole() {
		return nil
	}
	return map[string]string{subject.ReaderMark: "1"}
}

func (s share) takes(tokens []string) bool {
	return slices.EqualFunc(s.tokens, tokens, func(own, token string) bool { return own == anyToken || own == token })
}

// check refuses a step's [subject.HeaderRouting] that is not the share's. Held is the reader's so far, whose fields may be renamed by now.
func (s share) check(header, held string, schema *change.Schema) error {
	if header == "" || header == held {
		return nil
	}
	routing, err := subject.ParseRouting(header)
	if err != nil {
		return err
	}
	fits := len(routing.Columns) == len(s.columns) && (routing.Shards > 0) == (s.shards > 0) && (!s.isOneShard() || routing.Shards == s.shards)
	known, _ := subject.ParseRouting(held)
	for i := 0; fits && i < len(s.columns); i++ {
		id := routing.Columns[i]
		if _, exists := schema.Column(id); s.tokens[i] == anyToken || !exists || i < len(known.Columns) && known.Columns[i] == id {
			continue
		}
		// To a new reader, a name that no field has may be a former one.
		named, err := names.Column(schema, s.columns[i])
		fits = err == nil && named.ID == id || err != nil && held == ""
	}
	if !fits {
		return misrouted("the stream, with the routing " + strconv.Quote(header) + ",")
	}
	return nil
}

func misrouted(what string) error {
	return change.Errorf(change.InvalidArgument, "%s is not routed as the request says: give Route the route_columns and shards of the table's stream", what)
}

// expects reports whether a stream that is routed as the share says could have sent it the message.
func (s share) expects(prefix string, message jetstream.Msg) bool {
	if s.isWhole() {
		return true
	}
	parts, err := subject.Parse(prefix, message.Subject())
	if err != nil || !parts.Op.IsRow() {
		return err == nil
	}
	if !s.takes(parts.Route) {
		return false
	}
	key, err := strconv.ParseUint(message.Headers().Get(subject.HeaderKey), 16, 64)
	return err != nil || !s.isOneShard() || strconv.FormatUint(key%uint64(s.shards), 10) == parts.Route[len(parts.Route)-1]
}
