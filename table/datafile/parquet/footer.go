package parquet

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/feedd/feedd/table/datafile/stored"
)

// The numbers in this file and in header.go are those of parquet.thrift.

type physical int

const (
	typeBoolean physical = iota
	typeInt32
	typeInt64
	typeInt96
	typeFloat
	typeDouble
	typeByteArray
	typeFixed
	typeGroup physical = -1
)

const (
	required = iota
	optional
	repeated
)

// logical is an annotation, by its field in the LogicalType union.
type logical int

const (
	logicalString    logical = 1
	logicalMap       logical = 2
	logicalList      logical = 3
	logicalEnum      logical = 4
	logicalDecimal   logical = 5
	logicalDate      logical = 6
	logicalTime      logical = 7
	logicalTimestamp logical = 8
	logicalInteger   logical = 10
	logicalNull      logical = 11
	logicalJSON      logical = 12
	logicalUUID      logical = 14
	logicalFloat16   logical = 15
	logicalGeometry  logical = 17
	logicalGeography logical = 18
)

const (
	millis = iota + 1
	micros
	nanos
)

// annotation says what a physical type means.
type annotation struct {
	logical       logical
	unit          int
	utc, unsigned bool
}

// convertedTypes holds the annotations that older writers give as a ConvertedType alone.
var convertedTypes = [...]annotation{
	0: {logical: logicalString}, 1: {logical: logicalMap}, 2: {logical: logicalMap}, 3: {logical: logicalList},
	4: {logical: logicalEnum}, 5: {logical: logicalDecimal}, 6: {logical: logicalDate},
	7: {logical: logicalTime, unit: millis}, 8: {logical: logicalTime, unit: micros},
	9: {logical: logicalTimestamp, unit: millis, utc: true}, 10: {logical: logicalTimestamp, unit: micros, utc: true},
	13: {logical: logicalInteger, unsigned: true}, 14: {logical: logicalInteger, unsigned: true},
	19: {logical: logicalJSON},
}

// element is one entry of the flattened schema.
type element struct {
	annotation
	name                       string
	physical                   physical
	id, repetition, childCount int
	length, precision, scale   int
	// unknownOrder says that the column's bounds go by an order that this reader lacks.
	unknownOrder bool
}

type rowGroup struct {
	stored.Range
	chunks   []*chunk
	indexing sync.Mutex
}

// chunk is one column of one row group.
type chunk struct {
	codec int
	// span is where the pages are, and indexSpan where their offset index is, if there is one. So for columnIndexSpan and their bounds.
	span, indexSpan, columnIndexSpan span
	// entries counts values and nulls, and plainBytes is the size before compression.
	entries, plainBytes int64
	// dictionaryBytes is the dictionary's size in the file. It and dataPages are 0 unless the footer states them.
	dictionaryBytes, dataPages int64

	index atomic.Pointer[[]pageLocation]
	// Scans of neighbouring segments share the dictionary for as long as the garbage collector leaves it.
	dictionaryLock sync.Mutex
	dictionary     weak.Pointer[dictionary]
}

// span is a range of the file's bytes.
type span struct{ offset, size int64 }

func (s span) end() int64 { return s.offset + s.size }

func (s span) within(size int64) bool {
	return s.offset >= 0 && s.size >= 0 && s.offset <= size && s.size <= size-s.offset
}

type footer struct {
	schema []element
	groups []*rowGroup
	rows   int64
	writer string
	// unknownOrders has an entry for each column, or none: some writers state no orders, and go by the types' own.
	unknownOrders       []bool
	encrypted, external bool
}

func parseFooter(data []byte) (*footer, error) {
	f, t := &footer{}, newThrift(data)
	for id := range t.fields() {
		switch id {
		case 2:
			for range t.items() {
				if f.schema = append(f.schema, parseElement(t)); len(f.schema) > maxElements {
					return nil, stored.Unsupported("its schema is past the limit of %d fields", maxElements)
				}
			}
		case 3:
			f.rows = t.int64()
		case 4:
			for range t.items() {
				f.parseRowGroup(t)
			}
		case 6:
			f.writer = string(t.binary())
		case 7:
			for range t.items() {
				f.unknownOrders = append(f.unknownOrders, !parseColumnOrder(t))
			}
		case 8:
			f.encrypted = true
		}
	}
	switch {
	case f.encrypted && !t.failed:
		return nil, stored.Encrypted()
	case t.failed || len(f.schema) == 0:
		return nil, stored.Damaged("its footer cannot be parsed")
	case f.external:
		return nil, stored.Unsupported("its columns are kept in other files; rewrite it as one file")
	}
	return f, nil
}

// parseColumnOrder reports whether the order is the type's own, or IEEE 754's total order, which refines that.
func parseColumnOrder(t *thrift) (known bool) {
	for id := range t.fields() {
		known = id == 1 || id == 2
	}
	return known
}

// undercountsChunks reports a version of parquet-mr that left the dictionary's header out of a chunk's size.
func (f *footer) undercountsChunks() bool {
	version, named := strings.CutPrefix(f.writer, "parquet-mr version ")
	return f.writer == "parquet-mr" || named && slices.Contains([]string{"1.0.", "1.1.", "1.2."}, version[:min(4, len(version))])
}

func parseElement(t *thrift) element {
	e := element{physical: typeGroup, id: stored.NoID}
	for id := range t.fields() {
		switch id {
		case 1:
			e.physical = physical(t.int())
		case 2:
			e.length = t.int()
		case 3:
			e.repetition = t.int()
		case 4:
			e.name = string(t.binary())
		case 5:
			e.childCount = t.int()
		case 6:
			if converted := t.int(); converted >= 0 && converted < len(convertedTypes) {
				e.annotation = convertedTypes[converted]
			}
		case 7:
			e.scale = t.int()
		case 8:
			e.precision = t.int()
		case 9:
			e.id = t.int()
		case 10:
			for kind := range t.fields() {
				e.parseLogical(t, logical(kind))
			}
		}
	}
	return e
}

func (e *element) parseLogical(t *thrift, kind logical) {
	e.annotation = annotation{logical: kind}
	timed := kind == logicalTime || kind == logicalTimestamp
	for id := range t.fields() {
		switch {
		case kind == logicalDecimal && id == 1:
			e.scale = t.int()
		case kind == logicalDecimal && id == 2:
			e.precision = t.int()
		case timed && id == 1:
			e.utc = t.bool()
		case timed && id == 2:
			for unit := range t.fields() {
				e.unit = unit
			}
		case kind == logicalInteger && id == 2:
			e.unsigned = !t.bool()
		}
	}
}

func (f *footer) parseRowGroup(t *thrift) {
	group := &rowGroup{}
	for id := range t.fields() {
		switch id {
		case 1:
			for range t.items() {
				group.chunks = append(group.chunks, f.parseChunk(t))
			}
		case 3:
			group.Rows = t.int64()
		}
	}
	if group.Rows != 0 {
		f.groups = append(f.groups, group)
	}
}

func (f *footer) parseChunk(t *thrift) *chunk {
	c, described := &chunk{}, false
	for id := range t.fields() {
		switch id {
		case 1:
			f.external = len(t.binary()) > 0 || f.external
		case 3:
			described = c.parseMetadata(t)
		case 4:
			c.indexSpan.offset = t.int64()
		case 5:
			c.indexSpan.size = int64(t.int())
		case 6:
			c.columnIndexSpan.offset = t.int64()
		case 7:
			c.columnIndexSpan.size = int64(t.int())
		case 8, 9:
			f.encrypted = true
		}
	}
	if !described && !f.encrypted {
		t.fail()
	}
	return c
}

// parseMetadata reports whether the fields that a reader needs were all there.
func (c *chunk) parseMetadata(t *thrift) bool {
	const needed = 1<<4 | 1<<5 | 1<<7 | 1<<9
	var dictionaryOffset int64
	seen := 0
	for id := range t.fields() {
		seen |= 1 << uint(id)
		switch id {
		case 4:
			c.codec = t.int()
		case 5:
			c.entries = t.int64()
		case 6:
			c.plainBytes = t.int64()
		case 7:
			c.span.size = t.int64()
		case 9:
			c.span.offset = t.int64()
		case 11:
			dictionaryOffset = t.int64()
		case 13:
			for range t.items() {
				c.dataPages += parseDataPageCount(t)
			}
		}
	}
	// Some writers give 0 for a dictionary that is not there, and others give nothing for one that is.
	if dictionaryOffset > 0 && dictionaryOffset < c.span.offset {
		c.span.offset, c.dictionaryBytes = dictionaryOffset, c.span.offset-dictionaryOffset
	}
	return seen&needed == needed
}

// parseDataPageCount reads a PageEncodingStats, and returns 0 if it is for other pages than data pages.
func parseDataPageCount(t *thrift) (count int64) {
	var h pageHeader
	for id := range t.fields() {
		switch id {
		case 1:
			h.kind = t.int()
		case 3:
			count = int64(t.int())
		}
	}
	if !h.isData() {
		return 0
	}
	return count
}
