package literal

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/change"
)

// Repeat returns an array of n copies of a value of type t. The caller releases it,
// and keeps n times the value's [Value.Size] below 2 GiB.
func Repeat(allocator memory.Allocator, t change.Type, value Value, n int) arrow.ArrayData {
	return pattern{allocator, []Value{value}, n}.array(t)
}

// RepeatWhere is like [Repeat], but leaves null the slots whose bit in valid is clear.
func RepeatWhere(allocator memory.Allocator, t change.Type, value Value, n int, valid []byte) arrow.ArrayData {
	values := make([]Value, n)
	for i := range values {
		if bitutil.BitIsSet(valid, i) {
			values[i] = value
		}
	}
	return pattern{allocator, values, 1}.array(t)
}

// pattern stands for its values, all of them over and over.
type pattern struct {
	allocator memory.Allocator
	values    []Value
	times     int
}

func (p pattern) length() int { return len(p.values) * p.times }

func (p pattern) array(t change.Type) arrow.ArrayData {
	if t.Kind == change.Unknown {
		return array.NewData(arrow.Null, p.length(), []*memory.Buffer{nil}, nil, p.length(), 0)
	}
	dataType := t.Arrow()
	buffers := []*memory.Buffer{p.bits(func(v Value) bool { return v.valid })}
	var children []arrow.ArrayData
	//exhaustive:ignore
	switch t.Kind {
	case change.Boolean:
		buffers = append(buffers, p.bits(func(v Value) bool { return v.valid && v.bytes[0] != 0 }))
	case change.String, change.Binary, change.Geometry, change.Geography:
		buffers = append(buffers, p.offsets(func(v Value) int { return len(v.bytes) }), p.content(0))
	case change.Variant:
		part := change.Field{Type: change.Type{Kind: change.Binary}}
		children = p.fields([]change.Field{part, part})
	case change.Struct:
		children = p.fields(t.Fields)
	case change.List:
		buffers = append(buffers, p.offsets(func(v Value) int { return len(v.children) }))
		children = append(children, p.elements(0, 1).array(t.Fields[0].Type))
	case change.Map:
		buffers = append(buffers, p.offsets(func(v Value) int { return len(v.children) / 2 }))
		keys, values := p.elements(0, 2).array(t.Fields[0].Type), p.elements(1, 2).array(t.Fields[1].Type)
		children = append(children, adopt(dataType.(*arrow.MapType).Elem(), keys.Len(), 0, []*memory.Buffer{nil}, keys, values))
	default:
		buffers = append(buffers, p.content(Width(t)))
	}
	nulls := p.length() - bitutil.CountSetBits(buffers[0].Bytes(), 0, p.length())
	return adopt(dataType, p.length(), nulls, buffers, children...)
}

// adopt makes an array that takes over the caller's references.
func adopt(dataType arrow.DataType, length, nulls int, buffers []*memory.Buffer, children ...arrow.ArrayData) arrow.ArrayData {
	data := array.NewData(dataType, length, buffers, children, nulls, 0)
	for _, buffer := range buffers {
		if buffer != nil {
			buffer.Release()
		}
	}
	for _, child := range children {
		child.Release()
	}
	return data
}

func (p pattern) fields(fields []change.Field) []arrow.ArrayData {
	arrays := make([]arrow.ArrayData, len(fields))
	for i, field := range fields {
		values := make([]Value, len(p.values))
		for j, value := range p.values {
			if value.valid {
				values[j] = value.children[i]
			}
		}
		arrays[i] = pattern{p.allocator, values, p.times}.array(field.Type)
	}
	return arrays
}

// elements is the pattern of every step-th child of each value.
func (p pattern) elements(first, step int) pattern {
	var values []Value
	for _, value := range p.values {
		for i := first; i < len(value.children); i += step {
			values = append(values, value.children[i])
		}
	}
	return pattern{p.allocator, values, p.times}
}

func (p pattern) buffer(size int) *memory.Buffer {
	buffer := memory.NewResizableBuffer(p.allocator)
	buffer.Resize(size)
	clear(buffer.Bytes())
	return buffer
}

func (p pattern) bits(isSet func(Value) bool) *memory.Buffer {
	buffer := p.buffer((p.length() + 7) / 8)
	if len(p.values) == 1 {
		bitutil.SetBitsTo(buffer.Bytes(), 0, int64(p.times), isSet(p.values[0]))
		return buffer
	}
	for i := range p.length() {
		bitutil.SetBitTo(buffer.Bytes(), i, isSet(p.values[i%len(p.values)]))
	}
	return buffer
}

func (p pattern) offsets(size func(Value) int) *memory.Buffer {
	buffer := p.buffer(4 * (p.length() + 1))
	offsets := arrow.GetData[int32](buffer.Bytes())
	for i, value := range p.values {
		if p.times > 0 {
			offsets[i+1] = offsets[i] + int32(size(value))
		}
	}
	for i := len(p.values) + 1; i < len(offsets); i++ {
		offsets[i] = offsets[i-len(p.values)] + offsets[len(p.values)]
	}
	return buffer
}

// content lays the values' bytes end to end, a null taking nullWidth.
func (p pattern) content(nullWidth int) *memory.Buffer {
	var once []byte
	for _, value := range p.values {
		if once = append(once, value.bytes...); !value.valid {
			once = append(once, make([]byte, nullWidth)...)
		}
	}
	buffer := p.buffer(len(once) * p.times)
	out := buffer.Bytes()
	for filled := copy(out, once); filled < len(out); {
		filled += copy(out[filled:], out[:filled])
	}
	return buffer
}
