package subject

import (
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

// cell reaches one field of a row. It has no path if the step's schema lacks the field.
type cell struct {
	path  []int
	spell values.Appender
}

func newCell(schema *change.Schema, id int, spelling func(change.Type) values.Appender) cell {
	column, ok := schema.Column(id)
	if !ok || column.Repeated {
		return cell{}
	}
	return cell{column.Indexes, spelling(column.Type)}
}

// Router hashes keys and spells routing tokens. It is for one goroutine.
type Router struct {
	columns []cell
	shards  uint64
	key     []cell
	scratch []byte
}

// NewRouter returns the router of a step's rows. Without shards, the key that it hashes is the step's.
func NewRouter(step *change.Step, routing Routing) *Router {
	r := &Router{shards: uint64(routing.Shards)}
	for _, id := range routing.Columns {
		r.columns = append(r.columns, newCell(step.Schema, id, values.Text))
	}
	key := routing.Key
	if routing.Shards == 0 {
		key = slices.Sorted(slices.Values(step.Key.FieldIDs))
	}
	for _, id := range key {
		r.key = append(r.key, newCell(step.Schema, id, values.JSON))
	}
	return r
}

// Routes reports whether rows have any routing token.
func (r *Router) Routes() bool { return len(r.columns) > 0 || r.shards > 0 }

// Keyed reports whether rows have a key to hash.
func (r *Router) Keyed() bool { return len(r.key) > 0 }

// Hash is XXH3-64 of the key's values as JSON, with commas between them. Leaving nulls out
// keeps the hash of a row from before a key column was added.
func (r *Router) Hash(image arrow.RecordBatch, row int) (_ uint64, err error) {
	r.scratch = r.scratch[:0]
	for _, c := range r.key {
		column := values.Nested(image, c.path, row)
		if column == nil {
			continue
		}
		if len(r.scratch) > 0 {
			r.scratch = append(r.scratch, ',')
		}
		if r.scratch, err = c.spell(r.scratch, column, row); err != nil {
			return 0, err
		}
	}
	return xxh3.Hash(r.scratch), nil
}

// AppendTokens adds the routing tokens of a row's image, each after a dot.
func (r *Router) AppendTokens(dst []byte, image arrow.RecordBatch, row int) (_ []byte, err error) {
	for _, c := range r.columns {
		dst = append(dst, '.')
		column := values.Nested(image, c.path, row)
		if column == nil {
			dst = append(dst, Absent...)
			continue
		}
		if r.scratch, err = c.spell(r.scratch[:0], column, row); err != nil {
			return dst, err
		}
		dst = AppendRoute(dst, r.scratch)
	}
	if r.shards == 0 {
		return dst, nil
	}
	hash, err := r.Hash(image, row)
	return strconv.AppendUint(append(dst, '.'), hash%r.shards, 10), err
}
