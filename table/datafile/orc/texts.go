package orc

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// texts is the values of text and binary columns.
type texts struct {
	column   *column
	dataType arrow.DataType
	// padded says that values end in spaces that are not part of them.
	padded bool
	// data and lengths hold the values themselves or, if there are codes, the dictionary.
	data    plain
	lengths *runs[int64]
	codes   *runs[int64]
	// Entry i of the dictionary is words[bounds[i]:bounds[i+1]]. It is read when it is first needed.
	words  []byte
	bounds []int32

	offsets offsets
	content buffer.Buffer
}

func newTexts(c *column, dataType arrow.DataType, padded bool) *texts {
	s := &texts{
		column: c, dataType: dataType, padded: padded, lengths: c.integers(lengthStream, false),
		offsets: newOffsets(c.allocator), content: buffer.New(c.allocator, 0),
	}
	if c.layout.dictionary {
		s.data, s.codes = plain{c.stream(dictionaryStream), 1}, track(c, c.integers(dataStream, false))
	} else {
		s.data = track(c, plain{c.stream(dataStream), 1})
		track(c, s.lengths)
	}
	return s
}

// sum adds up lengths, and fails on those that no file can have.
func sum(in *input, lengths []int64) (total int64) {
	for _, length := range lengths {
		if total += length; uint64(length) > maxInteger || total > maxInteger {
			in.fail(stored.Damaged("a length is negative, or impossibly large"))
			return 0
		}
	}
	return total
}

// loadDictionary grows with what the streams really hold, whatever size is stated.
func (s *texts) loadDictionary() {
	in, end := s.column.in, int64(0)
	s.bounds = []int32{0}
	for left := s.column.layout.dictionarySize; left > 0 && in.err == nil; left -= skipStep {
		lengths := s.lengths.consume(int(min(left, skipStep)))
		if end+sum(in, lengths)+int64(len(s.bounds))*slotBytes > stored.MaxBlockBytes {
			in.fail(stored.Unsupported("a dictionary is past the limit of %d MiB; rewrite the file with smaller stripes", stored.MaxBlockBytes>>20))
		}
		for _, length := range lengths {
			end += length
			s.bounds = append(s.bounds, int32(end))
		}
	}
	for int64(len(s.words)) < end && in.err == nil {
		s.words = append(s.words, s.data.piece(end-int64(len(s.words)))...)
	}
}

func (s *texts) skip(n int64) {
	if s.codes != nil {
		s.codes.skip(n)
		return
	}
	for in := s.column.in; n > 0 && in.err == nil; n -= skipStep {
		s.data.skip(sum(in, s.lengths.consume(int(min(n, skipStep)))))
	}
}

// measure also checks the codes and lengths, for read to rely on.
func (s *texts) measure(n, _ int64) int64 {
	if s.codes == nil {
		return sum(s.column.in, s.lengths.peek(int(n)))
	}
	if s.bounds == nil {
		s.loadDictionary()
	}
	return s.sizeOf(s.codes.peek(int(n)))
}

func (s *texts) read(valid []byte, n int) {
	if s.column.in.err != nil {
		return
	}
	var lengths []int64
	start := len(s.content.Bytes)
	if s.codes == nil {
		lengths = s.lengths.consume(n)
		for left := sum(s.column.in, lengths); left > 0 && s.column.in.err == nil; {
			piece := s.data.piece(left)
			s.content.Append(piece)
			left -= int64(len(piece))
		}
	} else {
		lengths = s.lookUp(s.codes.consume(n))
	}
	if s.padded && s.column.in.err == nil {
		s.trim(start, lengths)
	}
	s.offsets.add(valid, lengths)
}

// lookUp adds the dictionary's entries to the content, and replaces each code with its entry's length.
func (s *texts) lookUp(codes []int64) []int64 {
	room := s.content.Extend(int(s.sizeOf(codes)))
	for i, code := range codes {
		n := copy(room, s.words[s.bounds[code]:s.bounds[code+1]])
		room, codes[i] = room[n:], int64(n)
	}
	return codes
}

func (s *texts) sizeOf(codes []int64) (size int64) {
	for _, code := range codes {
		if uint64(code) >= uint64(len(s.bounds)-1) {
			s.column.in.fail(stored.Damaged("a value is not in its column's dictionary"))
			return 0
		}
		size += int64(s.bounds[code+1] - s.bounds[code])
	}
	return size
}

// trim takes the padding out of the content from start on, and out of the lengths.
func (s *texts) trim(start int, lengths []int64) {
	kept, rest := s.content.Bytes[:start], s.content.Bytes[start:]
	for i, length := range lengths {
		value := bytes.TrimRight(rest[:length], " ")
		kept, rest, lengths[i] = append(kept, value...), rest[length:], int64(len(value))
	}
	s.content.Bytes = kept
}

func (s *texts) finish(length, nulls int, bitmap *memory.Buffer) arrow.ArrayData {
	return buffer.Array(s.dataType, length, nulls, []*memory.Buffer{bitmap, s.offsets.finish(), s.content.Finish()})
}

func (s *texts) release() {
	s.offsets.Release()
	s.content.Release()
}
