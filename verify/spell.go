package verify

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

// speller writes rows as JSON that is the same exactly if the rows are. Unlike the feed's, its maps are sorted.
type speller struct {
	names  [][]byte
	values []values.Appender
	text   []byte
}

func newSpeller(fields []change.Field) *speller {
	s := &speller{}
	for _, field := range fields {
		s.names = append(s.names, append(values.AppendString(nil, field.Name), ':'))
		s.values = append(s.values, appenderOf(field.Type))
	}
	return s
}

// row returns text that the next call overwrites.
func (s *speller) row(columns []arrow.Array, row int) (_ []byte, err error) {
	s.text, err = s.appendObject(s.text[:0], func(i int) arrow.Array { return columns[i] }, row)
	return s.text, err
}

func (s *speller) appendObject(dst []byte, column func(int) arrow.Array, row int) (_ []byte, err error) {
	dst = append(dst, '{')
	for i := 0; i < len(s.values) && err == nil; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, err = s.values[i](append(dst, s.names[i]...), column(i), row)
	}
	return append(dst, '}'), err
}

func appenderOf(t change.Type) values.Appender {
	var present values.Appender
	//exhaustive:ignore
	switch t.Kind {
	case change.Struct:
		fields := newSpeller(t.Fields)
		present = func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return fields.appendObject(dst, column.(*array.Struct).Field, row)
		}
	case change.List:
		present = inOrder(appenderOf(t.Fields[0].Type))
	case change.Map:
		present = sorted(appenderOf(change.Type{Kind: change.Struct, Fields: t.Fields}))
	default:
		present = values.JSON(t)
	}
	return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
		if values.IsNull(column, row) {
			return append(dst, "null"...), nil
		}
		return present(dst, column, row)
	}
}

func inOrder(element values.Appender) values.Appender {
	return func(dst []byte, column arrow.Array, row int) (_ []byte, err error) {
		list := column.(array.ListLike)
		start, end := list.ValueOffsets(row)
		dst = append(dst, '[')
		for i := start; i < end && err == nil; i++ {
			if i > start {
				dst = append(dst, ',')
			}
			dst, err = element(dst, list.ListValues(), int(i))
		}
		return append(dst, ']'), err
	}
}

func sorted(entry values.Appender) values.Appender {
	return func(dst []byte, column arrow.Array, row int) (_ []byte, err error) {
		list := column.(array.ListLike)
		start, end := list.ValueOffsets(row)
		texts := make([][]byte, end-start)
		for i := 0; i < len(texts) && err == nil; i++ {
			texts[i], err = entry(nil, list.ListValues(), int(start)+i)
		}
		slices.SortFunc(texts, bytes.Compare)
		return append(append(append(dst, '['), bytes.Join(texts, []byte{','})...), ']'), err
	}
}
