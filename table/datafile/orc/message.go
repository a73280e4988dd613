package orc

import "google.golang.org/protobuf/encoding/protowire"

// maxInteger is above every real length, offset and count, and low enough that a few of them can be added.
const maxInteger = 1 << 56

// message steps through the fields of a protocol buffer.
type message struct {
	rest   []byte
	broken bool

	// The current field has a number, and either a varint or content.
	number  protowire.Number
	kind    protowire.Type
	varint  uint64
	content []byte
}

// next reports false at the end, and once the message has turned out broken.
func (m *message) next() bool {
	if len(m.rest) == 0 || m.broken {
		return false
	}
	var tag, value int
	if m.number, m.kind, tag = protowire.ConsumeTag(m.rest); tag < 0 {
		m.broken = true
		return false
	}
	switch m.varint, m.content = 0, nil; m.kind {
	case protowire.VarintType:
		m.varint, value = protowire.ConsumeVarint(m.rest[tag:])
	case protowire.BytesType:
		m.content, value = protowire.ConsumeBytes(m.rest[tag:])
	default:
		value = protowire.ConsumeFieldValue(m.number, m.kind, m.rest[tag:])
	}
	if m.broken = value < 0; !m.broken {
		m.rest = m.rest[tag+value:]
	}
	return !m.broken
}

// integer returns the current field, which is from 0 to maxInteger unless the message is broken.
func (m *message) integer() int64 {
	if m.kind != protowire.VarintType || m.varint > maxInteger {
		m.broken = true
		return 0
	}
	return int64(m.varint)
}

// appendIntegers adds the values of a repeated field, packed or not. No such field has more than a file has columns.
func (m *message) appendIntegers(to []int64) []int64 {
	if m.kind == protowire.VarintType && len(to) < maxColumns {
		return append(to, m.integer())
	}
	m.broken = m.broken || m.kind != protowire.BytesType
	for packed := m.content; len(packed) > 0; {
		value, n := protowire.ConsumeVarint(packed)
		if n < 0 || value > maxInteger || len(to) >= maxColumns {
			m.broken = true
			break
		}
		to, packed = append(to, int64(value)), packed[n:]
	}
	return to
}
