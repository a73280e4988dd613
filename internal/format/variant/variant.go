// Package variant reads and writes the binary encoding of Iceberg's and Parquet's variant type.
//
// Any valid metadata and value go in. Out comes JSON, or the canonical encoding,
// in which two values have the same bytes exactly when they are equal:
//
//   - the metadata holds only the names in use, sorted, and fields are laid out in that order;
//   - every size, offset and string takes its shortest form;
//   - integers and decimals are one class of exact numbers, without trailing zeros, in the narrowest type;
//   - all NaNs of one width are alike.
//
// Damaged input gives an error, after work that is bounded by its length.
package variant

import (
	"encoding/binary"

	"github.com/feedd/feedd/change"
)

// maxDepth is the deepest that objects and arrays may nest in a value.
const maxDepth = 1000

// The basic types, in the low two bits of a value's first byte.
const (
	basicPrimitive = iota
	basicShortString
	basicObject
	basicArray
)

// Type is the type of a primitive value.
type Type byte

// The primitive types, by their numbers in the encoding.
const (
	Null Type = iota
	True
	False
	Int8
	Int16
	Int32
	Int64
	Double
	Decimal4
	Decimal8
	Decimal16
	Date
	TimestampTZ
	Timestamp
	Float
	Binary
	String
	Time
	TimestampTZNano
	TimestampNano
	UUID
)

// payloadSizes gives each type's bytes after the first; for a string or binary, those of its length.
var payloadSizes = [...]int{
	Int8: 1, Int16: 2, Int32: 4, Int64: 8, Double: 8, Decimal4: 5, Decimal8: 9, Decimal16: 17, Date: 4, TimestampTZ: 8,
	Timestamp: 8, Float: 4, Binary: 4, String: 4, Time: 8, TimestampTZNano: 8, TimestampNano: 8, UUID: 16,
}

const maxScale = 38

func damaged(what string) error {
	return change.Errorf(change.Damaged, "a variant value is damaged: %s", what)
}

func tooDeep() error {
	return change.Errorf(change.Unsupported, "a variant value nests deeper than the limit of %d levels", maxDepth)
}

// unsigned reads the index-th little-endian number of a table.
func unsigned(table []byte, width, index int) int {
	n := 0
	for i, b := range table[index*width : (index+1)*width] {
		n |= int(b) << (8 * i)
	}
	return n
}

// signed reads a little-endian number of 1 to 8 bytes.
func signed(payload []byte) int64 {
	var wide [8]byte
	copy(wide[:], payload)
	unused := 64 - 8*len(payload)
	return int64(binary.LittleEndian.Uint64(wide[:])) << unused >> unused
}

// dictionary is parsed metadata: the names of fields, by ID.
type dictionary struct {
	count, width   int
	offsets, names []byte
}

func parseDictionary(metadata []byte) (dictionary, error) {
	if len(metadata) == 0 {
		return dictionary{}, damaged("it has no metadata")
	}
	if version := metadata[0] & 15; version != 1 {
		return dictionary{}, change.Errorf(change.Unsupported, "a variant value has encoding version %d, and only 1 is known", version)
	}
	width, rest := int(metadata[0]>>6)+1, metadata[1:]
	if len(rest) < width {
		return dictionary{}, damaged("its metadata is cut short")
	}
	count, rest := unsigned(rest, width, 0), rest[width:]
	if count == 0 { // some writers leave out the lone offset
		return dictionary{}, nil
	}
	size := (count + 1) * width
	if size > len(rest) {
		return dictionary{}, damaged("its metadata is cut short")
	}
	return dictionary{count, width, rest[:size], rest[size:]}, nil
}

func (d dictionary) name(id int) ([]byte, error) {
	if id >= d.count {
		return nil, damaged("a field's name is not in its metadata")
	}
	from, to := unsigned(d.offsets, d.width, id), unsigned(d.offsets, d.width, id+1)
	if from > to || to > len(d.names) {
		return nil, damaged("a name lies outside its metadata")
	}
	return d.names[from:to], nil
}

// container is a parsed object or array.
type container struct {
	count, idWidth, offsetWidth int
	ids, offsets, values        []byte
}

func parseContainer(value []byte) (container, error) {
	header, rest := int(value[0]>>2), value[1:]
	c, large := container{offsetWidth: header&3 + 1}, header&4 != 0
	if value[0]&3 == basicObject {
		c.idWidth, large = header>>2&3+1, header&16 != 0
	}
	countWidth := 1
	if large {
		countWidth = 4
	}
	if len(rest) < countWidth {
		return c, damaged("it is cut short")
	}
	c.count, rest = unsigned(rest, countWidth, 0), rest[countWidth:]
	idsEnd := c.count * c.idWidth
	offsetsEnd := idsEnd + (c.count+1)*c.offsetWidth
	if offsetsEnd > len(rest) {
		return c, damaged("it is cut short")
	}
	c.ids, c.offsets, c.values = rest[:idsEnd], rest[idsEnd:offsetsEnd], rest[offsetsEnd:]
	return c, nil
}

// child returns the bytes from the index-th value on, or none if it lies outside.
func (c container) child(index int) []byte {
	return c.values[min(unsigned(c.offsets, c.offsetWidth, index), len(c.values)):]
}

// parsePrimitive returns the type and content of a primitive or short string.
func parsePrimitive(value []byte) (Type, []byte, error) {
	kind, size, rest := String, int(value[0]>>2), value[1:]
	if value[0]&3 == basicPrimitive {
		if kind = Type(value[0] >> 2); kind > UUID {
			return 0, nil, change.Errorf(change.Unsupported, "a variant value has the unknown primitive type %d", kind)
		}
		if size = payloadSizes[kind]; (kind == String || kind == Binary) && size <= len(rest) {
			size, rest = unsigned(rest, 4, 0), rest[4:]
		}
	}
	if size > len(rest) {
		return 0, nil, damaged("it is cut short")
	}
	if kind >= Decimal4 && kind <= Decimal16 && rest[0] > maxScale {
		return 0, nil, damaged("a decimal's scale is above 38")
	}
	return kind, rest[:size], nil
}

// source is one encoded value being walked.
type source struct {
	dictionary
	// unread is how many of its bytes are not yet accounted for. Offsets that share
	// bytes could otherwise make a short input expand without limit.
	unread int
}

func (s *source) spend(bytes int) error {
	if s.unread -= bytes; s.unread < 0 {
		return damaged("its parts overlap")
	}
	return nil
}

// open parses the head of a value: a container if it is one, and otherwise a type and content.
func (s *source) open(value []byte, depth int) (c container, kind Type, content []byte, err error) {
	switch {
	case len(value) == 0:
		return c, 0, nil, damaged("it is cut short")
	case value[0]&3 < basicObject:
		kind, content, err = parsePrimitive(value)
	case depth >= maxDepth:
		err = tooDeep()
	default:
		c, err = parseContainer(value)
	}
	if err == nil {
		err = s.spend(1 + len(content) + len(c.ids) + len(c.offsets))
	}
	return c, kind, content, err
}
