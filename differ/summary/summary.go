// Package summary counts row changes by the columns that they touch and the partitions that they lie in.
package summary

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
	"github.com/feedd/feedd/table"
)

// Column counts the updates that changed a column.
type Column struct {
	Name    string `json:"name"`
	Updates int64  `json:"updates"`

	spell values.Appender
}

// Partition counts the changes in a partition. An update that moves a row is a delete in one and an insert in another.
type Partition struct {
	// Name is such as "day=2026-03-04/origin=LHR".
	Name    string `json:"name"`
	Inserts int64  `json:"inserts"`
	Updates int64  `json:"updates"`
	Deletes int64  `json:"deletes"`
}

// Summary counts batches of one schema. It is for one goroutine.
type Summary struct {
	columns       []Column
	fields        []partitionField
	partitions    map[string]*Partition
	before, after []byte
}

// New returns an empty summary. Partitions are those that the rows have under the spec, as far as the schema has its columns.
func New(schema *change.Schema, spec table.Spec) *Summary {
	s := &Summary{fields: partitionFields(schema, spec), partitions: map[string]*Partition{}}
	for _, field := range schema.Fields {
		s.columns = append(s.columns, Column{Name: field.Name, spell: values.JSON(field.Type)})
	}
	return s
}

// Add counts a batch.
func (s *Summary) Add(batch change.Batch) error {
	for row, op := range batch.Ops {
		for i := 0; op == change.OpUpdate && i < len(s.columns); i++ {
			same, err := s.same(s.columns[i].spell, batch.Before.Column(i), batch.After.Column(i), row)
			if err != nil {
				return err
			}
			if !same {
				s.columns[i].Updates++
			}
		}
		if err := s.addToPartition(batch, row); err != nil {
			return err
		}
	}
	return nil
}

func (s *Summary) same(spell values.Appender, before, after arrow.Array, row int) (_ bool, err error) {
	if wasNull, isNull := values.IsNull(before, row), values.IsNull(after, row); wasNull || isNull {
		return wasNull == isNull, nil
	}
	switch before := before.(type) {
	case *array.String:
		return before.Value(row) == after.(*array.String).Value(row), nil
	case *array.Int32, *array.Int64, *array.Date32, *array.Timestamp:
		return values.Integer(before, row) == values.Integer(after, row), nil
	}
	if s.before, err = spell(s.before[:0], before, row); err == nil {
		s.after, err = spell(s.after[:0], after, row)
	}
	return bytes.Equal(s.before, s.after), err
}

func (s *Summary) addToPartition(batch change.Batch, row int) error {
	if len(s.fields) == 0 {
		return nil
	}
	before, after := values.Images(batch, row)
	from, fromErr := s.partitionOf(before, row)
	to, toErr := s.partitionOf(after, row)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	if from == to {
		to.Updates++
		return nil
	}
	if from != nil {
		from.Deletes++
	}
	if to != nil {
		to.Inserts++
	}
	return nil
}

func (s *Summary) partitionOf(image arrow.RecordBatch, row int) (_ *Partition, err error) {
	if image == nil {
		return nil, nil
	}
	s.before = s.before[:0]
	for _, field := range s.fields {
		if s.before, err = field.appendTo(s.before, image, row); err != nil {
			return nil, err
		}
	}
	found := s.partitions[string(s.before)]
	if found == nil {
		found = &Partition{Name: string(s.before)}
		s.partitions[found.Name] = found
	}
	return found, nil
}

// Columns returns those that an update changed, in the schema's order.
func (s *Summary) Columns() []Column {
	return slices.DeleteFunc(slices.Clone(s.columns), func(c Column) bool { return c.Updates == 0 })
}

// Partitions returns those that have a change, by name.
func (s *Summary) Partitions() []Partition {
	all := make([]Partition, 0, len(s.partitions))
	for _, name := range slices.Sorted(maps.Keys(s.partitions)) {
		all = append(all, *s.partitions[name])
	}
	return all
}
