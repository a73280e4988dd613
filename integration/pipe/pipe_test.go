//go:build servers

package pipe

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/testkit/cases"
)

func serve(t *testing.T, c *cases.Case, more ...string) *rig.Server {
	return rig.Serve(t, slices.Concat([]string{"db." + c.Name + "=" + c.Dir, "--poll", "20ms", "--from", "earliest"}, c.Args, c.RelocateFlags(), more)...)
}

func TestSubscribersHoldTheTablesRowsThroughARestart(t *testing.T) {
	for _, name := range []string{"rollback", "flink_cdc"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			table := cases.Load(t, name).Reveal(t)
			server := serve(t, table.Case)
			subscribers := []*subscriber{overGRPC(t, table.Case, server.GRPC, "db."+name), overNATS(t, table.Case, server.NATS, "feedd.db."+name+".>")}
			for more := true; more; {
				for _, s := range subscribers {
					s.readTo(headOf(t, table.Case, table.Revealed-1))
				}
				restarting := table.Revealed == len(table.Versions)/2
				if restarting {
					server.Kill()
				}
				if more = table.Next(); restarting {
					server.Restart(t)
				}
			}
			for _, s := range subscribers {
				require.NotEmpty(t, s.rows)
				assert.Equal(t, table.Rows(t), s.rows)
				assert.Equal(t, name == "rollback", slices.Contains(s.kinds, change.StepRollback), s.kinds)
			}
			assert.Equal(t, subscribers[0].kinds, subscribers[1].kinds)
			assert.NoError(t, server.Stop())
		})
	}
}
