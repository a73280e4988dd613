//go:build servers

package robustness

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	seed       = flag.Uint64("seed", 1, "decides the faults and the tables' histories")
	faultCount = flag.Int("faults", 12, "how many faults to inject")
)

const (
	shortLease  = 1500 * time.Millisecond
	commitEvery = 250 * time.Millisecond
)

func TestFaultsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(*seed, 0))
	s := startSystem(t, *seed, 3, shortLease.String())
	began, tally := time.Now(), map[string]int{}
	for i, f := range deal(random, *faultCount) {
		// A fault right after a commit is likely to meet its step on the way.
		oneOf(random, s.tables).change()
		time.Sleep(time.Duration(random.IntN(120)) * time.Millisecond)
		mend := f.inject(t, s, random)
		// Some faults outlast a lease, so that a table is taken from a replica that then comes back.
		s.write(random, oneOf(random, []int{1, 1, 2, 9}))
		mend()
		s.write(random, random.IntN(3))
		// Faults pile up for a while. Without a rest, later ones would only meet a system that is down.
		if tally[f.name]++; i%4 == 3 {
			s.settle(t)
		}
		require.False(t, t.Failed())
		if (i+1)%50 == 0 {
			t.Logf("%d faults after %s", i+1, time.Since(began).Round(time.Second))
		}
	}
	messages, events := s.validate(t, random)
	commits, rollbacks := 0, 0
	for _, table := range s.tables {
		commits, rollbacks = commits+len(table.snapshots), rollbacks+table.rollbacks
	}
	t.Logf("seed %d, %s: %d commits, %d rollbacks and roll-forwards, %d events in %d messages, faults %v",
		*seed, time.Since(began).Round(time.Second), commits, rollbacks, events, messages, tally)
	t.Logf("tables moved %d times, publishers retried %d times, lost tails %d, rebuilt checkpoints %d", len(s.logged("tables moved")),
		len(s.logged("attempt=1 ")), len(s.logged("lost messages")), len(s.logged("is rebuilt")))
}

func TestKillingFeeddWithItsEmbeddedServerLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(*seed, 0))
	s := startAlone(t, *seed)
	r := s.replicas[0]
	for range *faultCount {
		for _, table := range s.tables {
			table.change()
		}
		time.Sleep(time.Duration(random.IntN(160)) * time.Millisecond)
		r.Kill()
		r.start(t)
		r.AwaitPort(t, r.grpc)
	}
	messages, events := s.validate(t, random)
	t.Logf("seed %d: %d kills, %d events in %d messages", *seed, *faultCount, events, messages)
}

func (s *system) write(random *rand.Rand, changes int) {
	for range changes {
		oneOf(random, s.tables).change()
		time.Sleep(commitEvery)
	}
}

// settle waits until NATS has every table's head, and looks at the sinks. A replica must not end of its own accord.
func (s *system) settle(t *testing.T) {
	t.Helper()
	for _, table := range s.tables {
		table.nats.await(t, table.Head())
		for _, r := range table.readers {
			if r.look != nil {
				r.look()
			}
		}
	}
	for _, r := range s.replicas {
		select {
		case <-r.Exited():
			require.FailNow(t, fmt.Sprintf("a replica ended (%v):\n%s", r.Wait(), r.Log()))
		default:
		}
	}
}

func TestReplicaTakesOverWithin15SecondsAndTheOldOwnerAddsNothing(t *testing.T) {
	t.Parallel()
	s := startSystem(t, *seed, 1, "")
	old := s.replicas[0]
	for _, table := range s.tables {
		table.change()
	}
	time.Sleep(60 * time.Millisecond)
	old.Pause()
	paused := time.Now()
	s.replicas = append(s.replicas, s.startReplica(t, "{name: successor}"))
	for _, table := range s.tables {
		table.finish()
	}
	s.settle(t)
	takeover := time.Since(paused)
	t.Logf("the successor had published every table %s after the owner was paused", takeover.Round(100*time.Millisecond))
	assert.Less(t, takeover, 15*time.Second)

	old.Resume()
	random := rand.New(rand.NewPCG(*seed, 0))
	s.write(random, 8)
	s.validate(t, random)
}

func TestAReplicaThatStartsWaitsForAQuorum(t *testing.T) {
	t.Parallel()
	s := startSystem(t, *seed, 1, shortLease.String())
	r := s.replicas[0]
	r.Kill()
	for _, n := range s.nodes {
		n.Kill()
	}
	// A node that has never heard from a leader answers nothing about a stream.
	s.nodes[0].start(t)
	r.start(t)
	select {
	case <-r.Exited():
		require.FailNow(t, "the replica gave up", r.Log())
	case <-time.After(26 * time.Second): // longer than it waits for a server that does not answer
	}
	for _, n := range s.nodes[1:] {
		n.start(t)
	}
	s.validate(t, rand.New(rand.NewPCG(*seed, 0)))
}
