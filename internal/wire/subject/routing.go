package subject

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
)

// Routing names the fields that give a row its routing tokens: one for each of Columns, then a shard by Key.
type Routing struct {
	Columns, Key []int
	Shards       int
}

// RoutingOf returns a step's routing. The fallback is the key of a step that has no lasting one.
func RoutingOf(step *change.Step, columns []int, shards int, fallback []int) (Routing, error) {
	if shards == 0 {
		return Routing{Columns: columns}, nil
	}
	key := step.Schema.IdentifierFieldIDs
	// A key found in one step's equality deletes is missing from the next, and would move rows between shards.
	if step.Key.Source == change.KeyFromOption {
		key = step.Key.FieldIDs
	} else if len(key) == 0 {
		key = fallback
	}
	if len(key) == 0 {
		return Routing{}, change.Errorf(change.InvalidArgument, "shards need a key, and snapshot %s has no identifier fields: set the table's key, or leave shards out", step.To())
	}
	return Routing{Columns: columns, Key: slices.Sorted(slices.Values(key)), Shards: shards}, nil
}

// Header returns the value of [HeaderRouting], such as "columns=2:string;key=1:long;shards=8", or "" if rows have no tokens.
// Two steps with the same value give a row the same route, so it has the type of each field that the schema has.
func (r Routing) Header(schema *change.Schema) string {
	var parts []string
	if len(r.Columns) > 0 {
		parts = append(parts, "columns="+spellFields(r.Columns, schema))
	}
	if r.Shards > 0 {
		parts = append(parts, "key="+spellFields(r.Key, schema), "shards="+strconv.Itoa(r.Shards))
	}
	return strings.Join(parts, ";")
}

func spellFields(ids []int, schema *change.Schema) string {
	fields := make([]string, len(ids))
	for i, id := range ids {
		fields[i] = strconv.Itoa(id)
		switch column, ok := schema.Column(id); {
		case ok && column.Type.Kind == change.Int: // widening it changes no token
			fields[i] += ":" + string(change.Long)
		case ok && column.Type.IsNested(): // a key's hash covers the names and values within it
			fields[i] += fmt.Sprintf(":%s-%x", column.Type.Kind, xxh3.HashString(column.Type.String()))
		case ok:
			fields[i] += ":" + string(column.Type.Kind)
		}
	}
	return strings.Join(fields, ",")
}

// ParseRouting reads [HeaderRouting].
func ParseRouting(text string) (r Routing, err error) {
	for part := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ';' }) {
		switch name, value, _ := strings.Cut(part, "="); name {
		case "columns":
			r.Columns, err = parseFields(value)
		case "key":
			r.Key, err = parseFields(value)
		case "shards":
			r.Shards, err = strconv.Atoi(value)
		}
		if err != nil || r.Shards < 0 {
			return Routing{}, change.Errorf(change.Damaged, "a message's %s header is %.80q", HeaderRouting, text)
		}
	}
	return r, nil
}

func parseFields(text string) (ids []int, _ error) {
	for field := range strings.SplitSeq(text, ",") {
		digits, _, _ := strings.Cut(field, ":")
		id, err := strconv.Atoi(digits)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// StartOver returns the start of a backfill or a reset that ends in the same rows as the cursor's step.
func StartOver(step change.Cursor, kind change.StepKind) change.Cursor {
	step.Kind, step.From, step.Announces, step.Delivered, step.Done = kind, change.SnapshotRef{}, true, 0, false
	return step
}
