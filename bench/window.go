package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/bench/internal/lake"
	"github.com/feedd/feedd/integration/rig"
)

// window sends a table that is many times its stream, and then a commit, to a plain durable consumer.
// The consumer comes late and is slower than the publisher, and the server is killed twice on the way.
func window(b *bench) {
	table := b.table(b.beyondStream)
	commit := table.Branches[lake.Upserts][0]
	replay := b.replay(table, commit)
	settings := filepath.Join(b.TempDir(), "feedd.yaml")
	require.NoError(b, os.WriteFile(settings, []byte(b.streamSettings), 0o600))
	server := b.serve(replay.Dir, "--branch", lake.Upserts, "--config", settings)
	b.sleep(b.lateBy)
	server.Await(b, func() error {
		if !strings.Contains(server.Log(), "waits for a consumer") {
			return fmt.Errorf("the stream is not full")
		}
		return nil
	})
	require.NoError(b, replay.Commit(commit))

	began, peak := time.Now(), server.process().peak()
	reader := b.readDurably(server.NATS)
	for _, thirds := range []uint64{1, 2} {
		reader.until(func() bool { return reader.ids.GetCardinality() >= uint64(table.Base.Changes)*thirds/3 })
		peak = max(peak, server.process().peak())
		server.Restart(b)
	}
	// The messages that were on their way at a kill come again after later ones.
	reader.until(func() bool {
		return reader.commits == 2 && reader.sequences.GetCardinality() == uint64(reader.sequences.Maximum())
	})
	took := time.Since(began)
	require.EqualValues(b, table.Base.Changes, reader.ids.GetCardinality(), "the rows of the backfill")
	require.Equal(b, commit.Changes, reader.updates)
	b.report(figure{name: fmt.Sprintf("%d rows and a commit, each once", table.Base.Changes), got: millis(took)})
	b.report(figure{name: "the server's peak", got: mebibytes(max(peak, server.process().peak()))})
}

// durableReader acknowledges each message, and drops a sequence that it has seen.
type durableReader struct {
	b                *bench
	messages         jetstream.MessagesContext
	sequences, ids   roaring.Bitmap
	updates, commits int64
}

func (b *bench) readDurably(url string) *durableReader {
	conn, err := nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))
	require.NoError(b, err)
	b.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(b, err)
	subjects := "feedd." + tableName + ".>"
	stream, err := js.StreamNameBySubject(b.Context(), subjects)
	require.NoError(b, err)
	consumer, err := js.CreateConsumer(b.Context(), stream, jetstream.ConsumerConfig{Durable: "app", FilterSubject: subjects, AckWait: b.ackWait})
	require.NoError(b, err)
	// A request that is lost with the server is then made again.
	messages, err := consumer.Messages(jetstream.WithMessagesErrOnMissingHeartbeat(false))
	require.NoError(b, err)
	b.Cleanup(messages.Stop)
	return &durableReader{b: b, messages: messages}
}

func (r *durableReader) until(done func() bool) {
	for !done() {
		message, err := r.messages.Next(jetstream.NextMaxWait(2 * rig.Patience))
		require.NoError(r.b, err)
		metadata, err := message.Metadata()
		require.NoError(r.b, err)
		if r.sequences.CheckedAdd(uint32(metadata.Sequence.Stream)) {
			r.apply(message)
		}
		_ = message.Ack() // One that is lost with the server brings its message again.
	}
}

func (r *durableReader) apply(message jetstream.Msg) {
	switch op := message.Subject()[strings.LastIndexByte(message.Subject(), '.')+1:]; op {
	case "insert":
		_, rest, _ := bytes.Cut(message.Data(), []byte(`"after":{"id":`))
		digits, _, _ := bytes.Cut(rest, []byte(","))
		if id, err := strconv.ParseUint(string(digits), 10, 32); err != nil || !r.ids.CheckedAdd(uint32(id)) {
			require.FailNow(r.b, "a row is damaged or repeated", "%s", message.Data())
		}
	case "update":
		r.updates++
	case "commit":
		r.commits++
	default:
		require.Equal(r.b, "schema", op)
	}
}
