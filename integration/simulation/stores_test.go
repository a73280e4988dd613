package simulation

import (
	"bytes"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/feedd/feedd/testkit/kvtest"
)

// stores are the destinations that need a key. Each is a fake in this process.
var stores = []destination{
	{"sink kafka", openKafka},
	{"sink opensearch", func(w *world, r *reader) {
		store, stop := kvtest.FakeOpenSearch(w.writeToStore)
		openStore(w, r, store, stop, nil)
	}},
	{"sink valkey", func(w *world, r *reader) {
		store, stop, err := kvtest.FakeValkey(w.writeToStore)
		w.must(err)
		openStore(w, r, store, stop, nil)
	}},
}

func (w *world) writeToStore(write func()) bool { return w.fault.do(storeWrite, write) }

// openKafka has faults strike the end of a transaction, and reads only when one has ended and none is open.
func openKafka(w *world, r *reader) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	w.must(err)
	cluster.ControlKey(int16(kmsg.EndTxn), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		goesOn := false
		w.writeToStore(func() { goesOn = true })
		return nil, io.EOF, !goesOn
	})
	var read int64
	openStore(w, r, kvtest.Kafka{Addr: cluster.ListenAddrs()[0]}, cluster.Close, func() (worth bool, done func()) {
		states := cluster.PartitionInfo("feedd_sinks", 0)
		if states == nil || states.HighWatermark == read {
			return false, nil
		}
		for _, partition := range append(cluster.PartitionInfos("copy"), states) {
			if partition.LastStableOffset < partition.HighWatermark {
				return false, nil
			}
		}
		return true, func() { read = states.HighWatermark }
	})
}

// openStore records a copy whenever its state is at the end of one step both before and after its rows are read.
func openStore(w *world, r *reader, store kvtest.Store, stop func(), changed func() (worth bool, done func())) {
	r.copies, r.cure, r.remove = true, w.runAdvice, stop
	r.settings = func() string { return fmt.Sprintf("%s, every_commit: %t", store.Settings("copy"), w.seed%5 == 1) }
	r.look = func() {
		if changed != nil {
			worth, done := changed()
			if !worth {
				return
			}
			defer done()
		}
		state, err := store.State("copy")
		w.must(err)
		at := kvtest.Cursor(state)
		if !at.Done || r.seen.Has(at) {
			return
		}
		rows, err := store.Rows("copy")
		w.must(err)
		after, err := store.State("copy")
		if w.must(err); bytes.Equal(state, after) {
			r.seen.AddValues(at, w.catalog.schemaAt(at), rows)
		}
	}
}
