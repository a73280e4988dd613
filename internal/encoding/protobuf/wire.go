package protobuf

import (
	"encoding/binary"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// open starts a field whose length is not known yet, with room for a length below 128.
func open(dst []byte, number protowire.Number) (_ []byte, at int) {
	dst = append(appendTag(dst, number, protowire.BytesType), 0)
	return dst, len(dst)
}

// finish writes the length of the field whose content starts at the given offset.
func finish(dst []byte, at int) []byte {
	if len(dst)-at < 128 {
		dst[at-1] = byte(len(dst) - at)
		return dst
	}
	return setLength(dst, at, 0)
}

// setLength finishes a field of which some bytes are still to follow dst.
func setLength(dst []byte, at, following int) []byte {
	held := len(dst) - at
	more := protowire.SizeVarint(uint64(held+following)) - 1
	dst = append(dst, make([]byte, more)...)
	copy(dst[at+more:], dst[at:at+held])
	binary.PutUvarint(dst[at-1:], uint64(held+following))
	return dst
}

// appendTag uses the standard library's varints, which unlike protowire's are inlined.
func appendTag(dst []byte, number protowire.Number, kind protowire.Type) []byte {
	return binary.AppendUvarint(dst, uint64(number)<<3|uint64(kind))
}

func appendVarint(dst []byte, number protowire.Number, value uint64) []byte {
	return binary.AppendUvarint(appendTag(dst, number, protowire.VarintType), value)
}

func appendBytes[T string | []byte](dst []byte, number protowire.Number, value T) []byte {
	return append(binary.AppendUvarint(appendTag(dst, number, protowire.BytesType), uint64(len(value))), value...)
}

// validText makes a name fit for a string field, which a reader refuses unless it is UTF-8.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
