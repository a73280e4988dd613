package datafile

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/variant"
	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

func isVariant(field *stored.Field) bool {
	return field.Type.Kind == change.Variant || field.Type.Kind == change.Struct &&
		slices.ContainsFunc(field.Children, func(f *stored.Field) bool { return f.Name == "metadata" && f.Type.Kind == change.Binary })
}

// shredded is one level of a variant column: an encoded "value", a "typed_value", or both.
type shredded struct {
	group, metadata, value, typed arrow.ArrayData
	name                          []byte
	// typedAs is the type of typed, and primitive its variant type if it is a primitive with one.
	typedAs   change.Type
	primitive variant.Type
	// parts holds a shredded object's fields, or an array's element.
	parts []shredded
	names map[string]bool
}

func newShredded(field *stored.Field, data arrow.ArrayData) (s shredded, err error) {
	s = shredded{group: data, name: []byte(field.Name)}
	//exhaustive:ignore
	switch field.Type.Kind {
	case change.Variant:
		s.metadata, s.value = data.Children()[0], data.Children()[1]
		return s, nil
	case change.Struct:
	default:
		return s, stored.Damaged("the shredded part %q is not a group", field.Name)
	}
	for i, child := range field.Children {
		switch part := data.Children()[i]; {
		case part.Len() != data.Len():
			return s, stored.Damaged("the parts of a variant have different lengths")
		case child.Name == "metadata" && child.Type.Kind == change.Binary:
			s.metadata = part
		case child.Name == "value" && child.Type.Kind == change.Binary:
			s.value = part
		case child.Name == "typed_value":
			err = s.setTyped(child, part)
		case child.Name == "" || child.Name[0] != '_': // the format reserves the underscore for parts that may be ignored
			err = stored.Unsupported("a variant has the unknown part %q", child.Name)
		}
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

var primitiveTypes = map[change.Kind]variant.Type{
	change.Boolean: variant.True, change.Int: variant.Int32, change.Long: variant.Int64, change.Decimal: variant.Decimal16,
	change.Float: variant.Float, change.Double: variant.Double, change.Date: variant.Date, change.Time: variant.Time,
	change.Timestamp: variant.Timestamp, change.TimestampTZ: variant.TimestampTZ, change.TimestampNano: variant.TimestampNano,
	change.TimestampTZNano: variant.TimestampTZNano, change.String: variant.String, change.Binary: variant.Binary, change.UUID: variant.UUID,
}

func (s *shredded) setTyped(field *stored.Field, data arrow.ArrayData) error {
	s.typed, s.typedAs, s.primitive = data, field.Type, primitiveTypes[field.Type.Kind]
	if kind := field.Type.Kind; kind != change.Struct && kind != change.List && s.primitive == variant.Null {
		return stored.Unsupported("a variant is shredded as %s, which the format does not allow", kind)
	}
	s.names = map[string]bool{}
	for i, child := range field.Children {
		if field.Type.Kind == change.Struct && data.Children()[i].Len() != data.Len() {
			return stored.Damaged("the parts of a variant have different lengths")
		}
		part, err := newShredded(child, data.Children()[i])
		if err != nil {
			return err
		}
		s.parts, s.names[child.Name] = append(s.parts, part), true
	}
	return nil
}

func isSet(data arrow.ArrayData, i int) bool {
	if data == nil {
		return false
	}
	valid := validity(data)
	return valid == nil || bitutil.BitIsSet(valid, i)
}

// add adds the value in slot i. A missing one is a variant null.
func (s *shredded) add(b *variant.Builder, metadata []byte, i int) error {
	hasValue := isSet(s.value, i)
	switch hasTyped := isSet(s.typed, i); {
	case !hasTyped && !hasValue:
		b.Primitive(variant.Null, nil)
	case !hasTyped:
		b.Encoded(metadata, binaryAt(s.value, i))
	case s.typedAs.Kind == change.Struct:
		return s.addObject(b, metadata, i)
	case hasValue:
		return stored.Damaged("a variant has both a value and a shredded value")
	case s.typedAs.Kind == change.List:
		offsets := buffer.As[int32](bytesOf(s.typed, 1))
		b.BeginArray()
		defer b.End()
		for element := offsets[i]; element < offsets[i+1]; element++ {
			if err := s.parts[0].add(b, metadata, int(element)); err != nil {
				return err
			}
		}
	default:
		s.addPrimitive(b, i)
	}
	return nil
}

func (s *shredded) addObject(b *variant.Builder, metadata []byte, i int) error {
	b.BeginObject()
	defer b.End()
	for p := range s.parts {
		if part := &s.parts[p]; isSet(part.value, i) || isSet(part.typed, i) {
			b.Name(part.name)
			if err := part.add(b, metadata, i); err != nil {
				return err
			}
		}
	}
	if isSet(s.value, i) {
		b.Fields(metadata, binaryAt(s.value, i), func(name []byte) bool { return s.names[string(name)] })
	}
	return nil
}

func (s *shredded) addPrimitive(b *variant.Builder, i int) {
	switch s.primitive {
	case variant.True:
		if bitutil.BitIsSet(bytesOf(s.typed, 1), i) {
			b.Primitive(variant.True, nil)
		} else {
			b.Primitive(variant.False, nil)
		}
	case variant.Decimal16:
		b.Number(valuesOf[decimal128.Num](s.typed)[i], s.typedAs.Scale)
	case variant.String, variant.Binary:
		b.Primitive(s.primitive, binaryAt(s.typed, i))
	default:
		width := s.typed.DataType().(arrow.FixedWidthDataType).Bytes()
		b.Primitive(s.primitive, bytesOf(s.typed, 1)[i*width:(i+1)*width])
	}
}

// variant reassembles a column, shredded or not, into canonical values.
func (s *shaper) variant(t *target, data arrow.ArrayData) (arrow.ArrayData, error) {
	column, err := newShredded(t.stored, data)
	if err != nil {
		return nil, err
	}
	metadatas, values := newBinaryColumn(s.allocator), newBinaryColumn(s.allocator)
	defer metadatas.release()
	defer values.release()
	var metadata, value []byte
	for i := range data.Len() {
		if metadata, value = metadata[:0], value[:0]; isSet(data, i) {
			if err := column.add(&s.variants, binaryAt(column.metadata, i), i); err != nil {
				return nil, err
			}
			if metadata, value, err = s.variants.Finish(metadata, value); err != nil {
				return nil, err
			}
		}
		if !metadatas.add(metadata) || !values.add(value) {
			return nil, stored.RowTooLarge()
		}
	}
	parts := stored.Batch{Columns: []arrow.ArrayData{metadatas.finish(data), values.finish(data)}}
	defer parts.Release()
	return array.NewData(t.dataType, data.Len(), data.Buffers()[:1], parts.Columns, data.NullN(), 0), nil
}

type binaryColumn struct{ offsets, content buffer.Buffer }

func newBinaryColumn(allocator memory.Allocator) *binaryColumn {
	c := &binaryColumn{buffer.New(allocator, 0), buffer.New(allocator, 0)}
	c.add(nil)
	return c
}

// add reports false if the column has outgrown Arrow's offsets.
func (c *binaryColumn) add(value []byte) bool {
	if len(c.content.Bytes)+len(value) > 2*stored.MaxBlockBytes {
		return false
	}
	c.content.Append(value)
	buffer.As[int32](c.offsets.Extend(4))[0] = int32(len(c.content.Bytes))
	return true
}

func (c *binaryColumn) finish(nullsOf arrow.ArrayData) arrow.ArrayData {
	return withValues(nullsOf, arrow.BinaryTypes.Binary, c.offsets.Finish(), c.content.Finish())
}

func (c *binaryColumn) release() {
	c.offsets.Release()
	c.content.Release()
}
