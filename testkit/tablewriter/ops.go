package tablewriter

import (
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
)

// Mode says how rows leave their files.
type Mode int

const (
	// CopyOnWrite rewrites each file that holds a matching row.
	CopyOnWrite Mode = iota
	// MergeOnRead writes position delete files in format version 2, and deletion vectors in version 3.
	MergeOnRead
)

// Append adds rows, in one file for each partition.
func Append(rows ...Row) Op {
	return func(c *commit) error {
		c.changed = true
		return c.addRows(rows)
	}
}

// AppendBatch adds a batch of [Writer.Schema]'s Arrow schema, in one file for each partition. Its rows are not
// kept, so a table may have millions; only [DeleteAt], [DeleteKeys], [DeleteKeyBatch], [Upsert] and [Remove] can remove them.
func AppendBatch(batch arrow.RecordBatch) Op {
	return func(c *commit) error {
		c.changed = true
		return c.addBatch(Data, c.spec, c.schema, batch, false)
	}
}

// Lazy makes an op only when its turn comes, so that a commit of many batches holds one at a time.
func Lazy(makeOp func() Op) Op {
	return func(c *commit) error { return makeOp()(c) }
}

// Delete removes the rows that match.
func Delete(mode Mode, match func(Row) bool) Op { return UpdateFunc(mode, match, nil) }

// Update sets columns in the rows that match. In format version 3 they keep their row IDs.
func Update(mode Mode, match func(Row) bool, set Row) Op {
	return UpdateFunc(mode, match, func(row Row) { maps.Copy(row, set) })
}

// UpdateFunc is like [Update], with a function that changes each row in place.
func UpdateFunc(mode Mode, match func(Row) bool, edit func(Row)) Op {
	return func(c *commit) error {
		c.changed = true
		hit := map[*File]*roaring64.Bitmap{}
		var moved []Row
		for _, data := range c.live.with(Data) {
			rows, positions, err := c.editFile(data, mode, match, edit)
			if err != nil {
				return err
			}
			if positions.IsEmpty() {
				continue
			}
			if hit[data.File], moved = positions, append(moved, rows...); mode == CopyOnWrite {
				if err := c.addRows(rows); err != nil {
					return err
				}
			}
		}
		if mode == CopyOnWrite {
			c.remove(func(file *File) bool { return hit[file] != nil })
			return nil
		}
		if err := c.deletePositions(hit); err != nil {
			return err
		}
		return c.addRows(moved)
	}
}

// editFile returns the positions that match, and the rows to write anew.
func (c *commit) editFile(data entry, mode Mode, match func(Row) bool, edit func(Row)) (rows []Row, hit *roaring64.Bitmap, err error) {
	hit = roaring64.New()
	positions, err := c.live.livePositions(data)
	for _, position := range positions {
		row := data.row(c.schema.Fields, position)
		if !match(row) {
			if mode == CopyOnWrite {
				rows = append(rows, data.withLineage(row, position))
			}
			continue
		}
		if hit.AddInt(position); edit != nil {
			edit(row)
			rows = append(rows, data.withLineage(row, position))
			delete(row, lastUpdatedColumn)
		}
	}
	return rows, hit, err
}

// Compact rewrites data files, or all if none is given, without their deleted rows and under the
// current spec. Rewriting all also removes every delete file. Alone in a commit, it is a "replace".
func Compact(files ...*File) Op {
	return func(c *commit) error {
		c.rewritten = true
		chosen := func(file *File) bool { return len(files) == 0 || slices.Contains(files, file) }
		var rows []Row
		for _, data := range c.live.with(Data) {
			if !chosen(data.File) {
				continue
			}
			kept, _, err := c.editFile(data, CopyOnWrite, func(Row) bool { return false }, nil)
			if err != nil {
				return err
			}
			rows = append(rows, kept...)
		}
		c.remove(chosen)
		return c.addRows(rows)
	}
}

// Remove takes whole files out of the table. Removing a delete file brings its rows back.
func Remove(files ...*File) Op {
	return func(c *commit) error {
		c.changed = true
		c.remove(func(file *File) bool { return slices.Contains(files, file) })
		return nil
	}
}

// Add puts back files that were removed, under a new sequence number.
func Add(files ...*File) Op {
	return func(c *commit) error {
		c.changed = true
		c.add(files...)
		return nil
	}
}

// Truncate removes every file.
func Truncate() Op {
	return func(c *commit) error {
		c.changed = true
		c.remove(func(*File) bool { return true })
		return nil
	}
}

// CherryPick adds and removes the files that another snapshot did.
func CherryPick(id int64) Op {
	return func(c *commit) error {
		source := c.find(id)
		if source == nil {
			return fmt.Errorf("the table has no snapshot %d", id)
		}
		c.changed, c.next.Summary["source-snapshot-id"] = true, fmt.Sprint(id)
		c.remove(func(file *File) bool { return slices.Contains(source.removed, file) })
		c.add(source.added...)
		return nil
	}
}

// MergeManifests rewrites the snapshot's manifests as one for each spec and kind of content.
func MergeManifests() Op {
	return func(c *commit) error {
		c.rewritten, c.mergeManifests = true, true
		return nil
	}
}

// Summary states an entry of the snapshot's summary, true or not, such as "operation".
func Summary(name, value string) Op {
	return func(c *commit) error {
		c.next.Summary[name] = value
		return nil
	}
}

func (c *commit) addRows(rows []Row) error {
	schema := c.schema
	if slices.ContainsFunc(rows, func(row Row) bool { return row[rowIDColumn] != nil }) {
		schema = &change.Schema{Fields: slices.Concat(schema.Fields, lineageFields())}
	}
	batch, err := Batch(schema, rows)
	if err != nil {
		return err
	}
	return c.addBatch(Data, c.spec, schema, batch, true)
}

func (c *commit) addBatch(content Content, by *spec, schema *change.Schema, batch arrow.RecordBatch, keep bool) error {
	if err := checkColumns(schema, batch); err != nil {
		return err
	}
	groups, err := by.split(schema, batch)
	if err != nil {
		return err
	}
	for _, g := range groups {
		file, err := c.writeParquet(content, schema, batch, g)
		if err != nil {
			return err
		}
		if !keep {
			file.batch, file.picked = nil, nil
		}
		c.add(file)
	}
	return nil
}

func checkColumns(schema *change.Schema, batch arrow.RecordBatch) error {
	if !slices.EqualFunc(schema.Fields, batch.Columns(), func(field change.Field, column arrow.Array) bool {
		return field.Type.Arrow().ID() == column.DataType().ID()
	}) {
		return fmt.Errorf("a batch has the %s, but needs the %s", batch.Schema(), schema.Arrow())
	}
	return nil
}
