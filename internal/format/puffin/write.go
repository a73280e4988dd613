package puffin

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

const (
	fileMagic          = "PFA1"
	rowPositionFieldID = 2147483645
)

// Vector is the deleted positions of one data file.
type Vector struct {
	DataFile  string
	Positions *roaring64.Bitmap
}

// Place is where a vector lies in its file.
type Place struct {
	Offset int64 `json:"offset"`
	Length int64 `json:"length"`
}

type blobJSON struct {
	Place
	Type       string            `json:"type"`
	Fields     []int             `json:"fields"`
	SnapshotID int64             `json:"snapshot-id"`
	Sequence   int64             `json:"sequence-number"`
	Properties map[string]string `json:"properties"`
}

// Encode returns a whole Puffin file that holds the vectors, and the place of each.
func Encode(vectors []Vector) (file []byte, places []Place, err error) {
	file = []byte(fileMagic)
	blobs := []blobJSON{}
	for _, vector := range vectors {
		start := len(file)
		if file, err = appendVector(file, vector.Positions); err != nil {
			return nil, nil, err
		}
		place := Place{Offset: int64(start), Length: int64(len(file) - start)}
		places = append(places, place)
		blobs = append(blobs, blobJSON{
			Place: place, Type: "deletion-vector-v1", Fields: []int{rowPositionFieldID}, SnapshotID: -1, Sequence: -1,
			Properties: map[string]string{
				"referenced-data-file": vector.DataFile,
				"cardinality":          strconv.FormatUint(vector.Positions.GetCardinality(), 10),
			},
		})
	}
	footer, err := json.Marshal(map[string]any{"blobs": blobs})
	if err != nil {
		return nil, nil, err
	}
	file = append(append(file, fileMagic...), footer...)
	file = binary.LittleEndian.AppendUint32(file, uint32(len(footer)))
	file = binary.LittleEndian.AppendUint32(file, 0) // flags: the footer is not compressed
	return append(file, fileMagic...), places, nil
}

func appendVector(file []byte, positions *roaring64.Bitmap) ([]byte, error) {
	compact := positions.Clone()
	compact.RunOptimize()
	bitmaps, err := compact.ToBytes()
	if err != nil {
		return nil, err
	}
	return appendBlob(file, bitmaps), nil
}

func appendBlob(file, bitmaps []byte) []byte {
	body := append([]byte(vectorMagic), bitmaps...)
	file = append(binary.BigEndian.AppendUint32(file, uint32(len(body))), body...)
	return binary.BigEndian.AppendUint32(file, crc32.ChecksumIEEE(body))
}
