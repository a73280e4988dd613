package parquet

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/table/datafile/stored"
)

// indexedPage is what a column index states of one page.
type indexedPage struct {
	null         bool
	lower, upper []byte
	nulls        int64
}

// columnIndexOf writes a ColumnIndex in Thrift's compact protocol.
func columnIndexOf(pages ...indexedPage) (out []byte) {
	list := func(wire byte, item func(indexedPage)) {
		out = binary.AppendUvarint(append(out, 1<<4|wireList, 15<<4|wire), uint64(len(pages)))
		for _, page := range pages {
			item(page)
		}
	}
	bytes := func(value []byte) { out = append(binary.AppendUvarint(out, uint64(len(value))), value...) }
	list(wireFalse, func(p indexedPage) { out = append(out, map[bool]byte{true: wireTrue, false: wireFalse}[p.null]) })
	list(wireBinary, func(p indexedPage) { bytes(p.lower) })
	list(wireBinary, func(p indexedPage) { bytes(p.upper) })
	out = append(out, 1<<4|wireI32, 0) // boundary_order
	list(wireI64, func(p indexedPage) { out = binary.AppendVarint(out, p.nulls) })
	return append(out, 0)
}

// Writers fill in the bounds of such pages with zeros, and some mark pages that have values.
func TestAPageMarkedAsNullHasNoBounds(t *testing.T) {
	zero, a, b := make([]byte, 8), []byte("a"), []byte("b")
	index := columnIndexOf(indexedPage{false, a, b, 2}, indexedPage{true, zero, zero, 0})
	require.Equal(t, []stored.Statistics{{Lower: a, Upper: b, Nulls: 2}, {Nulls: -1}}, parseColumnIndex(index, 2))
}

func TestAnIndexOfOtherPagesIsIgnored(t *testing.T) {
	index := columnIndexOf(slices.Repeat([]indexedPage{{lower: []byte("a"), upper: []byte("b")}}, 3)...)
	require.Len(t, parseColumnIndex(index, 3), 3)
	for _, pages := range []int{0, 2, 4} {
		require.Empty(t, parseColumnIndex(index, pages), pages)
	}
	for size := range index {
		require.Empty(t, parseColumnIndex(index[:size], 3), size)
	}
}

// Any bytes are parsed as either index, and then serve as the bounds of an index that must come back as it was written.
func FuzzPageIndex(f *testing.F) {
	f.Add(columnIndexOf(indexedPage{false, []byte("a"), []byte("b"), 2}, indexedPage{null: true, nulls: 9}), uint8(2))
	f.Add([]byte{0x19, 0x2c, 0x16, 0, 0x15, 100, 0x16, 0, 0, 0x16, 100, 0x15, 100, 0x16, 10, 0, 0}, uint8(9))
	f.Fuzz(func(t *testing.T, data []byte, count uint8) {
		if found := parseColumnIndex(data, int(count)); found != nil && len(found) != int(count) {
			t.Fatalf("%d pages have %d statistics", count, len(found))
		}
		var next int64
		for _, page := range parseIndex(data, span{size: 100}, int64(count)) {
			if page.rows.First != next || page.rows.Rows <= 0 || !page.within(100) {
				t.Fatalf("page %+v does not follow row %d within its chunk", page, next)
			}
			next = page.rows.End()
		}
		if next != 0 && next != int64(count) {
			t.Fatalf("the pages hold %d of %d rows", next, count)
		}
		page := indexedPage{lower: data[:len(data)/2], upper: data[len(data)/2:], nulls: int64(count) - 1}
		found := parseColumnIndex(columnIndexOf(indexedPage{null: true}, page), 2)
		if len(found) != 2 || !slices.Equal(found[1].Lower, page.lower) || !slices.Equal(found[1].Upper, page.upper) || found[1].Nulls != page.nulls {
			t.Fatalf("%+v came back as %+v", page, found)
		}
	})
}
