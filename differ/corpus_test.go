//go:build servers

package differ

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/testkit/cases"
	"github.com/feedd/feedd/testkit/checkout"
)

// The conformance tables are small, so checking the binary on them never aligns or spills. Here every
// writer's files, in every format and type, go down those paths too, and must give the same changes.
func TestCorpusIsTheSameAsLargeSteps(t *testing.T) {
	paths, aligned := newPaths(t), map[string]int{}
	for _, c := range cases.AllIn(t, filepath.Join(checkout.Shared(t, "conformance"), "*")) {
		t.Run(c.Name, func(t *testing.T) {
			in := c.Table(t)
			for _, step := range c.Steps {
				request := Request{From: cases.Snapshot(t, in, step.From), To: cases.Snapshot(t, in, step.To), Schema: step.Schema}
				aligned[c.Name] += paths.agree(t, request, plain, fmt.Sprint(step.From, " to ", step.To))
			}
		})
	}
	for _, name := range []string{"types", "types_avro", "types_orc", "variant"} {
		require.Positive(t, aligned[name], "%s has no aligned segments", name)
	}
}

func TestPartsOfTheCorpusAddUp(t *testing.T) {
	partsOfCasesAddUp(t, cases.AllIn(t, filepath.Join(checkout.Shared(t, "conformance"), "*")))
}
