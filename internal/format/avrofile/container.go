// Package avrofile reads Avro object container files: their header, their
// schema, their compressed blocks and the binary encoding inside those.
//
// It gives values no meaning and builds none: callers walk a [Schema] with a
// [Decoder] and put what they want where they want it. No length in a file is
// believed beyond the bytes that are there or a limit that the caller states.
// Errors do not name the file, which the caller knows.
package avrofile

import (
	"bytes"
	"errors"
)

const (
	// SyncSize is the length of the marker after the header and after each block.
	SyncSize = 16

	magic = "Obj\x01"
)

// Header is the start of a container file. Its byte slices point into the file's bytes.
type Header struct {
	// Schema is JSON for [ParseSchema].
	Schema   []byte
	Codec    string
	Metadata map[string][]byte
	Sync     []byte
	// Size is the offset of the first block.
	Size int
}

// ParseHeader reads the header from the first bytes of a file. If they are too few, the error is [ErrShort].
func ParseHeader(data []byte) (Header, error) {
	d := NewDecoder(data)
	if start := d.Fixed(len(magic)); d.Err() == nil && string(start) != magic {
		return Header{}, errors.New("it is not an Avro file")
	}
	header := Header{Metadata: map[string][]byte{}}
	for range d.Items() {
		key := string(d.Bytes())
		header.Metadata[key] = d.Bytes()
	}
	header.Sync = d.Fixed(SyncSize)
	header.Schema, header.Codec = header.Metadata["avro.schema"], string(header.Metadata["avro.codec"])
	header.Size = d.Offset()
	return header, d.Err()
}

// Block is a run of records, still compressed.
type Block struct {
	// Count is as the file states it: not negative, but no bound for an allocation.
	Count int64
	Data  []byte
}

// NextBlock splits the first block off the bytes that follow the header or another block.
func (h Header) NextBlock(data []byte) (block Block, rest []byte, err error) {
	d := NewDecoder(data)
	block.Count = d.Long()
	block.Data = d.Bytes()
	sync := d.Fixed(SyncSize)
	switch {
	case d.Err() != nil:
		return Block{}, nil, d.Err()
	case block.Count < 0 || !bytes.Equal(sync, h.Sync):
		return Block{}, nil, errors.New("a block does not end with the file's sync marker")
	}
	return block, data[d.Offset():], nil
}
