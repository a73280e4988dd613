//go:build servers

package robustness

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/integration/guarantees"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/wire/subject"
)

// replica is one feedd. It reaches each NATS node through a link of its own.
type replica struct {
	*rig.Process
	grpc  string
	args  []string
	links []*proxy
	// lives has every process that the replica has been.
	lives []*rig.Process
}

func (r *replica) launch(t *testing.T, config string, flags ...string) {
	dir := t.TempDir()
	path := filepath.Join(dir, "feedd.yaml")
	require.NoError(t, os.WriteFile(path, []byte(config), 0o600))
	r.grpc = rig.FreeAddr(t)
	r.args = append([]string{"serve", "--config", path, "--data-dir", dir, "--grpc-addr", r.grpc, "--http-addr", rig.FreeAddr(t)}, flags...)
	r.start(t)
	r.AwaitPort(t, r.grpc)
}

func (r *replica) start(t *testing.T) {
	r.Process = rig.Start(t, exec.Command(rig.Binary(t), r.args...))
	r.lives = append(r.lives, r.Process)
}

// system is a NATS cluster, feedd replicas behind a balancer, and tables with their consumers.
type system struct {
	*natsCluster
	replicas []*replica
	balancer *proxy
	client   *client.Client
	tables   []*watched
	config   string
}

// startSystem takes the replicas' lease, where "" is the default.
func startSystem(t *testing.T, seed uint64, replicas int, lease string) *system {
	rig.Binary(t)
	s := &system{natsCluster: startCluster(t)}
	s.addTables(t, seed, "checkpoints: {store: nats}\n")
	var addrs []string
	for i := range replicas {
		cluster := fmt.Sprintf("{name: replica%d}", i)
		if lease != "" {
			cluster = fmt.Sprintf("{name: replica%d, lease: %s}", i, lease)
		}
		s.replicas = append(s.replicas, s.startReplica(t, cluster))
		addrs = append(addrs, s.replicas[i].grpc)
	}
	s.subscribe(t, addrs...)
	return s
}

// startAlone starts the default deployment: one feedd, with checkpoints in a folder and NATS inside it.
func startAlone(t *testing.T, seed uint64) *system {
	s := &system{natsCluster: &natsCluster{}}
	s.addTables(t, seed, "")
	addr := rig.FreeAddr(t)
	r := &replica{}
	r.launch(t, s.config, "--nats-addr", addr)
	s.replicas, s.js = []*replica{r}, connect(t, addr)
	s.subscribe(t, r.grpc)
	return s
}

func (s *system) addTables(t *testing.T, seed uint64, settings string) {
	s.tables, s.config = newTables(t, seed), settings+"poll: 100ms\nstream: {sync_interval: 10s, max_bytes: 2GiB}\ntables:\n"
	for _, w := range s.tables {
		s.config += fmt.Sprintf("  - {name: %s, table: %q, stream: %s}\n", w.name, w.Dir(), w.stream)
	}
	s.config += addSinks(t, s.tables[0])
}

// subscribe gives each table its consumers, and waits until they have its rows.
func (s *system) subscribe(t *testing.T, addrs ...string) {
	s.balancer = startProxy(t, addrs...)
	var err error
	s.client, err = client.Dial(s.balancer.addr, client.Options{WaitForServer: true})
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.client.Close() })
	for _, table := range s.tables {
		if table.window {
			table.nats = record(t, func(ctx context.Context, r *recorder) error { return r.addSlowly(ctx, s.js, table.name) })
		} else {
			table.nats = s.readStream(t, table)
		}
		table.readers["live NATS"] = table.nats
		table.readers["gRPC"] = record(t, func(ctx context.Context, r *recorder) error {
			return r.addEvents(s.client.Subscribe(client.Request{Table: table.name}).Events(ctx))
		})
		table.readers["named"] = record(t, func(ctx context.Context, r *recorder) error { return r.addSubscription(ctx, s.client, table.name) })
	}
	t.Cleanup(func() { s.explainFailure(t) })
	s.awaitHeads(t)
}

// explainFailure logs where each stream and its consumers stand, which no process's log says.
func (s *system) explainFailure(t *testing.T) {
	if !t.Failed() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	for _, table := range s.tables {
		name, _ := subject.FindStream(ctx, s.js, subject.DefaultPrefix, table.name)
		stream, err := s.js.Stream(ctx, name)
		if err != nil {
			t.Logf("%s: %v", table.name, err)
			continue
		}
		last, _ := table.nats.Last()
		t.Logf("%s has the head %d and the stream %+v; its reader is at the %s", table.name, table.Head(), stream.CachedInfo().State, last)
		for c := range stream.ListConsumers(ctx).Info() {
			t.Logf("  consumer %s was sent %d, has acknowledged %d, and has %d and %d pending", c.Name, c.Delivered.Stream, c.AckFloor.Stream, c.NumAckPending, c.NumPending)
		}
	}
}

func (s *system) startReplica(t *testing.T, cluster string) *replica {
	r := &replica{}
	var urls []string
	for i, n := range s.nodes {
		r.links = append(r.links, startProxy(t, n.addr))
		urls = append(urls, "nats://"+r.links[i].addr)
	}
	r.launch(t, s.config+"cluster: "+cluster, "--nats-url", strings.Join(urls, ","))
	return r
}

func (s *system) readStream(t *testing.T, table *watched) *recorder {
	return record(t, func(ctx context.Context, r *recorder) error { return r.addStream(ctx, s.js, table.name) })
}

func (s *system) awaitHeads(t *testing.T) {
	t.Helper()
	for _, table := range s.tables {
		for _, r := range table.readers {
			r.await(t, table.Head())
		}
	}
}

// validate ends each table with a commit that no consumer can have seen before, and checks every history.
func (s *system) validate(t *testing.T, random *rand.Rand) (messages, events int) {
	for _, table := range s.tables {
		table.finish()
	}
	s.awaitHeads(t)
	for _, table := range s.tables {
		whole, _ := table.nats.Seen()
		if !table.window {
			late := s.readStream(t, table)
			late.await(t, table.Head())
			table.readers["late NATS"] = late
			whole, _ = late.Seen()
		}
		for name, r := range table.readers {
			h, err := r.Seen()
			assert.NoError(t, err, "the %s reader of %s", name, table.name)
			h.Sightings, h.Table, h.Head = slices.Concat(h.Sightings, whole.Sightings), table.rowsAt, table.Head()
			if !r.copies {
				h.Resumed = s.resume(t, table, h.Events, random.Uint64())
			}
			assert.NoError(t, guarantees.Check(h), "the %s reader of %s", name, table.name)
		}
		messages, events = messages+len(whole.Sightings), events+len(whole.Events)
	}
	// A table that stopped is tried again later, which would hide a false alarm.
	assert.Empty(t, s.logged("level=ERROR"))
	return messages, events
}

// logged returns the lines of all replicas' logs that have some text.
func (s *system) logged(text string) (lines []string) {
	for _, r := range s.replicas {
		for _, life := range r.lives {
			for line := range strings.Lines(life.Log()) {
				if strings.Contains(line, text) {
					lines = append(lines, line)
				}
			}
		}
	}
	return lines
}

// resume reads the rest of some steps over gRPC, from the cursors of events picked at random.
func (s *system) resume(t *testing.T, table *watched, events []guarantees.Event, seed uint64) map[int][]guarantees.Event {
	random, resumed := rand.New(rand.NewPCG(seed, 0)), map[int][]guarantees.Event{}
	for range 10 {
		if at := random.IntN(len(events)); events[at].Op != change.OpCommit {
			rest, err := guarantees.RestOfStep(s.client.Subscribe(client.Request{Table: table.name, From: events[at].Cursor.String()}).Events(t.Context()))
			require.NoError(t, err)
			resumed[at] = rest
		}
	}
	return resumed
}
