package tablewriter

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
)

// Op is part of a commit. It sees the table as the ops before it left it.
type Op func(*commit) error

// commit is a snapshot under way.
type commit struct {
	*Writer
	next           *snapshot
	parent         *snapshot
	live           state
	rewritten      bool // some op moved rows without changing them
	changed        bool // some op changed rows
	mergeManifests bool
}

// Commit makes one snapshot on main, and returns its ID.
func (w *Writer) Commit(ops ...Op) int64 { return w.CommitOn(mainBranch, ops...) }

// Append commits new rows to main.
func (w *Writer) Append(rows ...Row) int64 { return w.Commit(Append(rows...)) }

// CommitOn makes one snapshot on a branch. A new branch starts from main.
func (w *Writer) CommitOn(branch string, ops ...Op) (id int64) {
	w.publish(func() (err error) {
		if id, err = w.commit(cmp.Or(w.refs[branch].SnapshotID, w.Head()), ops); err == nil {
			w.point(branch, "branch", id, w.updated)
		}
		return err
	})
	return id
}

// Stage makes a snapshot that follows main's head but is on no branch. See [CherryPick] and [Writer.SetHead].
func (w *Writer) Stage(ops ...Op) (id int64) {
	w.publish(func() (err error) {
		id, err = w.commit(w.Head(), ops)
		return err
	})
	return id
}

// Replace does REPLACE TABLE: it takes the options' columns and partitions, and starts main again from no parent.
func (w *Writer) Replace(options Options, ops ...Op) (id int64) {
	w.Transaction(func() {
		w.try(func() error { return w.define(options) })
		delete(w.refs, mainBranch)
		id = w.Commit(ops...)
	})
	return id
}

func (w *Writer) commit(parent int64, ops []Op) (int64, error) {
	next := &snapshot{ID: 1 + w.random.Int64N(math.MaxInt64), Parent: parent, SchemaID: w.schema.ID, Summary: map[string]string{}}
	if w.format > 1 {
		next.Sequence = w.lastSequence + 1
	}
	c := &commit{Writer: w, next: next, parent: w.find(parent)}
	c.live = stateOf(c.parent)
	for _, op := range ops {
		if err := op(c); err != nil {
			return 0, err
		}
	}
	next.Millis = w.tick()
	stated := next.Summary
	next.Summary = c.summary()
	maps.Copy(next.Summary, stated)
	if err := c.writeManifests(); err != nil {
		return 0, err
	}
	w.lastSequence, w.snapshots = next.Sequence, append(w.snapshots, next)
	return next.ID, nil
}

func (c *commit) add(files ...*File) {
	for _, file := range files {
		c.next.added = append(c.next.added, file)
		c.live = append(c.live, entry{File: file, addedBy: c.next.ID, sequence: c.next.Sequence, firstRowID: unassigned})
	}
}

// remove takes out the live files that match, and the vectors of those that are data files.
func (c *commit) remove(match func(*File) bool) {
	gone := map[string]bool{}
	for _, e := range c.live {
		gone[e.Path] = e.Content == Data && match(e.File)
	}
	c.live = slices.DeleteFunc(c.live, func(e entry) bool {
		if !gone[e.vectorOf] && !match(e.File) {
			return false
		}
		if at := slices.Index(c.next.added, e.File); at >= 0 {
			c.next.added = slices.Delete(c.next.added, at, at+1)
		} else {
			c.next.removed = append(c.next.removed, e.File)
		}
		return true
	})
}

// tally counts files and rows by their content.
type tally struct{ files, rows [EqualityDeletes + 1]int64 }

func (t *tally) add(files ...*File) {
	for _, file := range files {
		t.files[file.Content]++
		t.rows[file.Content] += file.Rows
	}
}

func (t *tally) deleteFiles() int64 { return t.files[PositionDeletes] + t.files[EqualityDeletes] }

func (c *commit) summary() map[string]string {
	var added, removed, total tally
	added.add(c.next.added...)
	removed.add(c.next.removed...)
	for _, e := range c.live {
		total.add(e.File)
	}
	summary := map[string]string{"operation": "overwrite"}
	switch {
	case c.rewritten && !c.changed:
		summary["operation"] = "replace"
	case len(c.next.removed) == 0 && added.deleteFiles() == 0:
		summary["operation"] = "append"
	case added.files[Data] == 0:
		summary["operation"] = "delete"
	}
	for name, count := range map[string]int64{
		"added-data-files": added.files[Data], "added-records": added.rows[Data], "added-delete-files": added.deleteFiles(),
		"added-position-deletes": added.rows[PositionDeletes], "added-equality-deletes": added.rows[EqualityDeletes],
		"deleted-data-files": removed.files[Data], "deleted-records": removed.rows[Data], "removed-delete-files": removed.deleteFiles(),
		"total-data-files": total.files[Data], "total-records": total.rows[Data], "total-delete-files": total.deleteFiles(),
		"total-position-deletes": total.rows[PositionDeletes], "total-equality-deletes": total.rows[EqualityDeletes],
	} {
		if count > 0 || name[:5] == "total" {
			summary[name] = strconv.FormatInt(count, 10)
		}
	}
	return summary
}
