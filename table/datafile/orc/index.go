package orc

// rowIndex moves the columns of a read to the start of a group of rows.
type rowIndex struct {
	in *input
	// columns holds those at every depth that have a stream, and entries each one's entry for each group.
	columns []*column
	entries [][][]byte
	loaded  bool
}

func (x *rowIndex) load(groups int64) {
	x.loaded = true
	extents := make([]extent, len(x.columns))
	for i, c := range x.columns {
		if extents[i] = c.layout.streams[indexStream]; extents[i].length == 0 {
			return
		}
	}
	indexes, err := x.in.file.readMessages(x.in.ctx, extents...)
	x.in.fail(err)
	entries := make([][][]byte, len(indexes))
	for i, index := range indexes {
		m := message{rest: index}
		for m.next() && int64(len(entries[i])) < groups {
			entries[i] = append(entries[i], m.content)
		}
		if m.broken || int64(len(entries[i])) < groups {
			return
		}
	}
	x.entries = entries
}

// seek reports false, and moves nothing, if the index is missing or does not fit the streams. The rows can still be skipped.
func (x *rowIndex) seek(group, groups int64) bool {
	if !x.loaded {
		x.load(groups)
	}
	if len(x.entries) != len(x.columns) {
		return false
	}
	// A byte is placed by its offset, or by its chunk's offset and its own within that.
	bytePlaces := 1
	if x.in.file.compression.chunked() {
		bytePlaces = 2
	}
	var sources []source
	var places [][]int64
	for i, c := range x.columns {
		numbers := positionsOf(x.entries[i][group])
		for _, s := range c.sources {
			n := bytePlaces + s.places()
			if len(numbers) < n {
				return false
			}
			sources, places, numbers = append(sources, s), append(places, numbers[:n]), numbers[n:]
		}
		if len(numbers) > 0 {
			return false
		}
	}
	// All move before any reads, so that one request can serve them.
	for i, s := range sources {
		s.bytes().moveTo(places[i][0])
	}
	for i, s := range sources {
		if bytePlaces == 2 {
			s.bytes().discard(places[i][1])
		}
		s.resume(places[i][bytePlaces:])
	}
	return true
}

// positionsOf returns nothing for an entry that is malformed.
func positionsOf(entry []byte) (numbers []int64) {
	m := message{rest: entry}
	for m.next() {
		if m.number == 1 {
			numbers = m.appendIntegers(numbers)
		}
	}
	if m.broken {
		return nil
	}
	return numbers
}
