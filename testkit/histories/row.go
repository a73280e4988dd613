package histories

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/feedd/feedd/change"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// The IDs of the columns that are never dropped.
const (
	idField = iota + 1
	partField
	numberField
)

// Secret starts the values of the secret column, and no others.
const Secret = "SECRET"

// row holds values by field ID, and a struct's as another row. It lacks the fields that were added after it.
type row map[int]any

func (r row) named(fields []change.Field) tw.Row {
	out := tw.Row{}
	for _, field := range fields {
		value := r.value(field)
		if inner, ok := value.(row); ok {
			value = inner.named(field.Type.Fields)
		}
		out[field.Name] = value
	}
	return out
}

func (r row) value(field change.Field) any {
	value, written := r[field.ID]
	var initial int
	if !written && json.Unmarshal(field.InitialDefault, &initial) == nil {
		return initial
	}
	return value
}

func (r row) with(id int, value any) row {
	changed := maps.Clone(r)
	changed[id] = value
	return changed
}

func (h *History) named(rows []row) []tw.Row {
	out := make([]tw.Row, len(rows))
	for i, r := range rows {
		out[i] = r.named(h.Schema().Fields)
	}
	return out
}

// randomValue draws from few values, so that rows and keys collide.
func (h *History) randomValue(t change.Type) any {
	if h.random.IntN(5) == 0 {
		return nil
	}
	switch t.Kind {
	case change.Int, change.Long:
		return h.random.IntN(5) - 1
	case change.Float, change.Double:
		return pick[any](h, 0.0, 1.5, -2.25, "NaN", "Infinity")
	case change.List:
		return pick(h, []any{}, []any{"a"}, []any{"a", nil, "b"})
	case change.Struct:
		return h.randomRow(t.Fields)
	default:
		return pick(h, "", "a", "ab", "é")
	}
}

func (h *History) randomRow(fields []change.Field) row {
	r := row{}
	for _, field := range fields {
		if r[field.ID] = h.randomValue(field.Type); field.ID == h.SecretField {
			r[field.ID] = Secret + pick(h, "1", "2")
		}
	}
	return r
}

// newRows returns at least one row. In a keyed table, their IDs differ from each other's and from those of taken.
func (h *History) newRows(taken []row) (rows []row) {
	used := map[any]bool{}
	for _, r := range taken {
		used[r[idField]] = true
	}
	for range 1 + h.random.IntN(h.options.Rows) {
		r, id := h.randomRow(h.Schema().Fields), h.random.IntN(4*h.options.Rows)
		for h.options.Keyed && used[id] {
			id++
		}
		r[idField], used[id] = id, true
		rows = append(rows, r)
		if !h.options.Keyed && h.random.IntN(3) == 0 {
			rows = append(rows, pick(h, slices.Concat(rows, taken)...))
		}
	}
	return rows
}

// someIDs returns the IDs of a few of the rows, and one that may be nobody's.
func (h *History) someIDs(rows []row) []any {
	ids := []any{h.random.IntN(4 * h.options.Rows)}
	for range 1 + h.random.IntN(h.options.Rows/2+1) {
		ids = append(ids, pick(h, rows...)[idField])
	}
	return ids
}

func withoutIDs(rows []row, ids []any) []row {
	return slices.DeleteFunc(rows, func(r row) bool { return slices.Contains(ids, r[idField]) })
}
