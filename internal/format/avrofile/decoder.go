package avrofile

import (
	"encoding/binary"
	"errors"
)

// ErrShort says that the bytes end in the middle of something.
var ErrShort = errors.New("it is cut short")

// Decoder reads Avro's binary encoding. After the first fault every call returns
// a zero value, so [Decoder.Err] needs checking only once for each record.
type Decoder struct {
	data []byte
	at   int
	err  error
}

// NewDecoder returns a decoder at the start of data.
func NewDecoder(data []byte) *Decoder { return &Decoder{data: data} }

// Err returns the first fault.
func (d *Decoder) Err() error { return d.err }

// Fail records a fault, unless there is one already.
func (d *Decoder) Fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.at = len(d.data)
}

// Offset returns the number of bytes read.
func (d *Decoder) Offset() int { return d.at }

// Len returns the number of bytes left.
func (d *Decoder) Len() int { return len(d.data) - d.at }

// Since returns the bytes read since an [Decoder.Offset].
func (d *Decoder) Since(offset int) []byte { return d.data[offset:d.at:d.at] }

// Long reads an int, a long or an enum's index.
func (d *Decoder) Long() int64 {
	if d.at < len(d.data) && d.data[d.at] < 0x80 {
		b := int64(d.data[d.at])
		d.at++
		return b>>1 ^ -(b & 1)
	}
	n, size := binary.Varint(d.data[d.at:])
	switch {
	case size == 0:
		d.Fail(ErrShort)
	case size < 0:
		d.Fail(errors.New("it holds a number of more than 64 bits"))
	default:
		d.at += size
	}
	return n
}

// Fixed reads n bytes, without copying: a fixed, a boolean (1), a float (4) or a double (8). It is nil after a fault.
func (d *Decoder) Fixed(n int) []byte {
	if n < 0 || n > d.Len() {
		d.Fail(ErrShort)
	}
	if d.err != nil {
		return nil
	}
	d.at += n
	return d.Since(d.at - n)
}

// Bytes reads bytes or a string, without copying.
func (d *Decoder) Bytes() []byte { return d.Fixed(int(min(d.Long(), int64(d.Len())+1))) }

// Branch returns the schema of the value that comes next: a union's chosen branch, or else s itself.
func (d *Decoder) Branch(s *Schema) *Schema {
	if s.Kind != Union {
		return s
	}
	index := d.Long()
	if index < 0 || index >= int64(len(s.Branches)) {
		d.Fail(errors.New("it picks a branch that its union does not have"))
		index = 0
	}
	return s.Branches[index]
}

// Count reads the size of an array's or a map's next block of items. Zero ends the array.
// Items of no bytes can make it far more than [Decoder.Len].
func (d *Decoder) Count() int64 {
	count := d.Long()
	if count < 0 {
		d.Long() // the block's length in bytes
		count = -count
	}
	if count < 0 {
		d.Fail(errors.New("it holds an impossible count"))
	}
	if d.err != nil {
		return 0
	}
	return count
}

// Items yields once for each item of an array or a map. The loop's body must read at least a byte.
func (d *Decoder) Items() func(yield func() bool) {
	return func(yield func() bool) {
		for count := d.Count(); count > 0; count = d.Count() {
			if count > int64(d.Len()) {
				d.Fail(ErrShort)
			}
			for ; count > 0 && d.err == nil; count-- {
				if !yield() {
					return
				}
			}
		}
	}
}

// Skip passes over a value.
func (d *Decoder) Skip(s *Schema) {
	if s.constantSize {
		d.Fixed(s.Size)
		return
	}
	switch s.Kind {
	case Int, Long, Enum:
		d.Long()
	case Bytes, String:
		d.Bytes()
	case Union:
		d.Skip(d.Branch(s))
	case Record:
		for i := range s.Fields {
			d.Skip(s.Fields[i].Type)
		}
	case Array, Map:
		d.skipItems(s)
	}
}

func (d *Decoder) skipItems(s *Schema) {
	takesNoBytes := s.Kind == Array && s.Items.constantSize && s.Items.Size == 0
	for count := d.Count(); count > 0; count = d.Count() {
		for ; count > 0 && !takesNoBytes && d.err == nil; count-- {
			if s.Kind == Map {
				d.Bytes()
			}
			d.Skip(s.Items)
		}
	}
}
