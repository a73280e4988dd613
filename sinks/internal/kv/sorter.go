package kv

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/sinks/internal/tempfile"
)

const (
	// A record is sorted as one number: the top of its key's hash, and then its place in the buffer.
	placeBits = 24
	placeMask = 1<<placeBits - 1
	runBytes  = 4 << 20
	// fanIn is how many runs of one size are merged into one of the next.
	fanIn = 64
)

// side says where a record is from.
type side byte

const (
	inStore side = iota
	inTable
	// readable is a row of the table as people read it, and changedMeanwhile a key that the sink has changed meanwhile.
	readable
	changedMeanwhile
	sides
)

// group is what a sorter has had for one key: from each side the number of records, and the last value.
type group struct {
	key    []byte
	counts [sides]int
	values [sides][]byte
	// buffers hold the values, and outlast a nil.
	buffers [sides][]byte
}

// sorter brings together the records of each key, in a few megabytes of memory however many there are.
type sorter struct {
	dir      string
	runBytes int
	buffer   []byte
	order    []uint64
	// runs go from old to new.
	runs []run
}

// run is a file of records in order. Its level counts the merges that led to it.
type run struct {
	*tempfile.File
	level int
}

func newSorter(dir string) *sorter { return &sorter{dir: dir, runBytes: runBytes} }

// rankOf is what records are sorted by: the top of their key's hash.
func rankOf(key []byte) uint64 { return xxh3.Hash128(key).Hi &^ placeMask }

// A record is its side, the length of its key, that of its value plus one or else 0 for nil, its key and its value.
func appendRecord(dst []byte, from side, key, value []byte) []byte {
	size := uint64(0)
	if value != nil {
		size = uint64(len(value)) + 1
	}
	return append(append(binary.AppendUvarint(binary.AppendUvarint(append(dst, byte(from)), uint64(len(key))), size), key...), value...)
}

// parseRecord reads the record at the start of data.
func parseRecord(data []byte) (from side, key, value []byte, length int) {
	keyBytes, a := binary.Uvarint(data[1:])
	size, b := binary.Uvarint(data[1+a:])
	length = 1 + a + b + int(keyBytes)
	if key = data[1+a+b : length]; size > 0 {
		value, length = data[length:length+int(size)-1], length+int(size)-1
	}
	return side(data[0]), key, value, length
}

func (s *sorter) add(from side, key, value []byte) error {
	s.order = append(s.order, rankOf(key)|uint64(len(s.buffer)))
	if s.buffer = appendRecord(s.buffer, from, key, value); len(s.buffer)+8*len(s.order) < s.runBytes {
		return nil
	}
	err := s.store(len(s.runs), 0, s.drain)
	for first := len(s.runs) - fanIn; err == nil && first >= 0 && s.runs[first].level == s.runs[len(s.runs)-1].level; first = len(s.runs) - fanIn {
		err = s.store(first, s.runs[first].level+1, func(each visitor) error { return merge(s.runs[first:], each) })
	}
	return err
}

type visitor func(rank uint64, record []byte) error

// drain empties the buffer in order.
func (s *sorter) drain(each visitor) error {
	slices.Sort(s.order)
	for _, item := range s.order {
		record := s.buffer[item&placeMask:]
		_, _, _, length := parseRecord(record)
		if err := each(item&^placeMask, record[:length]); err != nil {
			return err
		}
	}
	s.buffer, s.order = s.buffer[:0], s.order[:0]
	return nil
}

// store makes one run, which takes the place of those from first on.
func (s *sorter) store(first, level int, source func(visitor) error) error {
	file, err := tempfile.New(s.dir)
	if err != nil {
		return diskFault(err)
	}
	out := bufio.NewWriterSize(file, 64<<10)
	err = source(func(rank uint64, record []byte) error {
		_, _ = out.Write(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(out.AvailableBuffer(), rank), uint32(len(record))))
		_, err := out.Write(record)
		return err
	})
	for _, merged := range s.runs[first:] {
		merged.Discard()
	}
	s.runs = append(s.runs[:first], run{file, level})
	return diskFault(cmp.Or(err, out.Flush()))
}

// groups ends adding, and gives each key's group in the order of their ranks. A group is good until each returns.
func (s *sorter) groups(ctx context.Context, each func(*group) error) error {
	// The open groups are the keys of one rank, which is nearly always one key.
	var open []group
	var openRank, seen uint64
	emit := func() (err error) {
		for i := 0; i < len(open) && err == nil; i++ {
			err = each(&open[i])
		}
		if open, seen = open[:0], seen+1; seen%4096 == 0 {
			err = cmp.Or(err, ctx.Err())
		}
		return err
	}
	take := func(rank uint64, record []byte) (err error) {
		if rank != openRank {
			err, openRank = emit(), rank
		}
		from, key, value, _ := parseRecord(record)
		at := 0
		for at < len(open) && !bytes.Equal(open[at].key, key) {
			at++
		}
		if at == len(open) {
			open = slices.Grow(open, 1)[:at+1]
			open[at].key, open[at].counts, open[at].values = append(open[at].key[:0], key...), [sides]int{}, [sides][]byte{}
		}
		open[at].put(from, value)
		return err
	}
	var err error
	if len(s.runs) == 0 {
		err = s.drain(take)
	} else if err = s.store(len(s.runs), 0, s.drain); err == nil {
		err = merge(s.runs, take)
	}
	if err != nil {
		return err
	}
	return emit()
}

func (g *group) put(from side, value []byte) {
	if g.counts[from], g.values[from] = g.counts[from]+1, nil; value != nil {
		g.buffers[from] = append(slices.Grow(g.buffers[from][:0], 1), value...)
		g.values[from] = g.buffers[from]
	}
}

func (s *sorter) close() {
	for _, r := range s.runs {
		r.Discard()
	}
	s.runs = nil
}

func readFromStart(file *tempfile.File) *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(file, 0, 1<<62), 16<<10)
}

func diskFault(err error) error {
	if err == nil || change.ReasonOf(err) != "" {
		return err
	}
	return change.Errorf(change.Unavailable, "sorting keys on disk: %w", err)
}
