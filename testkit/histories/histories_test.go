package histories

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/testkit/cases"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// The writer works out its rows from files and deletes, and the model from what each action means.
func TestTheModelAgreesWithTheWriter(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := Generate(t, seed, 25)
			for _, id := range h.Snapshots() {
				batch, err := tw.Batch(h.Schema(), h.RowsAt(id))
				require.NoError(t, err)
				written := cases.Bag{}
				for row := range int(batch.NumRows()) {
					written.Add(cases.CanonicalRow(t, h.Schema(), batch, row), 1)
				}
				require.Equal(t, h.Expected(id, h.Schema()), written, "snapshot %d", id)
			}
		})
	}
}

func TestASeedFixesTheHistory(t *testing.T) {
	require.Equal(t, Generate(t, 5, 15).log, Generate(t, 5, 15).log)
}
