package parquet

import (
	"bytes"
	"context"
	"slices"

	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// Levels and dictionary indexes are decoded this many at a time, since a few bytes can hold any number of them.
const (
	levelWindow = 8 << 10
	indexWindow = 2 << 10
)

// page is the data page that a column is being read from.
type page struct {
	column *node
	// left counts the entries that have not been consumed.
	left int
	// full says that no entry is null and none repeats, so that there are no levels to decode.
	full                   bool
	defDecoder, repDecoder hybrid[byte]
	// defs and reps are the levels of the next entries.
	defs, reps []byte

	values decoder
	// longest is as from newDecoder.
	longest int
	lookup  lookup

	levelScratch, indexScratch []byte
}

func (p *page) release() {
	buffer.Put(p.levelScratch)
	buffer.Put(p.indexScratch)
	*p = page{}
}

// load starts on the page that a pager has found.
func (p *page) load(ctx context.Context, from *pager, h *pageHeader) (err error) {
	if h.usesDictionary() && p.lookup.dictionary == nil {
		if p.lookup.dictionary, err = from.dictionary(ctx); err != nil {
			return err
		}
		p.indexScratch = buffer.Get(4 * indexWindow)
		p.lookup.scratch = buffer.As[int32](p.indexScratch)
	}
	levels, data, err := from.content(ctx, h)
	if err != nil {
		return err
	}
	reps, defs := levels[:h.repBytes], levels[h.repBytes:]
	if h.kind == dataPageV1 {
		if reps, data, err = cutLevels(data, p.column.rep, h.repEncoding); err != nil {
			return err
		}
		if defs, data, err = cutLevels(data, p.column.def, h.defEncoding); err != nil {
			return err
		}
	}
	p.left, p.defs, p.reps = h.entries, nil, nil
	p.defDecoder, p.repDecoder = newLevels(defs, p.column.def), newLevels(reps, p.column.rep)
	p.full = p.column.def == 0 || p.column.rep == 0 && p.defDecoder.startsWith(p.column.def, p.left)
	if !h.usesDictionary() {
		p.values, p.longest, err = newDecoder(p.column, h.encoding, data, p.left)
		return err
	}
	p.values, p.longest = &p.lookup, p.lookup.dictionary.longest
	if p.lookup.start(data); p.full {
		p.lookup.undecoded = p.left
	}
	return nil
}

func cutLevels(data []byte, highest byte, encoding int) (levels, rest []byte, err error) {
	switch {
	case highest == 0:
		return nil, data, nil
	case encoding != encodingRLE:
		// Writers disagreed on its bit order, and the file does not say which one it has.
		return nil, nil, stored.Unsupported("its levels are in the retired BIT_PACKED encoding; rewrite the file")
	}
	return cutPrefixed(data)
}

// ready returns how many entries can be consumed now. It is at least one unless the page is used up.
func (p *page) ready() (int, error) {
	switch {
	case p.full:
		return p.left, nil
	case len(p.defs) > 0 || p.left == 0:
		return len(p.defs), nil
	}
	n := min(p.left, levelWindow)
	p.levelScratch = buffer.Resize(p.levelScratch, n+n*int(min(p.column.rep, 1)))
	p.defs = p.levelScratch[:n]
	err := readLevels(&p.defDecoder, p.defs, p.column.def)
	if err == nil && p.column.rep > 0 {
		p.reps = p.levelScratch[n:]
		err = readLevels(&p.repDecoder, p.reps, p.column.rep)
	}
	p.lookup.undecoded += count(p.defs, p.column.def)
	return n, err
}

func readLevels(from *hybrid[byte], out []byte, highest byte) error {
	err := from.read(out)
	if fillsItsBits := highest&(highest+1) == 0; err == nil && !fillsItsBits && slices.Max(out) > highest {
		err = stored.Damaged("a page has a level that its column cannot have")
	}
	return err
}

func count(levels []byte, level byte) int { return bytes.Count(levels, []byte{level}) }

// consume moves past n entries that are ready, and adds them to out unless that is nil.
func (p *page) consume(n int, out *entries) error {
	present := n
	var defs, reps []byte
	if p.left -= n; !p.full {
		defs, p.defs = p.defs[:n], p.defs[n:]
		present = count(defs, p.column.def)
	}
	if p.column.rep > 0 {
		reps, p.reps = p.reps[:n], p.reps[n:]
	}
	if out == nil {
		return p.values.skip(present)
	}
	if out.addLevels(n, present, defs, reps); present == 0 {
		return nil
	}
	return p.values.read(&out.values, present)
}
