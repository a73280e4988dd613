package parquet

import (
	"github.com/feedd/feedd/table/datafile/codec"
	"github.com/feedd/feedd/table/datafile/stored"
)

const (
	dataPageV1     = 0
	dictionaryPage = 2
	dataPageV2     = 3
)

const (
	encodingPlain           = 0
	encodingPlainDictionary = 2
	encodingRLE             = 3
	encodingDelta           = 5
	encodingDeltaLength     = 6
	encodingDeltaBytes      = 7
	encodingDictionary      = 8
	encodingStreamSplit     = 9
)

// codecOf returns nil for pages that are not compressed.
func codecOf(number int) (*codec.Codec, error) {
	switch number {
	case 0:
		return nil, nil
	case 1:
		return codec.Snappy, nil
	case 2:
		return codec.Gzip, nil
	case 3:
		return codec.HadoopLZO, nil
	case 4:
		return codec.Brotli, nil
	case 5:
		return codec.HadoopLZ4, nil
	case 6:
		return codec.Zstd, nil
	case 7:
		return codec.LZ4, nil
	default:
		return nil, stored.Unsupported("it is compressed with the unknown codec %d; rewrite it with zstd", number)
	}
}

// pageHeader describes a page of any kind.
type pageHeader struct {
	kind   int
	offset int64
	// body is where the page's bytes are, and plainBytes their number once decompressed.
	body       span
	plainBytes int
	crc        uint32
	hasCRC     bool
	// entries counts values and nulls.
	entries  int
	encoding int
	// A version 1 page compresses its levels with its values, in these encodings.
	defEncoding, repEncoding int
	// A version 2 page starts with this many bytes of levels, and may leave its values uncompressed too.
	defBytes, repBytes int
	uncompressed       bool
}

func (h *pageHeader) isData() bool { return h.kind == dataPageV1 || h.kind == dataPageV2 }

func (h *pageHeader) usesDictionary() bool {
	return h.encoding == encodingDictionary || h.encoding == encodingPlainDictionary
}

func parsePageHeader(t *thrift) (h pageHeader) {
	described := -1
	for id := range t.fields() {
		switch id {
		case 1:
			h.kind = t.int()
		case 2:
			h.plainBytes = t.int()
		case 3:
			h.body.size = int64(t.int())
		case 4:
			h.crc, h.hasCRC = uint32(t.int()), true
		case 5:
			described = dataPageV1
			h.parseV1(t)
		case 7:
			described = dictionaryPage
			h.parseDictionary(t)
		case 8:
			described = dataPageV2
			h.parseV2(t)
		}
	}
	levels := h.defBytes + h.repBytes
	if min(h.entries, h.defBytes, h.repBytes, h.plainBytes-levels, int(h.body.size)-levels) < 0 ||
		described != h.kind && (described >= 0 || h.isData() || h.kind == dictionaryPage) {
		t.fail()
	}
	return h
}

func (h *pageHeader) parseV1(t *thrift) {
	for id := range t.fields() {
		switch id {
		case 1:
			h.entries = t.int()
		case 2:
			h.encoding = t.int()
		case 3:
			h.defEncoding = t.int()
		case 4:
			h.repEncoding = t.int()
		}
	}
}

func (h *pageHeader) parseDictionary(t *thrift) {
	for id := range t.fields() {
		switch id {
		case 1:
			h.entries = t.int()
		case 2:
			h.encoding = t.int()
		}
	}
}

func (h *pageHeader) parseV2(t *thrift) {
	for id := range t.fields() {
		switch id {
		case 1:
			h.entries = t.int()
		case 4:
			h.encoding = t.int()
		case 5:
			h.defBytes = t.int()
		case 6:
			h.repBytes = t.int()
		case 7:
			h.uncompressed = !t.bool()
		}
	}
}
