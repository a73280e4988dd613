package histories

import (
	"fmt"
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func (h *History) mode() (tw.Mode, string) {
	if h.version > 1 && h.random.IntN(3) > 0 {
		return tw.MergeOnRead, "merge-on-read"
	}
	return tw.CopyOnWrite, "copy-on-write"
}

func (h *History) append() {
	added := h.newRows(h.current())
	h.commit("append", append(h.current(), added...), tw.Append(h.named(added)...))
}

// overwrite replaces every file, and writes most of the rows again.
func (h *History) overwrite() {
	rows := withoutIDs(h.current(), h.someIDs(h.current()))
	rows = append(rows, h.newRows(rows)...)
	h.commit("overwrite", rows, tw.Truncate(), tw.Append(h.named(rows)...))
}

func (h *History) update() {
	rows, field := h.current(), h.someField(func(field change.Field) bool { return field.ID != idField })
	ids, value := h.someIDs(rows), h.randomValue(field.Type)
	for i, r := range rows {
		if slices.Contains(ids, r[idField]) {
			rows[i] = r.with(field.ID, value)
		}
	}
	mode, name := h.mode()
	set := row{field.ID: value}.named([]change.Field{field})
	h.commit(fmt.Sprintf("%s update of %v to %v", name, ids, set), rows, tw.Update(mode, tw.Where("id", ids...), set))
}

func (h *History) delete() {
	ids := h.someIDs(h.current())
	mode, name := h.mode()
	h.commit(fmt.Sprintf("%s delete of %v", name, ids), withoutIDs(h.current(), ids), tw.Delete(mode, tw.Where("id", ids...)))
}

// appendAndDelete deletes rows in the commit that adds them, as a streaming writer does.
func (h *History) appendAndDelete() {
	added := h.newRows(h.current())
	ids := h.someIDs(added)
	mode, name := h.mode()
	h.commit(fmt.Sprintf("append, and %s delete of %v", name, ids), withoutIDs(append(h.current(), added...), ids),
		tw.Append(h.named(added)...), tw.Delete(mode, tw.Where("id", ids...)))
}

func (h *History) upsert() {
	added := h.newRows(nil)
	var ids []any
	for _, r := range added {
		ids = append(ids, r[idField])
	}
	h.commit(fmt.Sprintf("upsert of %v", ids), append(withoutIDs(h.current(), ids), added...),
		tw.DeleteKeys([]string{"id"}, h.named(added)...), tw.Append(h.named(added)...))
}

// deleteByEquality uses two columns that may be null, and may later be dropped or widened.
func (h *History) deleteByEquality() {
	a := h.someField(func(field change.Field) bool { return !field.Type.IsNested() })
	b := h.someField(func(field change.Field) bool { return !field.Type.IsNested() && field.ID != a.ID })
	victim := pick(h, h.current()...)
	rows := slices.DeleteFunc(h.current(), func(r row) bool { return r.value(a) == victim.value(a) && r.value(b) == victim.value(b) })
	key := victim.named([]change.Field{a, b})
	h.commit(fmt.Sprintf("equality delete of %v", key), rows, tw.DeleteKeys([]string{a.Name, b.Name}, key))
}

// undoEqualityDelete brings rows back by removing the file that deleted them.
func (h *History) undoEqualityDelete() {
	rows, older := h.current(), h.Files(tw.EqualityDeletes)
	h.deleteByEquality()
	h.commit("removal of that delete file", rows, tw.Remove(h.Files(tw.EqualityDeletes)[len(older):]...))
}

// deleteInPartition deletes an ID in one partition, and spares it in the others.
func (h *History) deleteInPartition() {
	h.PartitionBy(h.fieldName(partField))
	h.commit("compaction into partitions", h.current(), tw.Compact())
	victim := pick(h, h.current()...).with(partField, pick(h, h.current()...)[partField])
	rows := slices.DeleteFunc(h.current(), func(r row) bool { return r[idField] == victim[idField] && r[partField] == victim[partField] })
	h.commit(fmt.Sprintf("equality delete of %v in partition %v", victim[idField], victim[partField]), rows,
		tw.DeleteKeysInPartition([]string{"id"}, h.named([]row{victim})...))
}

// addFilesAgain brings rows back by giving their files a sequence number above their equality delete's.
func (h *History) addFilesAgain() {
	h.commit("compaction", h.current(), tw.Compact())
	rows, files := h.current(), h.Files(tw.Data)
	h.deleteByEquality()
	h.commit("removal and return of every data file", rows, tw.Remove(files...), tw.Add(files...))
}

func (h *History) deleteNothing() {
	file := pick(h, h.Files(tw.Data)...)
	h.commit("delete of positions past a file's end", h.current(), tw.DeleteAt(file, uint64(file.Rows), 1<<32))
}

func (h *History) compact() {
	files := h.Files(tw.Data)
	h.commit("compaction", h.current(), pick(h, tw.Compact(), tw.Compact(pick(h, files...), pick(h, files...)), tw.MergeManifests()))
}

func (h *History) convertDeletes() {
	h.commit("conversion of deletes", h.current(), tw.ConvertDeletes())
}

func (h *History) cherryPick() {
	added := h.newRows(h.current())
	staged := h.Stage(tw.Append(h.named(added)...))
	h.rows[staged] = append(h.current(), added...)
	h.delete()
	h.commit(fmt.Sprintf("cherry-pick of %d", staged), append(h.current(), added...), tw.CherryPick(staged))
}

// moveHead goes to a recent snapshot: back, forward again, or across to another line.
func (h *History) moveHead() {
	others := slices.DeleteFunc(h.Snapshots(), func(id int64) bool { return id == h.Head() })
	h.SetHead(pick(h, others[max(0, len(others)-4):]...))
	h.note("head moves to %d", h.Head())
}

func (h *History) repartition() {
	part, number := h.RoutingColumns()
	spec := pick(h, nil, []string{part}, []string{"bucket[3](id)"}, []string{number}, []string{"truncate[1](" + part + ")", "truncate[16](id)"})
	if h.options.Secret && h.random.IntN(3) == 0 {
		spec = []string{h.fieldName(h.SecretField)}
	}
	h.PartitionBy(spec...)
	h.note("partition by %q", spec)
}

// Evolve changes the schema, and commits nothing.
func (h *History) Evolve() {
	field, fresh := h.someField(func(field change.Field) bool { return field.ID != idField }), fmt.Sprint("c", len(h.log))
	wider := map[change.Kind]string{change.Int: "long", change.Float: "double"}[field.Type.Kind]
	added := fresh + pick(h, " int", " string")
	if h.version == 3 && strings.HasSuffix(added, "int") {
		added += " default 7"
	}
	droppable := field.ID > numberField && field.ID != h.SecretField
	switch choice := h.random.IntN(6); {
	case choice == 0 && droppable:
		h.DropColumn(field.Name)
	case choice == 1 && droppable:
		// The name returns with a new ID, and so without its values.
		h.DropColumn(field.Name)
		h.AddColumn(field.Name + " string")
	case choice == 2:
		h.RenameColumn(field.Name, fresh)
	case choice == 3:
		h.MoveColumnFirst(field.Name)
	case wider != "":
		h.WidenColumn(field.Name, wider)
	case field.Type.Kind == change.Struct:
		h.AddColumn(field.Name + "." + added)
	default:
		h.AddColumn(added)
	}
	h.note("schema %s", change.Type{Kind: change.Struct, Fields: h.Schema().Fields})
}

func (h *History) someField(fits func(change.Field) bool) change.Field {
	return pick(h, slices.DeleteFunc(slices.Clone(h.Schema().Fields), func(field change.Field) bool { return !fits(field) })...)
}

// RoutingColumns returns today's names of two columns that are never dropped.
func (h *History) RoutingColumns() (part, number string) {
	return h.fieldName(partField), h.fieldName(numberField)
}

func (h *History) fieldName(id int) string {
	column, _ := h.Schema().Column(id)
	return column.Name
}
