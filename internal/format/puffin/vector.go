// Package puffin reads and writes the deletion vectors in Puffin files.
//
// A manifest gives each vector's offset and length, so reading needs no
// footer. A vector comes out as the positions that it deletes, and only if its
// length, magic number and checksum all hold.
package puffin

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
)

const (
	vectorMagic = "\xd1\xd3\x39\x64"
	// A blob is a length, the magic number, a count of bitmaps, the bitmaps and a checksum.
	lengthSize, countSize = 4, 8
	minBlobSize           = lengthSize + len(vectorMagic) + countSize + crc32.Size

	maxBlobSize  = 1 << 30
	maxPositions = 1 << 32
)

// ReadVector reads the deletion vector at a place in a file. The caller adds the file's name to any error.
func ReadVector(ctx context.Context, file storage.File, offset, length int64) (*roaring64.Bitmap, error) {
	if offset < 0 || length < 0 || length > file.Size()-offset {
		return nil, change.Errorf(change.Damaged,
			"the file has %d bytes, too few for the deletion vector of %d at offset %d", file.Size(), length, offset)
	}
	if length > maxBlobSize {
		return nil, change.Errorf(change.Unsupported, "a deletion vector is over the limit of %d MiB", maxBlobSize>>20)
	}
	blob := make([]byte, length)
	if err := file.ReadAt(ctx, blob, offset); err != nil {
		return nil, err
	}
	positions, err := decodeVector(blob)
	if err != nil {
		return nil, change.Errorf(change.Damaged, "the deletion vector at offset %d is damaged: %w", offset, err)
	}
	return positions, nil
}

func decodeVector(blob []byte) (*roaring64.Bitmap, error) {
	if len(blob) < minBlobSize || int(binary.BigEndian.Uint32(blob)) != len(blob)-lengthSize-crc32.Size {
		return nil, errors.New("its length is not the one in the manifest")
	}
	body, checksum := blob[lengthSize:len(blob)-crc32.Size], blob[len(blob)-crc32.Size:]
	if crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(checksum) {
		return nil, errors.New("it fails its checksum")
	}
	bitmaps, ok := bytes.CutPrefix(body, []byte(vectorMagic))
	if !ok {
		return nil, errors.New("it lacks the magic number")
	}
	if err := checkBitmaps(bitmaps); err != nil {
		return nil, err
	}
	positions := roaring64.New()
	_, err := positions.ReadFrom(bytes.NewReader(bitmaps))
	return positions, err
}

// checkBitmaps does what the library's reader does not: that believes the count, and any order of values.
// Its own validation takes quadratic time, and refuses runs that are legal but not the shortest encoding.
func checkBitmaps(data []byte) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a bitmap is malformed: %v", cause)
		}
	}()
	count, rest := binary.LittleEndian.Uint64(data), data[countSize:]
	lastKey, total := int64(-1), uint64(0)
	for ; count > 0; count-- {
		if len(rest) < 4 || int64(int32(binary.LittleEndian.Uint32(rest))) <= lastKey {
			return errors.New("its bitmaps are missing or out of order")
		}
		lastKey = int64(binary.LittleEndian.Uint32(rest))
		bitmap := roaring.New()
		size, err := bitmap.FromBuffer(rest[4:])
		if err != nil {
			return err
		}
		if total += bitmap.GetCardinality(); total > maxPositions || !isAscending(bitmap) {
			return errors.New("a bitmap is malformed")
		}
		rest = rest[4+size:]
	}
	if len(rest) > 0 {
		return errors.New("it has bytes after its last bitmap")
	}
	return nil
}

func isAscending(bitmap *roaring.Bitmap) bool {
	var chunk [512]uint32
	last, count := int64(-1), uint64(0)
	values := bitmap.ManyIterator()
	for n := values.NextMany(chunk[:]); n > 0; n = values.NextMany(chunk[:]) {
		for _, value := range chunk[:n] {
			if int64(value) <= last {
				return false
			}
			last = int64(value)
		}
		count += uint64(n)
	}
	return count == bitmap.GetCardinality() && (count == 0 || int64(bitmap.Maximum()) == last)
}
