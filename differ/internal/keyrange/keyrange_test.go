package keyrange

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachRankIsInOneRangeThatTouchesItsSpans(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	ranks := []uint64{Null, 1, OfText([]byte("a")), OfInteger(-1), OfInteger(0), OfInteger(5), math.MaxUint64 - 1, math.MaxUint64}
	for range 300 {
		spans := make([]Span, 1+random.IntN(4))
		for i := range spans {
			a, b := ranks[random.IntN(len(ranks))], ranks[random.IntN(len(ranks))]
			spans[i] = Span{Least: min(a, b), Most: max(a, b), Nulls: random.IntN(2) == 0, Bytes: random.Uint64N(100)}
		}
		count, owners := 1+random.IntN(9), map[uint64]int{}
		for index := range count {
			share := Cut(spans, index, count)
			for _, rank := range ranks {
				has := share.Has(rank)
				if has {
					owners[rank]++
				}
				for _, s := range spans {
					if s.Least <= rank && rank <= s.Most || s.Nulls && rank == Null {
						require.True(t, has && share.Touches(s) || !has && !share.Holds(s), "%+v, %+v, rank %d", share, s, rank)
					}
				}
			}
		}
		for _, rank := range ranks {
			require.Equal(t, 1, owners[rank])
		}
	}
}

func TestBestWantsAColumnThatSeparates(t *testing.T) {
	spans := func(bounds ...uint64) (all []Span) {
		for i := 0; i < len(bounds); i += 2 {
			all = append(all, Span{Least: bounds[i], Most: bounds[i+1], Bytes: 1000})
		}
		return all
	}
	mixed, constant := spans(1, 400, 1, 400, 1, 400, 1, 400), spans(7, 7, 7, 7, 7, 7, 7, 7)
	oneSideSorted, sorted := spans(1, 100, 101, 200, 201, 400, 1, 400), spans(1, 100, 101, 200, 201, 300, 301, 400)
	require.Equal(t, -1, Best([][]Span{mixed, constant}))
	require.Equal(t, 1, Best([][]Span{mixed, oneSideSorted}))
	require.Equal(t, 2, Best([][]Span{mixed, oneSideSorted, sorted}))
}
