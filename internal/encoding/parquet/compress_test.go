package parquet

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/internal/format/unzstd"
)

func TestAnEncoderPassesFromBubbleToBubble(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{1, 300, 64 << 10, 128 << 10, 1<<20 + 1, 7} {
		synctest.Test(t, func(t *testing.T) {
			page, again := make([]byte, size), make([]byte, size)
			for i := range page {
				page[i] = byte(random.IntN(4))
			}
			packed, err := compress([]byte("old"), page)
			require.NoError(t, err)
			_, err = unzstd.Fill(again, packed)
			require.NoError(t, err)
			require.Equal(t, page, again)
		})
	}
}
