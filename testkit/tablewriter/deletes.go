package tablewriter

import (
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
)

var errNoDeleteFiles = errors.New("format version 1 has no delete files")

// DeleteAt deletes positions of a data file, as [MergeOnRead] does. They need not be live, or exist.
func DeleteAt(file *File, positions ...uint64) Op {
	return func(c *commit) error {
		c.changed = true
		return c.deletePositions(map[*File]*roaring64.Bitmap{file: roaring64.BitmapOf(positions...)})
	}
}

// DeleteKeys writes equality deletes on top-level columns; nil means the identifier fields. The rows' other
// columns are ignored. They delete matching rows of earlier commits, in every partition.
func DeleteKeys(columns []string, rows ...Row) Op {
	return func(c *commit) error {
		key, batch, err := c.keyBatch(columns, rows)
		if err != nil {
			return err
		}
		return c.addBatch(EqualityDeletes, c.specForDeletes(key), key, batch, true)
	}
}

// DeleteKeyBatch is like [DeleteKeys], for a batch of just those columns in the table's order.
func DeleteKeyBatch(columns []string, batch arrow.RecordBatch) Op {
	return func(c *commit) error {
		key, _, err := c.keyBatch(columns, nil)
		if err != nil {
			return err
		}
		return c.addBatch(EqualityDeletes, c.specForDeletes(key), key, batch, false)
	}
}

// DeleteKeysInPartition is like [DeleteKeys], but each whole row deletes only in its partition of the current spec.
func DeleteKeysInPartition(columns []string, rows ...Row) Op {
	return func(c *commit) error {
		key, keys, err := c.keyBatch(columns, rows)
		if err != nil {
			return err
		}
		whole, err := Batch(c.schema, rows)
		if err != nil {
			return err
		}
		groups, err := c.spec.split(c.schema, whole)
		for _, g := range groups {
			file, err := c.writeParquet(EqualityDeletes, key, keys, g)
			if err != nil {
				return err
			}
			c.add(file)
		}
		return err
	}
}

// Upsert deletes the rows' identifier fields by equality and appends the rows, as Flink does.
func Upsert(rows ...Row) Op {
	return func(c *commit) error {
		if err := DeleteKeys(nil, rows...)(c); err != nil {
			return err
		}
		return c.addRows(rows)
	}
}

// ConvertDeletes replaces all delete files with position deletes or vectors for the same rows.
func ConvertDeletes() Op {
	return func(c *commit) error {
		c.rewritten = true
		dead := map[*File]*roaring64.Bitmap{}
		for _, data := range c.live.with(Data) {
			live, err := c.live.livePositions(data)
			if err != nil {
				return err
			}
			positions := roaring64.New()
			positions.AddRange(0, uint64(data.Rows))
			for _, position := range live {
				positions.Remove(uint64(position))
			}
			if !positions.IsEmpty() {
				dead[data.File] = positions
			}
		}
		c.remove(func(file *File) bool { return file.Content != Data })
		return c.deletePositions(dead)
	}
}

func (c *commit) keyBatch(columns []string, rows []Row) (*change.Schema, arrow.RecordBatch, error) {
	if c.format == 1 {
		return nil, nil, errNoDeleteFiles
	}
	c.changed = true
	key, err := c.project(columns)
	if err != nil {
		return nil, nil, err
	}
	keys := make([]Row, len(rows))
	for i, row := range rows {
		keys[i] = Row{}
		for _, field := range key.Fields {
			keys[i][field.Name] = row[field.Name]
		}
	}
	batch, err := Batch(key, keys)
	return key, batch, err
}

// specForDeletes returns the current spec if deletes under it reach every matching row, and else one that is unpartitioned.
func (c *commit) specForDeletes(key *change.Schema) *spec {
	if c.spec.covers(key) && !slices.ContainsFunc(c.live, func(e entry) bool { return e.Content == Data && e.partition.spec != c.spec }) {
		return c.spec
	}
	return c.findSpec(nil)
}

func (c *commit) deletePositions(positions map[*File]*roaring64.Bitmap) error {
	targets := slices.DeleteFunc(c.live.with(Data), func(e entry) bool { return positions[e.File] == nil })
	switch {
	case len(targets) != len(positions):
		return errors.New("position deletes name a file that is not a live data file")
	case len(targets) == 0:
		return nil
	case c.format == 1:
		return errNoDeleteFiles
	case c.format == 2:
		return c.addPositionFiles(targets, positions)
	}
	files := make([]*File, len(targets))
	for i, target := range targets {
		// A vector replaces all earlier position deletes for its file, so it must hold them.
		files[i] = target.File
		positions[target.File].Or(c.live.deletedPositions(target))
		c.remove(func(file *File) bool { return len(file.positions) == 1 && file.positions[target.Path] != nil })
	}
	vectors, err := c.writeVectors(files, positions)
	c.add(vectors...)
	return err
}

func (c *commit) addPositionFiles(targets state, positions map[*File]*roaring64.Bitmap) error {
	for _, inPartition := range groupBy(targets, func(e entry) string { return e.partition.key() }) {
		byPath := map[string]*roaring64.Bitmap{}
		for _, target := range inPartition {
			byPath[target.Path] = positions[target.File]
		}
		file, err := c.writePositions(inPartition[0].partition, byPath)
		if err != nil {
			return err
		}
		c.add(file)
	}
	return nil
}

// groupBy keeps the order in which the keys first appear, so that a seed fixes every file.
func groupBy[K comparable](entries []entry, key func(entry) K) (groups [][]entry) {
	places := map[K]int{}
	for _, e := range entries {
		k := key(e)
		if _, seen := places[k]; !seen {
			places[k], groups = len(groups), append(groups, nil)
		}
		groups[places[k]] = append(groups[places[k]], e)
	}
	return groups
}
