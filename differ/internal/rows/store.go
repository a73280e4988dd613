package rows

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/spool"
)

const (
	// groupRows is how many rows share an offset: the least that a fetch reads.
	groupRows = 16
	// maxRead bounds a read of neighbouring groups.
	maxRead = 256 << 10
)

// Store keeps encoded rows in a blob, and fetches them by number.
// Fetches are safe concurrently once appending has ended.
type Store struct {
	*spool.Blob
	groups []int64
	rows   int64
	widest int64
	tile   Block
}

// NewStore returns an empty store. The caller closes it.
func NewStore(space spool.Space) *Store { return &Store{Blob: space.NewBlob()} }

// OpenStore returns the sealed store whose rows a blob holds.
func OpenStore(blob *spool.Blob) (*Store, error) {
	s, in := &Store{Blob: blob}, bufio.NewReaderSize(blob.Reader(), maxRead)
	for at := int64(0); at < blob.Size(); {
		size, err := binary.ReadUvarint(in)
		if err == nil {
			_, err = in.Discard(int(size))
		}
		if err != nil {
			return nil, err
		}
		s.note(at, int64(size))
		at += int64(varintSize(int(size))) + int64(size)
	}
	return s, nil
}

// note counts a row of so many bytes, whose length is stored at an offset.
func (s *Store) note(offset, size int64) {
	if s.rows%groupRows == 0 {
		s.groups = append(s.groups, offset)
	}
	s.rows, s.widest = s.rows+1, max(s.widest, size)
}

// Len returns the number of rows.
func (s *Store) Len() int64 { return s.rows }

// Memory returns about how much heap the store takes.
func (s *Store) Memory() int64 { return s.Blob.Memory() + 8*int64(cap(s.groups)) }

// AddAll adds a block's rows. The number of each is that of the rows before it.
func (s *Store) AddAll(block *Block) error {
	start := 0
	for _, row := range block.spans {
		s.note(s.Size()+int64(start), int64(row.end-row.start))
		start = row.end
	}
	return s.Append(block.data)
}

// Encode adds the first count rows of the columns, so few at a time that they stay in the CPU's cache.
func (s *Store) Encode(columns []column.View, count int) error {
	for first := 0; first < count; first += tileRows {
		s.tile.reset()
		s.tile.encodeTile(columns, first, min(tileRows, count-first))
		if err := s.AddAll(&s.tile); err != nil {
			return err
		}
	}
	return nil
}

// Seal ends adding, for a store that will live long.
func (s *Store) Seal() error {
	s.tile = Block{}
	return s.Blob.Seal()
}

// fetch replaces the block's rows with those of the given numbers, which are distinct, in the same order.
func (s *Store) fetch(numbers []int64, into *Block) error {
	order := make([]int32, len(numbers))
	for i := range order {
		order[i] = int32(i)
	}
	if !slices.IsSorted(numbers) {
		slices.SortFunc(order, func(a, b int32) int { return cmp.Compare(numbers[a], numbers[b]) })
	}
	into.data, into.spans = into.data[:0], slices.Grow(into.spans[:0], len(numbers))[:len(numbers)]
	average := s.Size()/max(s.rows, 1) + 1
	into.data = slices.Grow(into.data, int(min(int64(len(numbers))*(average+average/8), maxGuess)))
	var buffer []byte
	for len(order) > 0 {
		first := numbers[order[0]] / groupRows
		last, count := first, 1
		for ; count < len(order); count++ {
			group := numbers[order[count]] / groupRows
			if group > last+1 || group > last && s.end(group)-s.groups[first] > maxRead {
				break
			}
			last = group
		}
		size := int(s.end(last) - s.groups[first])
		buffer = slices.Grow(buffer[:0], size)[:size]
		if err := s.ReadAt(buffer, s.groups[first]); err != nil {
			return err
		}
		into.pick(buffer, first*groupRows, numbers, order[:count])
		order = order[count:]
	}
	return nil
}

func (s *Store) end(group int64) int64 {
	if int(group)+1 < len(s.groups) {
		return s.groups[group+1]
	}
	return s.Size()
}

// pick copies the rows numbers[order[...]] out of stored, which starts at row number next.
func (b *Block) pick(stored []byte, next int64, numbers []int64, order []int32) {
	for _, at := range order {
		var row []byte
		for ; next <= numbers[at]; next++ {
			size, head := binary.Uvarint(stored)
			row, stored = stored[head:head+int(size)], stored[head+int(size):]
		}
		b.spans[at] = span{len(b.data), len(b.data) + len(row)}
		b.data = append(b.data, row...)
	}
}
