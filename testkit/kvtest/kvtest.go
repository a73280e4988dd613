// Package kvtest reads and edits what sinks keep in Kafka, OpenSearch and Valkey, and fakes the last two in the test's process.
package kvtest

import (
	"encoding/json"

	"github.com/feedd/feedd/change"
)

// Store is a server. A target is a topic, an index or a prefix, and its rows have the key "id".
type Store interface {
	// Settings returns those of a sink, in YAML's flow style without braces.
	Settings(target string) string
	// Rows returns each row's JSON.
	Rows(target string) ([][]byte, error)
	// State returns the JSON in which the sink says where it is, or nil.
	State(target string) ([]byte, error)
	// Set writes a row as anyone might, or removes it for nil.
	Set(target string, id int, row []byte) error
	// Drop removes the target with all its rows.
	Drop(target string) error
}

// Cursor returns the place in a sink's state, or zero.
func Cursor(state []byte) change.Cursor {
	var parsed struct{ Cursor change.Cursor }
	_ = json.Unmarshal(state, &parsed)
	return parsed.Cursor
}

// Fault runs a fake's write, or does not, and says whether to answer. Nil runs and answers all.
type Fault func(write func()) (answered bool)

func (f Fault) do(write func()) bool {
	if f != nil {
		return f(write)
	}
	write()
	return true
}
