package differ

import (
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/testkit/histories"
)

// spillsAlike reads each batch of a diff back from the spill file, from any row, and returns the size of the largest piece.
func spillsAlike(t *testing.T, request Request, spell func(arrow.RecordBatch, int) string, random *rand.Rand) (largest int64) {
	e := newEngine(t, Options{})
	d, err := e.Diff(t.Context(), request)
	require.NoError(t, err)
	for batch, err := range d.Batches(t.Context()) {
		require.NoError(t, err)
		spilled, err := e.Spill(batch)
		require.NoError(t, err)
		for row := random.IntN(batch.Len()); row < batch.Len(); {
			piece, err := spilled.Read(row)
			require.NoError(t, err)
			require.Equal(t, batch.Ops[row:row+piece.Len()], piece.Ops)
			for _, images := range [][2]arrow.RecordBatch{{batch.Before, piece.Before}, {batch.After, piece.After}} {
				for i := 0; images[0] != nil && i < piece.Len(); i++ {
					require.Equal(t, spell(images[0], row+i), spell(images[1], i))
				}
			}
			largest, row = max(largest, SizeOf(piece)), row+piece.Len()
			piece.Release()
		}
		spilled.Close()
		_, err = spilled.Read(0)
		require.ErrorIs(t, err, ErrClosed)
	}
	return largest
}

func TestSpilledBatchesComeBackTheSameInSmallPieces(t *testing.T) {
	eachHistory(t, 4, func(t *testing.T, _ *histories.History, in *table.Table, random *rand.Rand) {
		for _, pair := range somePairs(in, random) {
			request := between(t, in, pair[0], pair[1])
			spillsAlike(t, request, plain, random)
		}
	})
	fresh := counting(20_000)
	for i := range fresh {
		fresh[i].n = -1
	}
	largest := spillsAlike(t, rewritten(t, counting(len(fresh)), fresh), spellPair, rand.New(rand.NewPCG(1, 1)))
	require.InDelta(t, pieceBytes, largest, pieceBytes*0.7)
}
