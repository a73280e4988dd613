package datafile

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/literal"
	"github.com/feedd/feedd/internal/format/variant"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// shaper turns the arrays of a format's reader into those of the scan's schema.
// Its methods borrow the arrays they are given, and the caller releases the one returned.
type shaper struct {
	allocator memory.Allocator
	entry     *table.File
	positions positions
	variants  variant.Builder
}

func (s *shaper) topLevel(t *target, batch stored.Batch) (arrow.ArrayData, error) {
	id := t.field.ID
	data, err := s.field(t, batch.Columns, batch.Rows, nil)
	switch {
	case err != nil:
		return nil, err
	case id == RowID.ID && s.entry.FirstRowID >= 0:
		defer data.Release()
		return s.rowIDs(s.entry.FirstRowID, data), nil
	case (id == FilePath.ID || id == Pos.ID) && validity(data) != nil:
		data.Release()
		return nil, stored.Damaged("a position delete has a null in it")
	}
	return data, nil
}

// field builds one field of a struct that has rows slots, null where valid is set and says so.
func (s *shaper) field(t *target, siblings []arrow.ArrayData, rows int, valid []byte) (arrow.ArrayData, error) {
	if t.column == absent {
		return s.constant(t, rows, valid)
	}
	data := siblings[t.column]
	switch kind := t.field.Type.Kind; {
	case data.Len() != rows:
		return nil, stored.Damaged("it has %d values where %d are needed", data.Len(), rows)
	case kind == change.Struct:
		return s.structure(t.children, t.dataType, data)
	case kind == change.List || kind == change.Map:
		return s.collection(t, data)
	case kind == change.Variant:
		return s.variant(t, data)
	case kind == change.Time && slices.ContainsFunc(valuesOf[int64](data), outsideDay):
		return nil, stored.Damaged("it holds a time outside the day")
	default:
		return s.convert(data, t.dataType)
	}
}

func outsideDay(micros int64) bool { return micros < 0 || micros >= (24*time.Hour).Microseconds() }

func (t *target) constantBytes() int {
	if t.column != absent {
		return 0
	}
	return max(t.constant.Size(), literal.Width(t.field.Type))
}

func (s *shaper) constant(t *target, rows int, valid []byte) (arrow.ArrayData, error) {
	switch {
	case t.constantBytes()*rows > stored.MaxRowBytes+stored.BatchBytes:
		return nil, stored.RowTooLarge()
	case valid == nil || t.constant.IsNull():
		return literal.Repeat(s.allocator, t.field.Type, t.constant, rows), nil
	default:
		return literal.RepeatWhere(s.allocator, t.field.Type, t.constant, rows, valid), nil
	}
}

func (s *shaper) structure(targets []target, dataType arrow.DataType, data arrow.ArrayData) (arrow.ArrayData, error) {
	fields := stored.Batch{Columns: make([]arrow.ArrayData, len(targets))}
	defer fields.Release()
	for i := range targets {
		var err error
		if fields.Columns[i], err = s.field(&targets[i], data.Children(), data.Len(), validity(data)); err != nil {
			return nil, err
		}
	}
	return array.NewData(dataType, data.Len(), data.Buffers()[:1], fields.Columns, data.NullN(), 0), nil
}

func (s *shaper) collection(t *target, data arrow.ArrayData) (arrow.ArrayData, error) {
	var entries arrow.ArrayData
	var err error
	switch from := data.Children()[0]; {
	case t.field.Type.Kind == change.List:
		entries, err = s.field(&t.children[0], data.Children(), from.Len(), nil)
	case validity(from.Children()[0]) != nil:
		err = stored.Damaged("a map has a null key")
	default:
		entries, err = s.structure(t.children, t.dataType.(*arrow.MapType).Elem(), from)
	}
	if err != nil {
		return nil, err
	}
	defer entries.Release()
	return array.NewData(t.dataType, data.Len(), data.Buffers(), []arrow.ArrayData{entries}, data.NullN(), 0), nil
}

// validity returns an array's bitmap, or nil if it is known to have no null.
func validity(data arrow.ArrayData) []byte {
	if data.NullN() == 0 || data.Buffers()[0] == nil {
		return nil
	}
	return data.Buffers()[0].Bytes()
}

// valuesOf returns the values of a fixed-width array.
func valuesOf[T any](data arrow.ArrayData) []T {
	return buffer.As[T](bytesOf(data, 1))[:data.Len()]
}

// bytesOf returns one of an array's buffers, which an array without content may lack.
func bytesOf(data arrow.ArrayData, index int) []byte {
	if data.Buffers()[index] == nil {
		return nil
	}
	return data.Buffers()[index].Bytes()
}

// withValues returns an array with the nulls of data, and new buffers whose references it takes over.
func withValues(data arrow.ArrayData, dataType arrow.DataType, buffers ...*memory.Buffer) arrow.ArrayData {
	valid := data.Buffers()[0]
	if valid != nil {
		valid.Retain()
	}
	return buffer.Array(dataType, data.Len(), data.NullN(), append([]*memory.Buffer{valid}, buffers...))
}
