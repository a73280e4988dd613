package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/server/embedded/natsserver"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 200, "how many seeds to play")
	atOnce    = flag.Int("at-once", 16, "how many seeds to play at once: enough for their pauses to overlap, since more cost memory and CPU time")
	patience  = flag.Duration("patience", rig.Patience, "how long readers may take to reach the head")
	shrinks   = flag.Int("shrink", 1, "how many failures to shrink")
	showLogs  = flag.Bool("logs", false, "print the server's log among the moves")
)

const (
	movesPerPlan = 10
	// favour is the weight that a plan adds to each of its favourite moves.
	favour = 25
	// mostFailures ends a run that would only find one fault again and again.
	mostFailures = 10
)

// plan is all that a seed decides.
type plan struct {
	seed         uint64
	nessie       bool
	resets       bool
	destinations []destination
	moves        []seededMove
}

// seededMove has a seed of its own, so that it does much the same once others have been taken out.
type seededMove struct {
	move
	seed uint64
}

func planOf(seed uint64) plan {
	random := rand.New(rand.NewPCG(seed, 0))
	p := plan{seed: seed, nessie: seed%3 == 0, resets: random.IntN(3) == 0, destinations: slices.Concat(destinations, rareDestinations[seed%4])}
	// These need a key, and take turns to keep a seed cheap.
	if p.keyed() {
		p.destinations = append(p.destinations, stores[seed/6%uint64(len(stores))])
	}
	// Each plan leaves some moves out altogether, and favours a few, which makes even rare ones meet.
	var deck []move
	for i, m := range moves {
		if i == 0 || random.IntN(3) > 0 {
			deck = append(deck, slices.Repeat([]move{m}, m.weight)...)
		}
	}
	for range random.IntN(5) {
		deck = append(deck, slices.Repeat([]move{oneOf(random, moves...)}, favour)...)
	}
	for range movesPerPlan {
		p.moves = append(p.moves, seededMove{oneOf(random, deck...), random.Uint64()})
	}
	return p
}

func oneOf[T any](random *rand.Rand, all ...T) T { return all[random.IntN(len(all))] }

// failure is a plan that broke a guarantee, and what happened in it.
type failure struct {
	plan
	// reader is the destination that is to blame, if one is.
	reader, what string
	story        []string
}

func (f *failure) String() string {
	return fmt.Sprintf("seed %d, %d moves: %s: %s\n  %s", f.seed, len(f.moves), f.reader, f.what, strings.Join(f.story, "\n  "))
}

// lab is what all worlds share.
type lab struct {
	t      *testing.T
	dir    string
	binary string
	nats   *natsserver.Server
	js     jetstream.JetStream

	mu sync.Mutex
	// tally counts what has happened in all worlds.
	tally map[string]int
}

func newLab(t *testing.T) *lab {
	l := &lab{t: t, binary: rig.Binary(t), tally: map[string]int{}}
	// In memory a sync costs nothing. No crash here loses what was written.
	var err error
	if l.dir, err = os.MkdirTemp("/dev/shm", "feedd-simulation-"); err != nil {
		l.dir = t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(l.dir) })
	l.nats, err = natsserver.Start(natsserver.Options{Dir: l.dir, Unlistening: true})
	require.NoError(t, err)
	t.Cleanup(l.nats.Close)
	conn, err := l.nats.Connect()
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	l.js, err = jetstream.New(conn)
	require.NoError(t, err)
	return l
}

func (l *lab) count(what string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally[what]++
	return l.tally[what]
}

// playAll plays plans side by side, and returns the failures in the plans' order.
func (l *lab) playAll(plans []plan, patience time.Duration) []*failure {
	results := make([]*failure, len(plans))
	var group errgroup.Group
	group.SetLimit(*atOnce)
	failed := make(chan struct{}, len(plans))
	for i, p := range plans {
		group.Go(func() error {
			if len(failed) >= mostFailures {
				return nil
			}
			if results[i] = l.play(p, patience); results[i] != nil {
				failed <- struct{}{}
				// A long run that is cut short still tells of it, with -v.
				l.t.Logf("seed %d fails in %d moves: %s: %.200s", p.seed, len(p.moves), results[i].reader, results[i].what)
			}
			return nil
		})
	}
	_ = group.Wait()
	return slices.DeleteFunc(results, func(f *failure) bool { return f == nil })
}

// shrink takes out destinations and moves for as long as the plan still fails. Each try is made twice, since timing varies.
func (l *lab) shrink(f *failure) *failure {
	for {
		var tries []plan
		if at := slices.IndexFunc(f.destinations, func(d destination) bool { return d.name == f.reader }); at >= 0 && len(f.destinations) > 1 {
			alone := f.plan
			alone.destinations = f.destinations[at : at+1]
			tries = append(tries, alone, alone)
		}
		for size := (len(f.moves) + 1) / 2; size > 0; size /= 2 {
			for from := 0; from+size <= len(f.moves); from += size {
				shorter := f.plan
				shorter.moves = slices.Concat(f.moves[:from], f.moves[from+size:])
				tries = append(tries, shorter, shorter)
			}
		}
		smaller := l.playAll(tries, *patience/4)
		if len(smaller) == 0 {
			return f
		}
		f = smaller[0]
	}
}

func TestEveryDestinationStaysExact(t *testing.T) {
	// The worlds allocate much and keep little, so the collector need not run as often.
	defer debug.SetGCPercent(debug.SetGCPercent(300))
	l := newLab(t)
	var plans []plan
	for seed := range *seeds {
		plans = append(plans, planOf(*firstSeed+seed))
	}
	failures := l.playAll(plans, *patience)
	t.Logf("%v", l.tally)
	for i, f := range failures {
		if i < *shrinks {
			f = l.shrink(f)
		}
		t.Error(f)
	}
}

func TestAFaultIsFoundAndShrunk(t *testing.T) {
	named := func(name string) seededMove {
		return seededMove{moves[slices.IndexFunc(moves, func(m move) bool { return m.name == name })], 1}
	}
	// Unlike feedd, this move loses a webhook's checkpoint, so the receiver gets the table's rows a second time.
	forget := seededMove{move: move{name: "forget", play: func(w *world, _ *rand.Rand) {
		w.settle()
		w.deleteCheckpoint("sink", "webhook")
	}}}
	p := plan{seed: 1, destinations: destinations, moves: []seededMove{named("commit"), forget, named("restart")}}
	l := newLab(t)
	f := l.play(p, *patience)
	require.NotNil(t, f)
	f = l.shrink(f)
	require.Equal(t, "sink webhook", f.reader, f)
	require.Len(t, f.destinations, 1, f)
	require.Len(t, f.moves, 1, f)
}
