package cluster

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/units"
	"github.com/feedd/feedd/server/embedded/natsserver"
)

// floor records who works on which table, and fails the test if two ever do at once.
type floor struct {
	t       *testing.T
	server  *natsserver.Server
	tables  []string
	mu      sync.Mutex
	changed *sync.Cond
	holders map[string]string
}

func newFloor(t *testing.T) *floor {
	running, err := natsserver.Start(natsserver.Options{Addr: ":0", Dir: t.TempDir(), Configure: func(o *server.Options) { o.SyncAlways = false }})
	require.NoError(t, err)
	t.Cleanup(running.Close)
	f := &floor{t: t, server: running, holders: map[string]string{}}
	f.changed = sync.NewCond(&f.mu)
	for i := range 30 {
		f.tables = append(f.tables, fmt.Sprintf("db.t%d", i))
	}
	return f
}

func (f *floor) join(name string, tables []string) (Member, *nats.Conn) {
	conn, err := f.server.Connect()
	require.NoError(f.t, err)
	js, err := jetstream.New(conn)
	require.NoError(f.t, err)
	member, err := Join(f.t.Context(), js, Config{Name: name, Lease: units.Duration(2 * time.Second)})
	require.NoError(f.t, err)
	var owners sync.WaitGroup
	for _, table := range tables {
		owners.Go(func() {
			member.Own(f.t.Context(), table, func(ctx context.Context) {
				f.pass(table, "", name)
				<-ctx.Done()
				f.pass(table, name, "")
			})
		})
	}
	f.t.Cleanup(func() { _ = member.Close(); owners.Wait(); conn.Close() })
	return member, conn
}

func (f *floor) pass(table, from, to string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	assert.Equal(f.t, from, f.holders[table], "two replicas hold %s", table)
	f.holders[table] = to
	f.changed.Broadcast()
}

// await waits until each of the tables is with the replica that ranks highest among those named.
func (f *floor) await(tables []string, names ...string) map[string]string {
	f.mu.Lock()
	defer f.mu.Unlock()
	for settled := false; !settled; {
		settled = true
		for _, table := range tables {
			best := lease{name: names[0]}
			for _, name := range names {
				if (lease{name: name}).outranks(best, idOf(table)) {
					best.name = name
				}
			}
			settled = settled && f.holders[table] == best.name
		}
		if !settled {
			f.changed.Wait()
		}
	}
	return maps.Clone(f.holders)
}

func TestJoinMovesOnlyTheNewcomersShare(t *testing.T) {
	t.Parallel()
	f := newFloor(t)
	f.join("a", f.tables)
	f.join("b", f.tables)
	before := f.await(f.tables, "a", "b")
	c, _ := f.join("c", f.tables)
	shares := map[string]int{}
	for table, holder := range f.await(f.tables, "a", "b", "c") {
		shares[holder]++
		if holder == "c" {
			assert.Equal(t, "c", c.Owner(table))
			assert.False(t, c.HeldElsewhere(table))
		} else {
			assert.Eventually(t, func() bool { return c.HeldElsewhere(table) }, time.Minute, 10*time.Millisecond)
			assert.Equal(t, before[table], holder)
		}
	}
	for _, name := range []string{"a", "b", "c"} {
		assert.GreaterOrEqual(t, shares[name], 5, name)
	}
	require.NoError(t, c.Close())
	assert.Equal(t, before, f.await(f.tables, "a", "b"))
}

func TestReplicaThatIsCutOffStopsBeforeAnotherTakesOver(t *testing.T) {
	t.Parallel()
	f := newFloor(t)
	a, _ := f.join("a", f.tables)
	b, conn := f.join("b", f.tables)
	f.await(f.tables, "a", "b")
	conn.Close()
	f.await(f.tables, "a")
	assert.Empty(t, b.Owner(f.tables[0]))
	assert.Error(t, b.Err())
	assert.Eventually(t, func() bool { return b.Vacant(f.tables[0]) && !a.Vacant(f.tables[0]) }, time.Minute, 10*time.Millisecond)
	assert.False(t, b.Vacant("db.unoffered"))
}

func TestTableGoesOnlyToAReplicaThatOffersIt(t *testing.T) {
	t.Parallel()
	f := newFloor(t)
	f.join("a", f.tables[:20])
	f.join("b", f.tables[10:])
	f.await(f.tables[10:20], "a", "b")
	f.await(f.tables[:10], "a")
	assert.Len(t, f.await(f.tables[20:], "b"), len(f.tables))
}

func FuzzParseLease(f *testing.F) {
	sound, err := lease{name: "a", tables: map[tableID]bool{1: true, 2: false}}.marshal()
	require.NoError(f, err)
	f.Add(sound)
	f.Add([]byte(`{"version":2}`))
	f.Add([]byte(`{"version":1,"claims":"AAAA"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := parseLease("key", data)
		if err != nil {
			require.Contains(t, []change.Reason{change.Damaged, change.Unsupported}, change.ReasonOf(err))
			return
		}
		data, err = parsed.marshal()
		require.NoError(t, err)
		again, err := parseLease("key", data)
		require.NoError(t, err)
		require.Equal(t, parsed, again)
	})
}
