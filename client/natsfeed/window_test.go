package natsfeed_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/client/natsfeed"
	"github.com/feedd/feedd/emitter/jetstream"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestWorkersTakeAStepOfManyTimesTheStream(t *testing.T) {
	f := start(t, jetstream.Config{Shards: 2, MaxMessages: 50})
	var reading, attached sync.WaitGroup
	var counts [2]int
	for shard := range counts {
		attached.Add(1)
		reading.Go(func() {
			commits := 0
			for e, err := range natsfeed.Subscribe(f.js, natsfeed.Request{Table: "db.t", Route: natsfeed.Route{Shards: 2, Shard: &shard}}).Events(t.Context()) {
				if !assert.NoError(t, err) {
					return
				}
				if counts[shard] += e.Batch.Len(); e.Op != change.OpCommit {
					continue
				}
				if commits++; commits == 2 {
					return
				}
				attached.Done()
			}
		})
	}
	attached.Wait()
	var rows []tw.Row
	for id := 4; id <= 500; id++ {
		rows = append(rows, row(id))
	}
	f.commit(tw.Append(rows...))
	reading.Wait()
	require.Equal(t, 500, counts[0]+counts[1])
}

func TestARowThatIsLargerThanTheStreamComesWhole(t *testing.T) {
	f := start(t, jetstream.Config{MaxBytes: 1 << 20})
	var reading sync.WaitGroup
	attached, length := make(chan struct{}), 0
	reading.Go(func() {
		for ch, err := range client.Changes[item](natsfeed.Subscribe(f.js, natsfeed.Request{Table: "db.t"}).Events(t.Context())) {
			if !assert.NoError(t, err) {
				return
			}
			if ch.After != nil && ch.After.ID == 1 {
				close(attached)
			} else if ch.After != nil && ch.After.ID == 4 {
				length = len(ch.After.Note)
				return
			}
		}
	})
	<-attached
	f.commit(tw.Append(tw.Row{"id": 4, "note": strings.Repeat("x", 5<<18)}))
	reading.Wait()
	require.Equal(t, 5<<18, length)
}
