package share

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASolitaryMemberDecodesNoColumnsForOthers(t *testing.T) {
	diffs := New(nil)
	wide, narrow := diffs.Enter(1), diffs.Enter(2)
	wide.Reads([]int{1, 2})
	narrow.Reads([]int{1})
	require.ElementsMatch(t, []int{1, 2}, narrow.beside(Key{}, true))
	narrow.Solitary = true
	require.Nil(t, narrow.beside(Key{}, true))
}
