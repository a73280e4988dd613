package tablewriter

import (
	"slices"

	"github.com/feedd/feedd/change"
)

// UnderstateBounds records each column's lower bound as its upper one too, for the files that the commit has added so far.
func UnderstateBounds() Op {
	return func(c *commit) error {
		for _, file := range c.next.added {
			for i := range file.stats {
				file.stats[i].upper = file.stats[i].lower
			}
		}
		return nil
	}
}

// Misplace lists the files that the commit has added so far in the partition of another file.
func Misplace(beside *File) Op {
	return func(c *commit) error {
		for _, file := range c.next.added {
			file.partition = beside.partition
		}
		return nil
	}
}

// ClaimCompaction has the commit say that it changes no row, whatever it does.
func ClaimCompaction() Op {
	return func(c *commit) error {
		c.next.Summary["operation"] = "replace"
		return nil
	}
}

// ReuseHead takes main's head back and out of the metadata, and gives its ID to a new commit, as Paimon does. No other ref or snapshot may need the head.
func (w *Writer) ReuseHead(ops ...Op) (id int64) {
	w.Transaction(func() {
		abandoned := w.find(w.Head())
		w.snapshots = slices.DeleteFunc(w.snapshots, func(s *snapshot) bool { return s == abandoned })
		w.snapshotLog = slices.DeleteFunc(w.snapshotLog, func(e snapshotLogEntry) bool { return e.SnapshotID == abandoned.ID })
		w.refs[mainBranch] = ref{SnapshotID: abandoned.Parent, Type: "branch"}
		id = w.Commit(append([]Op{func(c *commit) error { c.next.ID = abandoned.ID; return nil }}, ops...)...)
	})
	return id
}

// CleanSchemas removes the schemas that neither the table nor a snapshot has, as Iceberg's clean_expired_metadata does.
func (w *Writer) CleanSchemas() {
	w.publish(func() error {
		w.schemas = slices.DeleteFunc(slices.Clone(w.schemas), func(schema *change.Schema) bool {
			return schema != w.schema && !slices.ContainsFunc(w.snapshots, func(s *snapshot) bool { return s.SchemaID == schema.ID })
		})
		return nil
	})
}

// Misstate records a wrong row count and size for the files that the commit has added so far.
func Misstate(rows, size int64) Op {
	return func(c *commit) error {
		for _, file := range c.next.added {
			file.Rows, file.Size = rows, size
		}
		return nil
	}
}
