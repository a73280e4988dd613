//go:build unix

package jetstream

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
	"github.com/feedd/feedd/internal/encoding"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const rowsPerFile = 50_000

// wideWorld has ten mixed columns, and a server that syncs every write as the embedded one does.
func wideWorld(b *testing.B, files int) *world {
	writer := tw.New(b, tw.Options{Columns: "id long key, flight string, origin string, destination string, status string, " +
		"at timestamptz, delay int, fare double, cancelled boolean, note string"})
	random, rows := rand.New(rand.NewPCG(1, 2)), make([]row, rowsPerFile)
	for i := range rows {
		rows[i] = row{
			"id": i, "flight": fmt.Sprint("LH", random.IntN(9000)), "origin": fmt.Sprint("A", random.IntN(90)), "destination": fmt.Sprint("B", random.IntN(90)),
			"status": "scheduled", "at": time.Unix(1_770_000_000+random.Int64N(1e6), 0), "delay": random.IntN(200), "fare": float64(random.IntN(90000)) / 100,
			"cancelled": i%50 == 0, "note": []any{nil, fmt.Sprintf("%x", random.Uint64())}[random.IntN(2)],
		}
	}
	batch, err := tw.Batch(writer.Schema(), rows)
	require.NoError(b, err)
	var appends []tw.Op
	for range files {
		appends = append(appends, tw.AppendBatch(batch))
	}
	writer.Commit(appends...)
	return worldOf(b, writer, func(options *server.Options) { options.SyncAlways = true })
}

// cost adds up seconds. Those of the CPU include the server's, and stay comparable on a busy machine.
type cost struct{ wall, cpu float64 }

func (c *cost) of(work func()) {
	used := func() float64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	began, before := time.Now(), used()
	work()
	c.wall, c.cpu = c.wall+time.Since(began).Seconds(), c.cpu+used()-before
}

// BenchmarkMessagePerRow sets feedd, from Parquet on, against a publisher that has one of its messages ready and only sends it,
// with feedd's headers (bare) and without them (headless).
func BenchmarkMessagePerRow(b *testing.B) {
	w := wideWorld(b, 1)
	const rows = rowsPerFile
	var feedd, bare, headless cost
	for b.Loop() {
		feedd.of(w.publish)
		stream := w.stream()
		sample, err := stream.GetMsg(b.Context(), rows/2+7)
		require.NoError(b, err)
		bare.of(func() { w.sendBare(&nats.Msg{Subject: sample.Subject, Data: sample.Data, Header: sample.Header}, rows) })
		headless.of(func() { w.sendBare(&nats.Msg{Subject: sample.Subject, Data: sample.Data, Header: nats.Header{}}, rows) })
		require.NoError(b, Remove(b.Context(), w.JS, w.Store, w.Key()))
	}
	b.ReportMetric(float64(b.N)*rows/feedd.wall, "rows/s")
	b.ReportMetric(float64(b.N)*rows/feedd.cpu, "rows/cpu-s")
	b.ReportMetric(100*bare.wall/feedd.wall, "%bare")
	b.ReportMetric(100*bare.cpu/feedd.cpu, "%bare-cpu")
	b.ReportMetric(100*headless.wall/feedd.wall, "%headless")
	b.ReportMetric(100*headless.cpu/feedd.cpu, "%headless-cpu")
}

func (w *world) sendBare(msg *nats.Msg, count int) {
	for batch := range count / frame.AtomicMessages {
		msg.Header.Set(headerBatchID, strconv.Itoa(batch))
		msg.Header.Del(headerBatchCommit)
		for i := 1; i < frame.AtomicMessages; i++ {
			frame.SetHeader(msg.Header, headerBatchSequence, strconv.Itoa(i))
			if err := w.Conn.PublishMsg(msg); err != nil {
				w.t.Fatal(err)
			}
		}
		msg.Header.Set(headerBatchSequence, strconv.Itoa(frame.AtomicMessages))
		msg.Header.Set(headerBatchCommit, "1")
		_, err := w.JS.PublishMsg(w.t.Context(), msg)
		require.NoError(w.t, err)
	}
}

func BenchmarkArrowBatches(b *testing.B) {
	const files = 20
	w := wideWorld(b, files)
	w.Config.Format = encoding.Arrow
	var total cost
	for b.Loop() {
		total.of(w.publish)
		require.NoError(b, Remove(b.Context(), w.JS, w.Store, w.Key()))
	}
	b.ReportMetric(float64(b.N)*files*rowsPerFile/total.wall, "rows/s")
	b.ReportMetric(float64(b.N)*files*rowsPerFile/total.cpu, "rows/cpu-s")
}
