package histories

import (
	"fmt"

	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// These are what some real writers do. [History.Act] leaves them out.

// CompactWrongly makes a commit that says it is a compaction, and loses rows, adds rows, or brings deleted ones back.
func (h *History) CompactWrongly() {
	rows := h.current()
	switch choice := h.random.IntN(3); {
	case choice == 0 && len(rows) > 0 && h.version > 1:
		older := h.Files(tw.EqualityDeletes)
		h.deleteByEquality()
		h.commit("compaction that forgets those deletes", rows, tw.Remove(h.Files(tw.EqualityDeletes)[len(older):]...), tw.Compact(), tw.ClaimCompaction())
	case choice == 1 && len(rows) > 0:
		ids := h.someIDs(rows)
		h.commit(fmt.Sprintf("compaction that loses %v", ids), withoutIDs(rows, ids), tw.Delete(tw.CopyOnWrite, tw.Where("id", ids...)), tw.Compact(), tw.ClaimCompaction())
	default:
		added := h.newRows(rows)
		h.commit("compaction that adds rows", append(rows, added...), tw.Append(h.named(added)...), tw.Compact(), tw.ClaimCompaction())
	}
}

// OverwriteInTwo empties the table and fills it again, in two snapshots of one catalog commit, as PyIceberg does.
func (h *History) OverwriteInTwo() {
	h.Transaction(func() {
		h.commit("first half of an overwrite", nil, tw.Truncate())
		h.append()
	})
}

// ReuseHeadID replaces the head, which has the given parent, by an append with the same ID. The model keeps the old rows under the ID former.
func (h *History) ReuseHeadID(parent, former int64) {
	id, rows := h.Head(), h.rows[parent]
	added := h.newRows(rows)
	h.rows[former], h.rows[id] = h.rows[id], append(rows[:len(rows):len(rows)], added...)
	h.ReuseHead(tw.Append(h.named(added)...))
	h.note("%d: rolled back, and its ID given to an append, leaving %d rows", id, len(h.rows[id]))
}

// RenameSecret gives the secret column another name.
func (h *History) RenameSecret() {
	h.RenameColumn(h.fieldName(h.SecretField), fmt.Sprint("c", len(h.log)))
	h.note("the secret column is now %s", h.fieldName(h.SecretField))
}

// AppendRows makes one snapshot that only adds rows.
func (h *History) AppendRows() { h.append() }
