package puffin

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
)

// everyContainer has an array, a run and a bitmap, and a position beyond 32 bits.
func everyContainer() *roaring64.Bitmap {
	positions := roaring64.BitmapOf(0, 7, 1<<33)
	positions.AddRange(1<<16, 1<<16+500)
	for i := range uint64(5000) {
		positions.Add(1<<17 + 2*i)
	}
	return positions
}

func TestVectorsReadBackFromTheirPlaces(t *testing.T) {
	vectors := []Vector{{"a", everyContainer()}, {"b", roaring64.New()}}
	content, places, err := Encode(vectors)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "deletes.puffin")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	file, err := storage.New(storage.Options{AllowLocal: true}).Open(t.Context(), path, 0)
	require.NoError(t, err)
	defer file.Close()
	for i, place := range places {
		positions, err := ReadVector(t.Context(), file, place.Offset, place.Length)
		require.NoError(t, err)
		assert.Equal(t, vectors[i].Positions.ToArray(), positions.ToArray())
	}
	for _, place := range []Place{{-1, 30}, {4, -1}, {4, 1 << 62}, {1 << 62, 1 << 62}, {5, places[0].Length}, {4, places[0].Length - 1}} {
		_, err := ReadVector(t.Context(), file, place.Offset, place.Length)
		assert.Equal(t, change.Damaged, change.ReasonOf(err), place)
	}
}

func TestEveryFlippedBitIsCaught(t *testing.T) {
	blob, err := appendVector(nil, roaring64.BitmapOf(1, 2, 70000))
	require.NoError(t, err)
	for bit := range 8 * len(blob) {
		damaged := bytes.Clone(blob)
		damaged[bit/8] ^= 1 << (bit % 8)
		_, err := decodeVector(damaged)
		require.Error(t, err, "bit %d", bit)
	}
}

func TestNonsenseWithAGoodChecksumIsRefused(t *testing.T) {
	good, err := roaring64.BitmapOf(1, 2).ToBytes()
	require.NoError(t, err)
	for name, bitmaps := range map[string][]byte{
		"a huge count":    binary.LittleEndian.AppendUint64(nil, 1<<60),
		"unsorted values": append(bytes.Clone(good[:len(good)-4]), 2, 0, 1, 0),
		"bytes to spare":  append(bytes.Clone(good), 0),
		"cut short":       good[:len(good)-1],
	} {
		_, err := decodeVector(appendBlob(nil, bitmaps))
		assert.Error(t, err, name)
	}
}

// The target adds the checksum, which no fuzzer would get past.
func FuzzVector(f *testing.F) {
	for _, positions := range []*roaring64.Bitmap{roaring64.New(), roaring64.BitmapOf(3, 1<<40), everyContainer()} {
		positions.RunOptimize()
		bitmaps, err := positions.ToBytes()
		require.NoError(f, err)
		f.Add(bitmaps)
	}
	f.Fuzz(func(t *testing.T, bitmaps []byte) {
		_, _ = decodeVector(bitmaps)
		if positions, err := decodeVector(appendBlob(nil, bitmaps)); err == nil && !positions.IsEmpty() {
			require.True(t, positions.Contains(positions.Maximum()))
			require.Equal(t, positions.GetCardinality(), positions.Rank(positions.Maximum()))
		}
	})
}
