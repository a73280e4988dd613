package keyindex

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/differ/internal/budget"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/spool"
)

// indexOf gives neighbouring keys the same first word, so that only the second tells them apart.
func indexOf(t *testing.T, keys []uint64, memory int64, filter, distinct bool) *Index {
	disk := spool.NewDisk(t.TempDir(), 1<<30)
	space := spool.Space{Memory: budget.New(memory), Disk: disk}
	sorter := spool.NewSorter[Record](space, memory)
	defer sorter.Close()
	for position, key := range keys {
		sorter.Add(NewRecord(fingerprint.Sum{Hi: key / 2, Lo: key * 0x9e3779b97f4a7c15}, uint32(position)))
	}
	blob := space.NewBlob()
	require.NoError(t, Write(t.Context(), sorter, blob, distinct))
	index, err := Open(t.Context(), blob, filter)
	require.NoError(t, err)
	t.Cleanup(func() {
		index.Close()
		require.Zero(t, disk.Used())
		require.NoError(t, disk.Close())
	})
	return index
}

func TestJoinFindsEveryRowOfASharedKeyAndItsLastDelete(t *testing.T) {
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
				last, want := map[uint64]uint32{}, map[uint32]uint32{}
				for number, key := range other {
					last[key] = uint32(number)
				}
				for position, key := range own {
					if number, shared := last[key]; shared {
						want[uint32(position)] = number
					}
				}
				for _, memory := range []int64{32 << 10, 64 << 20} {
					filter, got := random.IntN(2) == 0, map[uint32]uint32{}
					index := indexOf(t, own, memory, filter, false)
					if random.IntN(2) == 0 {
						records, err := index.Records()
						require.NoError(t, err)
						index = index.With(records)
					}
					require.NoError(t, index.Join(t.Context(), indexOf(t, other, memory, filter, true), func(position, number uint32) {
						if _, twice := got[position]; twice {
							t.Errorf("position %d comes twice", position)
						}
						got[position] = number
					}))
					require.Equal(t, want, got, "%d against %d of %d keys", ownCount, otherCount, distinct)
				}
			}
		}
	}
}
