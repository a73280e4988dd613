package keyindex

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/spool"
)

// indexOf gives neighbouring keys the same first word, so that only the second tells them apart.
func indexOf(t *testing.T, keys []uint64, memory int64, filter bool) *Index {
	disk := spool.NewDisk(t.TempDir(), 1<<30)
	space := spool.Space{Memory: spool.NewBudget(memory), Disk: disk}
	sorter := spool.NewSorter[Record](space)
	defer sorter.Close()
	for position, key := range keys {
		sorter.Add(NewRecord(fingerprint.Sum{Hi: key / 2, Lo: key * 0x9e3779b97f4a7c15}, uint64(position)))
	}
	index, err := Build(t.Context(), sorter, space, filter)
	require.NoError(t, err)
	t.Cleanup(func() {
		index.Close()
		require.Zero(t, disk.Used())
		require.NoError(t, disk.Close())
	})
	return index
}

func TestMatchFindsEveryRowOfASharedKey(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	draw := func(count int, distinct uint64) []uint64 {
		keys := make([]uint64, count)
		for i := range keys {
			keys[i] = random.Uint64N(distinct)
		}
		return keys
	}
	sizes := []int{0, 1, blockRecords, 3 * scanRecords}
	for _, ownCount := range sizes {
		for _, otherCount := range sizes {
			// Few distinct keys make runs of equal ones that span blocks.
			for _, distinct := range []uint64{40, 10_000} {
				own, other := draw(ownCount, distinct), draw(otherCount, distinct)
				sorted, want := slices.Sorted(slices.Values(other)), roaring.New()
				for position, key := range own {
					if _, shared := slices.BinarySearch(sorted, key); shared {
						want.AddInt(position)
					}
				}
				for _, memory := range []int64{32 << 10, 64 << 20} {
					filter, got := random.IntN(2) == 0, roaring.New()
					require.NoError(t, indexOf(t, own, memory, filter).Match(t.Context(), indexOf(t, other, memory, filter), got))
					require.Equal(t, want.ToArray(), got.ToArray(), "%d against %d of %d keys", ownCount, otherCount, distinct)
				}
			}
		}
	}
}
