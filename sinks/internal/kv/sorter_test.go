package kv

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASorterGivesEachKeyItsLastValuesThroughMergesOfMerges(t *testing.T) {
	type seen struct {
		count int
		last  []byte
	}
	random, want, got := rand.New(rand.NewPCG(1, 1)), map[string]seen{}, map[string]seen{}
	s := &sorter{dir: t.TempDir(), runBytes: 400}
	defer s.close()
	for i := range 5000 {
		key, value := fmt.Sprint(random.IntN(700))[1:], [][]byte{nil, {}, fmt.Append(nil, i)}[random.IntN(3)]
		require.NoError(t, s.add(inStore, []byte(key), value))
		want[key] = seen{want[key].count + 1, value}
	}
	require.Equal(t, 1, s.runs[1].level)
	require.NoError(t, s.groups(t.Context(), func(g *group) error {
		require.NotContains(t, got, string(g.key))
		one := seen{count: g.counts[inStore]}
		if value := g.values[inStore]; value != nil {
			one.last = append([]byte{}, value...)
		}
		got[string(g.key)] = one
		return nil
	}))
	require.Equal(t, want, got)
}

func TestAKeySetAgreesWithAMap(t *testing.T) {
	random, model, sorted := rand.New(rand.NewPCG(2, 2)), map[string]bool{}, newSorter(t.TempDir())
	for i := range 2000 {
		model[fmt.Sprint(i)] = true
		require.NoError(t, sorted.add(inTable, fmt.Append(nil, i), nil))
	}
	set, err := newKeySet(t.Context(), sorted, "id")
	require.NoError(t, err)
	defer set.close()
	set.leastRecent = 300
	for range 20_000 {
		key := fmt.Sprint(random.IntN(3000))
		if random.IntN(3) == 0 {
			require.NoError(t, set.remove([]byte(key)))
			delete(model, key)
			continue
		}
		isNew, err := set.add([]byte(key))
		require.NoError(t, err)
		require.Equal(t, !model[key], isNew, key)
		model[key] = true
	}
}
