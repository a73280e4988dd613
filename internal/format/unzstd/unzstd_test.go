package unzstd_test

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/internal/format/unzstd"
)

var plain = bytes.Repeat([]byte("one row after another "), 20_000)

// blocks returns plain compressed twice: with its size stated, and as a stream that does not state it.
func blocks(t *testing.T) [][]byte {
	var streamed bytes.Buffer
	encoder, err := zstd.NewWriter(&streamed)
	require.NoError(t, err)
	_, err = encoder.Write(plain)
	require.NoError(t, err)
	require.NoError(t, encoder.Close())
	return [][]byte{encoder.EncodeAll(plain, nil), streamed.Bytes()}
}

func requireFills(t *testing.T, block []byte) {
	out := make([]byte, len(plain))
	n, err := unzstd.Fill(out, block)
	require.NoError(t, err)
	require.Equal(t, plain, out[:n])
}

func TestTheDecoderWorksInAndOutOfABubble(t *testing.T) {
	for _, block := range blocks(t) {
		runtime.GC() // twice empties any pool
		runtime.GC()
		synctest.Test(t, func(t *testing.T) { requireFills(t, block) })
		requireFills(t, block)
	}
}

func TestABlockThatDoesNotFitIsRefused(t *testing.T) {
	for _, block := range blocks(t) {
		for _, room := range [][]byte{nil, make([]byte, 100), make([]byte, len(plain)-1, len(plain)+64)} {
			_, err := unzstd.Fill(room, block)
			require.Error(t, err)
		}
	}
}

func TestABlockOfUnknownSizeExpandsUpToTheLimit(t *testing.T) {
	for _, block := range blocks(t) {
		for _, buffer := range [][]byte{nil, make([]byte, 200_000), make([]byte, 2*len(plain))} {
			out, err := unzstd.Expand(buffer, block, len(plain))
			require.NoError(t, err)
			require.Equal(t, plain, out)
			for _, limit := range []int{0, 100, len(plain) - 1} {
				_, err = unzstd.Expand(buffer, block, limit)
				require.ErrorIs(t, err, unzstd.ErrNoRoom)
			}
			_, err = unzstd.Expand(buffer, block[:len(block)-9], 1<<30)
			require.Error(t, err)
			require.NotErrorIs(t, err, unzstd.ErrNoRoom)
		}
	}
}

func TestAMisstatedSizeCostsLittleMemory(t *testing.T) {
	const limit = 512 << 20
	for _, stated := range []uint32{limit - 1, 2 * limit} {
		// A frame that states its size in four bytes, and has one raw block of one byte.
		block := append(binary.LittleEndian.AppendUint32([]byte{0x28, 0xb5, 0x2f, 0xfd, 0x80, 0}, stated), 9, 0, 0, 'a')
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := unzstd.Expand(nil, block, limit)
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16<<20))
		require.Error(t, err)
		require.NotErrorIs(t, err, unzstd.ErrNoRoom)
	}
}
