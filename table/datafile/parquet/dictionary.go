package parquet

import (
	"context"
	"weak"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// dictionary is a chunk's decoded dictionary page. It never changes, and is left to the garbage collector.
type dictionary struct {
	// data has shortValue bytes to spare after byte arrays.
	data []byte
	// ends is as in [values].
	ends                  []int32
	count, width, longest int
}

func (p *pager) dictionary(ctx context.Context) (*dictionary, error) {
	p.chunk.dictionaryLock.Lock()
	defer p.chunk.dictionaryLock.Unlock()
	if d := p.chunk.dictionary.Value(); d != nil {
		return d, nil
	}
	h, err := p.dictionaryHeader(ctx)
	if err != nil {
		return nil, err
	}
	_, data, err := p.content(ctx, &h)
	if err != nil {
		return nil, err
	}
	d, err := decodeDictionary(p.column, data, h.entries)
	p.chunk.dictionary = weak.Make(d)
	if len(data) > keptBytes { // the pages that follow are much smaller
		p.release()
	}
	return d, err
}

func decodeDictionary(column *node, data []byte, count int) (*dictionary, error) {
	d := &dictionary{count: count, width: column.width(), longest: column.width()}
	bits := 8 * d.width
	switch column.physical {
	case typeBoolean:
		bits = 1
	case typeByteArray:
		bits = 32
	}
	if count > 8*len(data)/bits {
		return nil, errShortPage()
	}
	plain, _, err := newDecoder(column, encodingPlain, data, count)
	if err != nil {
		return nil, err
	}
	all := newValues(memory.NewGoAllocator())
	all.data.Reserve(len(data) + shortValue)
	if err := plain.read(&all, count); err != nil {
		return nil, err
	}
	d.data, d.ends = all.data.Room(), buffer.As[int32](all.ends.Bytes)
	for i := 1; i < len(d.ends); i++ {
		d.longest = max(d.longest, int(d.ends[i]-d.ends[i-1]))
	}
	return d, nil
}

// lookup decodes a page of indexes into a dictionary.
type lookup struct {
	dictionary *dictionary
	indexes    hybrid[int32]
	// undecoded counts the page's values that are not yet in the window.
	undecoded int
	window    []int32
	scratch   []int32
}

// start begins a page. The caller adds to undecoded as the levels show how many values there are.
func (d *lookup) start(data []byte) {
	d.window, d.undecoded, d.indexes = nil, 0, hybrid[int32]{}
	if len(data) == 0 {
		return
	}
	// A page of nulls may state any width.
	if width := int(data[0]); width <= 32 {
		d.indexes = hybrid[int32]{data: data[1:], width: width}
	}
}

// next returns between 1 and n indexes.
func (d *lookup) next(n int) ([]int32, error) {
	if len(d.window) == 0 {
		if d.undecoded == 0 {
			return nil, errShortPage()
		}
		d.window = d.scratch[:min(d.undecoded, len(d.scratch))]
		d.undecoded -= len(d.window)
		if err := d.indexes.read(d.window); err != nil {
			return nil, err
		}
	}
	indexes := d.window[:min(n, len(d.window))]
	d.window = d.window[len(indexes):]
	return indexes, nil
}

func (d *lookup) skip(n int) error {
	for n > 0 {
		indexes, err := d.next(n)
		if err != nil {
			return err
		}
		n -= len(indexes)
	}
	return nil
}

func (d *lookup) read(out *values, n int) error {
	for n > 0 {
		indexes, err := d.next(n)
		if err != nil {
			return err
		}
		if !d.dictionary.gather(out, indexes) {
			return stored.Damaged("a page refers to a value that its dictionary does not have")
		}
		n -= len(indexes)
	}
	return nil
}

// gather reports false if an index is out of range.
func (d *dictionary) gather(out *values, indexes []int32) bool {
	if d.width == 0 {
		return d.gatherBytes(out, indexes)
	}
	to, from := out.data.Extend(len(indexes)*d.width), d.data[:d.count*d.width]
	switch d.width {
	case 4:
		return gatherFixed[uint32](to, from, indexes)
	case 8:
		return gatherFixed[uint64](to, from, indexes)
	case 16:
		return gatherFixed[[2]uint64](to, from, indexes)
	}
	for i, index := range indexes {
		if uint(index) >= uint(d.count) {
			return false
		}
		copy(to[i*d.width:], from[int(index)*d.width:][:d.width])
	}
	return true
}

func gatherFixed[T any](to, from []byte, indexes []int32) bool {
	out, entries := buffer.As[T](to)[:len(indexes)], buffer.As[T](from)
	for i, index := range indexes {
		if uint(index) >= uint(len(entries)) {
			return false
		}
		out[i] = entries[uint(index)]
	}
	return true
}

func (d *dictionary) gatherBytes(out *values, indexes []int32) bool {
	if d.count == 0 {
		return false
	}
	out.data.Reserve(len(indexes)*d.longest + shortValue)
	ends := out.addEnds(len(indexes))[:len(indexes)]
	from, starts, stops := d.data, d.ends[:d.count], d.ends[1:][:d.count]
	to, end := out.data.Room(), len(out.data.Bytes)
	for i, index := range indexes {
		if uint(index) >= uint(len(starts)) {
			return false
		}
		start, stop := int(starts[uint(index)]), int(stops[uint(index)])
		if stop-start <= shortValue {
			copyShort((*[shortValue]byte)(to[end:end+shortValue]), (*[shortValue]byte)(from[start:start+shortValue]))
		} else {
			copy(to[end:], from[start:stop])
		}
		end += stop - start
		ends[i] = int32(end)
	}
	out.data.Bytes = to[:end]
	return true
}
