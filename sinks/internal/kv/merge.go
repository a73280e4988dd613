package kv

import (
	"bufio"
	"container/heap"
	"encoding/binary"
	"io"
	"slices"
)

// head is a run's next record.
type head struct {
	in     *bufio.Reader
	age    int
	rank   uint64
	record []byte
}

func (h *head) advance() (more bool, err error) {
	start, err := h.in.Peek(12)
	if len(start) == 0 && err == io.EOF {
		return false, nil
	} else if err != nil {
		return false, diskFault(err)
	}
	length := int(binary.LittleEndian.Uint32(start[8:]))
	h.rank, h.record = binary.LittleEndian.Uint64(start), slices.Grow(h.record[:0], length)[:length]
	_, _ = h.in.Discard(len(start))
	_, err = io.ReadFull(h.in, h.record)
	return err == nil, diskFault(err)
}

// heads is a heap, in which the older run wins a tie.
type heads []*head

func (h heads) Len() int { return len(h) }

func (h heads) Less(i, j int) bool {
	return h[i].rank < h[j].rank || h[i].rank == h[j].rank && h[i].age < h[j].age
}

func (h heads) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h *heads) Push(x any) { *h = append(*h, x.(*head)) }

func (h *heads) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

func merge(runs []run, each visitor) error {
	var all heads
	for age, r := range runs {
		h := &head{in: readFromStart(r.File), age: age}
		if more, err := h.advance(); err != nil {
			return err
		} else if more {
			heap.Push(&all, h)
		}
	}
	for len(all) > 0 {
		if err := each(all[0].rank, all[0].record); err != nil {
			return err
		}
		if more, err := all[0].advance(); err != nil {
			return err
		} else if more {
			heap.Fix(&all, 0)
		} else {
			heap.Pop(&all)
		}
	}
	return nil
}
