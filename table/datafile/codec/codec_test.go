package codec

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

var text = bytes.Repeat([]byte("feed "), 100)

func TestEveryMeaningOfLZ4(t *testing.T) {
	raw := make([]byte, lz4.CompressBlockBound(len(text)))
	n, err := lz4.CompressBlock(text, raw, nil)
	require.NoError(t, err)
	raw = raw[:n]
	hadoop := append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(text))), uint32(n)), raw...)
	var frame bytes.Buffer
	writer := lz4.NewWriter(&frame)
	_, err = writer.Write(text)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	for _, block := range [][]byte{raw, hadoop, frame.Bytes()} {
		got, err := HadoopLZ4.Decompress(nil, block, len(text))
		require.NoError(t, err)
		require.Equal(t, text, got)
	}
}

func TestStatedSizesMustBeTrue(t *testing.T) {
	for _, size := range []int{-1, len(text) - 1, len(text) + 1, 1 << 28} {
		got, err := Snappy.Decompress(nil, snappy.Encode(nil, text), size)
		require.Equal(t, change.Damaged, change.ReasonOf(err))
		require.LessOrEqual(t, cap(got), 4*len(text))
	}
}

func TestHadoopFramesLZOInChunks(t *testing.T) {
	chunk := []byte{0, 0, 0, 7, 17 + 3, 'a', 'b', 'c', 17, 0, 0}
	block := slices.Concat([]byte{0, 0, 0, 6}, chunk, chunk)
	got, err := HadoopLZO.Decompress(nil, slices.Concat(block, block), 12)
	require.NoError(t, err)
	require.Equal(t, "abcabcabcabc", string(got))
	_, err = HadoopLZO.Decompress(nil, block, 12)
	require.Equal(t, change.Damaged, change.ReasonOf(err))
}

// Java's compressor never writes the shortest copies, which the original library does.
func TestLZOShortCopies(t *testing.T) {
	end, dst := []byte{17, 0, 0}, make([]byte, 4096)
	n, err := ExpandLZO(dst, slices.Concat([]byte{17 + 3, 'a', 'b', 'c', 2<<2 | 1, 0, 'd'}, end))
	require.NoError(t, err)
	require.Equal(t, "abcabd", string(dst[:n]))

	literals := append([]byte("xyz"), bytes.Repeat([]byte{'-'}, 2046)...)
	n, err = ExpandLZO(dst, slices.Concat(make([]byte, 8), []byte{2049 - 18 - 7*255}, literals, []byte{0, 0}, end))
	require.NoError(t, err)
	require.Equal(t, string(literals)+"xyz", string(dst[:n]))
}

func FuzzLZO(f *testing.F) {
	f.Add([]byte{17 + 3, 'a', 'b', 'c', 9, 0, 'd', 32, 9, 4, 0, 17, 0, 0})
	f.Fuzz(func(t *testing.T, src []byte) {
		n, _ := ExpandLZO(make([]byte, 1000), src)
		require.LessOrEqual(t, n, 1000)
	})
}
