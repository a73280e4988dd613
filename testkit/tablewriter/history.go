package tablewriter

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"
)

// Head returns the newest snapshot of main, or 0.
func (w *Writer) Head() int64 { return w.refs[mainBranch].SnapshotID }

// Snapshots returns every unexpired snapshot, in the order of their making.
func (w *Writer) Snapshots() (ids []int64) {
	for _, s := range w.snapshots {
		ids = append(ids, s.ID)
	}
	return ids
}

// Time returns when an unexpired snapshot was made.
func (w *Writer) Time(id int64) time.Time { return time.UnixMilli(w.find(id).Millis).UTC() }

// SetHead points main at any snapshot: a rollback, a roll-forward or a fast-forward.
func (w *Writer) SetHead(id int64) { w.Branch(mainBranch, id) }

// Bookmark returns a function that puts main and all the table's counters back as they are now, as assigning a Nessie branch does.
// Field IDs, schema IDs and sequence numbers are then given out again. The snapshots stay, and the head must not have expired.
func (w *Writer) Bookmark() (rewind func()) {
	saved, head := w.metadata, w.Head()
	return func() {
		w.format, w.lastSequence, w.nextRowID = saved.format, saved.lastSequence, saved.nextRowID
		w.schema, w.schemas, w.lastColumnID = saved.schema, slices.Clone(saved.schemas), saved.lastColumnID
		w.spec, w.specs, w.lastPartitionID = saved.spec, slices.Clone(saved.specs), saved.lastPartitionID
		w.SetHead(head)
	}
}

// Branch creates or moves a branch.
func (w *Writer) Branch(name string, id int64) { w.setRef(name, "branch", id) }

// Tag creates or moves a tag.
func (w *Writer) Tag(name string, id int64) { w.setRef(name, "tag", id) }

// RemoveRef removes a branch or a tag.
func (w *Writer) RemoveRef(name string) {
	w.publish(func() error {
		delete(w.refs, name)
		return nil
	})
}

// Expire removes snapshots, and deletes the files that no other snapshot needs. None may be a ref's own.
func (w *Writer) Expire(ids ...int64) {
	w.publish(func() error {
		for name, ref := range w.refs {
			if slices.Contains(ids, ref.SnapshotID) {
				return fmt.Errorf("snapshot %d cannot expire while %q points to it", ref.SnapshotID, name)
			}
		}
		w.snapshots = slices.DeleteFunc(w.snapshots, func(s *snapshot) bool { return slices.Contains(ids, s.ID) })
		// As Iceberg's Java library does, the log restarts after its last expired entry.
		for i, entry := range slices.Backward(w.snapshotLog) {
			if slices.Contains(ids, entry.SnapshotID) {
				w.snapshotLog = w.snapshotLog[i+1:]
				break
			}
		}
		return nil
	})
	if !w.inTransaction {
		w.try(w.deleteUnused)
	}
}

// KeepLast expires all snapshots but the newest n and those that a ref points to.
func (w *Writer) KeepLast(n int) {
	ids := w.Snapshots()
	ids = ids[:max(0, len(ids)-n)]
	for _, ref := range w.refs {
		ids = slices.DeleteFunc(ids, func(id int64) bool { return id == ref.SnapshotID })
	}
	w.Expire(ids...)
}

func (w *Writer) deleteUnused() (err error) {
	unused, seen := maps.Clone(w.written), map[*manifest]bool{}
	for _, s := range w.snapshots {
		delete(unused, s.ManifestList)
		for _, m := range s.manifests {
			if seen[m] {
				continue
			}
			seen[m] = true
			delete(unused, m.path)
			for _, e := range m.live {
				delete(unused, e.Path)
			}
		}
	}
	for path := range unused {
		delete(w.written, path)
		err = errors.Join(err, os.Remove(w.LocalPath(path)))
	}
	return err
}

func (w *Writer) setRef(name, kind string, id int64) {
	w.publish(func() error {
		if w.find(id) == nil {
			return fmt.Errorf("the table has no snapshot %d", id)
		}
		w.point(name, kind, id, w.tick())
		return nil
	})
}

func (w *Writer) point(name, kind string, id, millis int64) {
	w.refs[name] = ref{SnapshotID: id, Type: kind}
	if name == mainBranch {
		w.snapshotLog = append(w.snapshotLog, snapshotLogEntry{Millis: millis, SnapshotID: id})
	}
}

func (w *Writer) find(id int64) *snapshot {
	for _, s := range slices.Backward(w.snapshots) {
		if s.ID == id {
			return s
		}
	}
	return nil
}
