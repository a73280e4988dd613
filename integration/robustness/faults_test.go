//go:build servers

package robustness

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/feedd/feedd/internal/wire/subject"
)

// fault breaks something, and returns how to mend it.
type fault struct {
	name   string
	weight int
	inject func(t *testing.T, s *system, random *rand.Rand) (mend func())
}

func oneOf[T any](random *rand.Rand, all []T) T { return all[random.IntN(len(all))] }

var faults = []fault{
	{"kill -9 feedd", 4, func(t *testing.T, s *system, random *rand.Rand) func() {
		r := oneOf(random, s.replicas)
		r.Kill()
		return func() { r.start(t) }
	}},
	{"stop feedd", 1, func(t *testing.T, s *system, random *rand.Rand) func() {
		r := oneOf(random, s.replicas)
		_ = r.Stop() // A replica that has only just started has no handler for the signal yet.
		return func() { r.start(t) }
	}},
	{"pause feedd", 3, func(_ *testing.T, s *system, random *rand.Rand) func() {
		r := oneOf(random, s.replicas)
		r.Pause()
		return r.Resume
	}},
	{"cut feedd from NATS", 3, func(_ *testing.T, s *system, random *rand.Rand) func() {
		return block(oneOf(random, s.replicas).links...)
	}},
	{"drop acknowledgements", 3, func(_ *testing.T, s *system, random *rand.Rand) func() {
		links := oneOf(random, s.replicas).links
		for _, link := range links {
			link.deaf.Store(true)
		}
		return func() {
			for _, link := range links {
				link.deaf.Store(false)
				link.cut()
			}
		}
	}},
	{"cut gRPC", 1, func(_ *testing.T, s *system, _ *rand.Rand) func() { return block(s.balancer) }},
	{"kill -9 a NATS node", 2, func(t *testing.T, s *system, random *rand.Rand) func() {
		n := oneOf(random, s.nodes)
		n.Kill()
		return func() { n.start(t) }
	}},
	{"kill -9 every NATS node", 1, func(t *testing.T, s *system, _ *rand.Rand) func() {
		for _, n := range s.nodes {
			n.Kill()
		}
		return func() {
			for _, n := range s.nodes {
				n.start(t)
			}
		}
	}},
	{"pause a NATS node", 2, func(_ *testing.T, s *system, random *rand.Rand) func() {
		n := oneOf(random, s.nodes)
		n.Pause()
		return n.Resume
	}},
	{"cut NATS routes", 1, func(_ *testing.T, s *system, random *rand.Rand) func() {
		return block(oneOf(random, s.nodes).routes, oneOf(random, s.nodes).routes)
	}},
	{"change a stream's leader", 2, func(t *testing.T, s *system, random *rand.Rand) func() {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if name, err := subject.FindStream(ctx, s.js, subject.DefaultPrefix, oneOf(random, s.tables).name); err == nil {
			s.stepDown(name)
		}
		return func() {}
	}},
	{"change the checkpoints' leader", 1, func(_ *testing.T, s *system, _ *rand.Rand) func() {
		s.stepDown("KV_feedd-checkpoints")
		return func() {}
	}},
}

func block(proxies ...*proxy) (mend func()) {
	for _, p := range proxies {
		p.closed.Store(true)
		p.cut()
	}
	return func() {
		for _, p := range proxies {
			p.closed.Store(false)
		}
	}
}

// deal returns count faults, as shuffled decks in which each has its weight.
func deal(random *rand.Rand, count int) (dealt []fault) {
	for len(dealt) < count {
		var deck []fault
		for _, f := range faults {
			for range f.weight {
				deck = append(deck, f)
			}
		}
		random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		dealt = append(dealt, deck...)
	}
	return dealt[:count]
}
