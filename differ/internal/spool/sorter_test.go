package spool

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/feedd/feedd/differ/internal/budget"
)

func TestSorterSortsWhereverItsRunsAre(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	shapes := map[string]func(i uint64) [2]uint64{
		"random":     func(uint64) [2]uint64 { return [2]uint64{random.Uint64(), 0} },
		"repeating":  func(uint64) [2]uint64 { return [2]uint64{random.Uint64N(3), random.Uint64N(50)} },
		"ascending":  func(i uint64) [2]uint64 { return [2]uint64{i, 0} },
		"descending": func(i uint64) [2]uint64 { return [2]uint64{^i, 0} },
		"equal":      func(uint64) [2]uint64 { return [2]uint64{7, 7} },
		"in runs":    func(i uint64) [2]uint64 { return [2]uint64{i % 7000, i} },
	}
	for name, shape := range shapes {
		for _, memory := range []int64{0, 100 << 10, 2 << 20, 64 << 20} {
			space := Space{Memory: budget.New(memory), Disk: NewDisk(t.TempDir(), 1<<30)}
			sorter := NewSorter[[2]uint64](space, memory/8)
			var want, got [][2]uint64
			for i := range uint64(20_011) {
				want = append(want, shape(i))
				if sorter.Add(want[i]); i%7001 == 50 {
					sorter.Spill()
					sorter.Borrow(memory / 16)
				}
			}
			slices.SortFunc(want, func(a, b [2]uint64) int { return slices.Compare(a[:], b[:]) })
			cursor := sorter.Sorted(t.Context())
			for ; cursor.Valid() && len(got) < 10_000; cursor.Next() {
				got = append(got, cursor.Record())
			}
			for chunk := range cursor.Chunks {
				got = append(got, chunk...)
			}
			if cursor.Err() != nil || !slices.Equal(got, want) {
				t.Errorf("%s in %d bytes: not sorted, with %v", name, memory, cursor.Err())
			}
			if sorter.Close(); space.Memory.Used() != 0 || space.Disk.Used() != 0 || space.Disk.Close() != nil {
				t.Errorf("%s in %d bytes: space is still taken", name, memory)
			}
		}
	}
}
