package variant

import (
	"bytes"
	"math/bits"
	"slices"
)

// Finish appends the canonical encoding of the value that was added, and makes the builder ready for the next.
func (b *Builder) Finish(metadata, value []byte) (newMetadata, newValue []byte, err error) {
	defer b.reset()
	if b.err != nil {
		return metadata, value, b.err
	}
	b.collectNames()
	// Going backwards meets every child before its parent.
	for i := len(b.nodes) - 1; i >= 0; i-- {
		if b.nodes[i].basic >= basicObject {
			if err := b.layOut(i); err != nil {
				return metadata, value, err
			}
		}
	}
	return b.appendMetadata(metadata), b.appendValue(value, 0), nil
}

func (b *Builder) reset() {
	*b = Builder{nodes: b.nodes[:0], primitives: b.primitives[:0], open: b.open[:0], names: b.names[:0], children: b.children[:0]}
}

// collectNames sorts the distinct names of all fields, and gives each field its ID.
func (b *Builder) collectNames() {
	fields := b.children
	for i := range b.nodes {
		if b.nodes[i].basic == basicObject {
			fields = b.appendChildren(fields, i)
		}
	}
	slices.SortFunc(fields, b.compareNames)
	for _, field := range fields {
		n := &b.nodes[field]
		if len(b.names) == 0 || !bytes.Equal(b.names[len(b.names)-1], n.name) {
			b.names = append(b.names, n.name)
		}
		n.id = len(b.names) - 1
	}
	b.children = fields[:0]
}

func (b *Builder) appendChildren(dst []int, parent int) []int {
	for child := parent + 1; child < b.nodes[parent].next; child = b.nodes[child].next {
		dst = append(dst, child)
	}
	return dst
}

// layOut orders a container's children and works out its size.
func (b *Builder) layOut(index int) error {
	n := &b.nodes[index]
	n.from = len(b.children)
	b.children = b.appendChildren(b.children, index)
	n.to = len(b.children)
	children := b.children[n.from:]
	if n.basic == basicObject {
		slices.SortFunc(children, func(x, y int) int { return b.nodes[x].id - b.nodes[y].id })
		highest := -1
		for _, child := range children {
			if b.nodes[child].id == highest {
				return damaged("an object has one name twice")
			}
			highest = b.nodes[child].id
		}
		n.idWidth = widthOf(max(highest, 0))
	}
	for _, child := range children {
		n.size += b.nodes[child].size
	}
	n.width = widthOf(n.size)
	n.size += 1 + countWidth(len(children)) + len(children)*n.idWidth + (len(children)+1)*n.width
	return nil
}

func widthOf(n int) int { return max(1, (bits.Len(uint(n))+7)/8) }

func countWidth(count int) int {
	if count > 255 {
		return 4
	}
	return 1
}

func appendUnsigned(dst []byte, n, width int) []byte {
	for i := range width {
		dst = append(dst, byte(n>>(8*i)))
	}
	return dst
}

func (b *Builder) appendMetadata(dst []byte) []byte {
	const version, sorted = 1, 1 << 4
	total := 0
	for _, name := range b.names {
		total += len(name)
	}
	width := widthOf(max(total, len(b.names)))
	dst = appendUnsigned(append(dst, byte(version|sorted|(width-1)<<6)), len(b.names), width)
	dst = appendUnsigned(dst, 0, width)
	offset := 0
	for _, name := range b.names {
		offset += len(name)
		dst = appendUnsigned(dst, offset, width)
	}
	for _, name := range b.names {
		dst = append(dst, name...)
	}
	return dst
}

func (b *Builder) appendValue(dst []byte, index int) []byte {
	n := &b.nodes[index]
	if n.basic < basicObject {
		return append(dst, b.primitives[n.from:n.to]...)
	}
	children := b.children[n.from:n.to]
	large := countWidth(len(children)) / 4
	header := n.width - 1 | large<<2
	if n.basic == basicObject {
		header = (n.width - 1) | (n.idWidth-1)<<2 | large<<4
	}
	dst = appendUnsigned(append(dst, byte(header)<<2|n.basic), len(children), countWidth(len(children)))
	for _, child := range children {
		dst = appendUnsigned(dst, b.nodes[child].id, n.idWidth)
	}
	dst = appendUnsigned(dst, 0, n.width)
	offset := 0
	for _, child := range children {
		offset += b.nodes[child].size
		dst = appendUnsigned(dst, offset, n.width)
	}
	for _, child := range children {
		dst = b.appendValue(dst, child)
	}
	return dst
}
