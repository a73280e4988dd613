package variant

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Builder assembles one value at a time from parts, and encodes it canonically. The zero value is ready.
//
// Add one value: a primitive, an encoded value, or a container between Begin and End. Inside an object, call
// Name before each value. Names must stay unchanged until Finish, which reports the first error of any call.
type Builder struct {
	nodes      []node
	primitives []byte // the canonical bytes of every primitive node
	open       []int  // the containers begun and not ended
	name       []byte
	err        error

	names    [][]byte
	children []int
}

// node is one value. A container's descendants follow it.
type node struct {
	basic byte
	name  []byte
	id    int
	// from and to bound a primitive's bytes, or a container's children once they are laid out.
	from, to int
	next     int // the first node that is not a descendant
	size     int
	idWidth  int
	width    int // of offsets
}

// Name names the next value, which is a field of the open object.
func (b *Builder) Name(name []byte) { b.name = name }

// BeginObject opens an object.
func (b *Builder) BeginObject() { b.begin(basicObject) }

// BeginArray opens an array.
func (b *Builder) BeginArray() { b.begin(basicArray) }

func (b *Builder) begin(basic byte) {
	if len(b.open) >= maxDepth {
		b.fail(tooDeep())
	}
	b.open = append(b.open, len(b.nodes))
	b.nodes = append(b.nodes, node{basic: basic, name: b.name})
}

// End closes the innermost object or array.
func (b *Builder) End() {
	last := len(b.open) - 1
	b.nodes[b.open[last]].next = len(b.nodes)
	b.open = b.open[:last]
}

func (b *Builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// Primitive adds a value from its content: little-endian for a number, with its scale first for a decimal.
func (b *Builder) Primitive(kind Type, content []byte) {
	from := len(b.primitives)
	b.primitives = appendCanonical(b.primitives, kind, content)
	b.addPrimitive(from)
}

// Number adds an integer or decimal.
func (b *Builder) Number(unscaled decimal128.Num, scale int) {
	if scale < 0 || scale > maxScale {
		b.fail(damaged("a decimal's scale is above 38"))
	}
	from := len(b.primitives)
	b.primitives = appendNumber(b.primitives, unscaled, scale)
	b.addPrimitive(from)
}

func (b *Builder) addPrimitive(from int) {
	to := len(b.primitives)
	b.nodes = append(b.nodes, node{name: b.name, from: from, to: to, size: to - from, next: len(b.nodes) + 1})
}

// Encoded adds a whole encoded value.
func (b *Builder) Encoded(metadata, value []byte) {
	names, err := parseDictionary(metadata)
	if err == nil {
		err = b.copy(&source{names, len(value)}, value)
	}
	b.fail(err)
}

// Fields adds the fields of an encoded object to the open object, but for those that skip reports.
func (b *Builder) Fields(metadata, object []byte, skip func(name []byte) bool) {
	names, err := parseDictionary(metadata)
	if err != nil {
		b.fail(err)
		return
	}
	from := &source{names, len(object)}
	c, _, _, err := from.open(object, 0)
	if err == nil && object[0]&3 != basicObject {
		err = damaged("it is shredded as an object but is something else")
	}
	if err == nil {
		err = b.copyChildren(from, c, skip)
	}
	b.fail(err)
}

func (b *Builder) copy(from *source, value []byte) error {
	c, kind, content, err := from.open(value, len(b.open))
	if err != nil {
		return err
	}
	if basic := value[0] & 3; basic >= basicObject {
		b.begin(basic)
		defer b.End()
		return b.copyChildren(from, c, nil)
	}
	b.Primitive(kind, content)
	return nil
}

func (b *Builder) copyChildren(from *source, c container, skip func([]byte) bool) (err error) {
	for i := range c.count {
		if c.idWidth > 0 {
			if b.name, err = from.name(unsigned(c.ids, c.idWidth, i)); err != nil {
				return err
			}
			if skip != nil && skip(b.name) {
				continue
			}
		}
		if err := b.copy(from, c.child(i)); err != nil {
			return err
		}
	}
	return nil
}

func appendCanonical(dst []byte, kind Type, content []byte) []byte {
	le := binary.LittleEndian
	switch {
	case kind >= Int8 && kind <= Int64:
		return appendNumber(dst, unscaled(content), 0)
	case kind >= Decimal4 && kind <= Decimal16:
		return appendNumber(dst, unscaled(content[1:]), int(content[0]))
	case kind == String && len(content) < 64:
		return append(append(dst, byte(len(content))<<2|basicShortString), content...)
	}
	dst = append(dst, byte(kind)<<2)
	switch {
	case kind == String || kind == Binary:
		dst = le.AppendUint32(dst, uint32(len(content)))
	case kind == Double && math.IsNaN(math.Float64frombits(le.Uint64(content))):
		return le.AppendUint64(dst, 0x7ff8<<48)
	case kind == Float && le.Uint32(content)<<1 > 0xff<<24:
		return le.AppendUint32(dst, 0x7fc0<<16)
	}
	return append(dst, content...)
}

func appendNumber(dst []byte, n decimal128.Num, scale int) []byte {
	n, scale = withoutTrailingZeros(n, scale)
	var content [16]byte
	binary.LittleEndian.PutUint64(content[:], n.LowBits())
	binary.LittleEndian.PutUint64(content[8:], uint64(n.HighBits()))
	low := int64(n.LowBits())
	narrow := n.HighBits() == low>>63
	kind := Decimal16
	switch {
	case narrow && scale == 0:
		for kind = Int8; signed(content[:payloadSizes[kind]]) != low; {
			kind++
		}
		return append(append(dst, byte(kind)<<2), content[:payloadSizes[kind]]...)
	case narrow && scale <= 9 && -1e9 < low && low < 1e9:
		kind = Decimal4
	case narrow && scale <= 18 && -1e18 < low && low < 1e18:
		kind = Decimal8
	}
	return append(append(dst, byte(kind)<<2, byte(scale)), content[:payloadSizes[kind]-1]...)
}

func withoutTrailingZeros(n decimal128.Num, scale int) (decimal128.Num, int) {
	size := n.Abs()
	high, low := uint64(size.HighBits()), size.LowBits()
	for ; scale > 0; scale-- {
		quotient, remainder := bits.Div64(high%10, low, 10)
		if remainder != 0 {
			break
		}
		high, low = high/10, quotient
	}
	if size = decimal128.New(int64(high), low); n.Sign() < 0 {
		return size.Negate(), scale
	}
	return size, scale
}

func (b *Builder) compareNames(x, y int) int { return bytes.Compare(b.nodes[x].name, b.nodes[y].name) }
