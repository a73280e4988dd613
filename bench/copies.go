package main

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/feedd/feedd/bench/internal/lake"
	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/testkit/kvtest"
)

// serveSink starts a server with one sink, of the table as it is before its scattered update.
func (b *bench) serveSink(table lake.Table, settings string) (served, lake.Replay) {
	replay, config := b.replay(table, table.Branches[lake.PositionDeletes][0]), filepath.Join(b.TempDir(), "feedd.yaml")
	require.NoError(b, os.WriteFile(config, fmt.Appendf(nil, "sinks: [{name: copy, table: %s, %s}]", tableName, settings), 0o600))
	return b.serve(replay.Dir, "--config", config, "--no-nats", "--branch", lake.PositionDeletes, "--poll", shortPoll), replay
}

// until returns once something holds, and looks more often than a test would.
func (b *bench) until(holds func() bool) {
	for deadline := time.Now().Add(10 * time.Minute); !holds(); b.sleep(5 * time.Millisecond) {
		require.True(b, time.Now().Before(deadline), "the sink does not get there")
	}
}

// updates times a commit of 1% of the rows into PostgreSQL, against the same update of a table just like the copy.
func updates(b *bench) {
	table, postgres := b.table(b.small), rig.Postgres(b)
	commit := table.Branches[lake.PositionDeletes][0]
	db, err := sql.Open("pgx", postgres.URL)
	require.NoError(b, err)
	defer func() { _ = db.Close() }()
	reach := func(snapshot int64) {
		b.until(func() bool {
			return db.QueryRow("SELECT 1 FROM feedd_sinks WHERE snapshot_id = $1", snapshot).Scan(new(int)) == nil
		})
	}
	psql := func(statements ...string) []byte {
		output, err := postgres.Command(statements...).CombinedOutput()
		require.NoError(b, err, "%s", output)
		return output
	}
	server, replay := b.serveSink(table, fmt.Sprintf("type: sql, url: '%s'", postgres.URL))
	reach(table.Base.Snapshot)
	psql("CREATE TABLE peer AS TABLE orders", "ALTER TABLE peer ADD PRIMARY KEY (id)", "VACUUM ANALYZE", "CHECKPOINT")
	server.settle()
	require.NoError(b, replay.Touch(commit))
	began := time.Now()
	require.NoError(b, replay.Commit(commit))
	reach(commit.Snapshot)
	ours := time.Since(began)

	const columns = "customer_id, qty, amount, score, status, city, token, note, created_at"
	psql("CREATE TABLE changed AS SELECT orders.* FROM orders JOIN peer USING (id) WHERE orders.status <> peer.status", "ANALYZE changed", "CHECKPOINT")
	require.Equal(b, fmt.Sprintln(commit.Changes), string(psql("SELECT count(*) FROM changed")))
	timed := psql(`\timing on`, fmt.Sprintf("UPDATE peer SET (%s) = (%s) FROM changed WHERE peer.id = changed.id", columns, regexp.MustCompile(`\w+`).ReplaceAllString(columns, "changed.$0")))
	peer, err := strconv.ParseFloat(string(regexp.MustCompile(`[0-9]+\.[0-9]+`).Find(timed)), 64)
	require.NoError(b, err, "%s", timed)
	b.report(figure{
		name: fmt.Sprintf("%d updates reach a PostgreSQL copy", commit.Changes), got: millis(ours),
		peerName: "UPDATE … FROM in psql", peer: amount{peer, "ms"}, target: atMostTimesPeer(1.5),
	})
}

// kafka times a first fill from the server's start, against a producer that has the same messages ready.
func kafka(b *bench) {
	table, broker, topics := b.table(b.small), rig.Kafka(b), 0
	rows := table.Base.Changes
	var sample []*kgo.Record
	fill := func() time.Duration {
		topics++
		topic, began := fmt.Sprint("orders", topics), time.Now()
		server, _ := b.serveSink(table, kvtest.Kafka{Addr: broker.Addr}.Settings(topic))
		states := b.kafkaClient(broker, kgo.ConsumeTopics("feedd_sinks"))
		for done := false; !done; {
			for state := range states.PollFetches(b.Context()).RecordsAll() {
				done = done || string(state.Key) == topic && kvtest.Cursor(state.Value).Done
			}
			require.NoError(b, b.Context().Err())
		}
		took := time.Since(began)
		server.awaitNewReport()
		require.EqualValues(b, rows, server.metric("table_rows_total"))
		require.NoError(b, server.Stop())
		if sample == nil {
			messages := b.kafkaClient(broker, kgo.ConsumeTopics(topic))
			b.until(func() bool {
				sample = append(sample, messages.PollFetches(b.Context()).Records()...)
				return len(sample) >= min(int(rows), 100_000)
			})
			messages.Close()
		}
		require.Equal(b, change.OpInsert.String(), string(sample[0].Headers[0].Value))
		return took
	}
	bare := func() time.Duration {
		topics++
		topic, began := fmt.Sprint("bare", topics), time.Now()
		producer := b.kafkaClient(broker, kgo.TransactionalID(topic), kgo.DefaultProduceTopic(topic))
		request := kmsg.NewPtrCreateTopicsRequest()
		request.Topics = []kmsg.CreateTopicsRequestTopic{{
			Topic: topic, NumPartitions: 3, ReplicationFactor: 1, Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "cleanup.policy", Value: new("compact")}},
		}}
		_, err := request.RequestWith(b.Context(), producer)
		require.NoError(b, err)
		require.NoError(b, producer.BeginTransaction())
		outcome := kgo.AbortingFirstErrPromise(producer)
		for i := range int(rows) {
			like := sample[i%len(sample)]
			producer.Produce(b.Context(), &kgo.Record{Key: like.Key, Value: like.Value, Headers: like.Headers}, outcome.Promise())
		}
		require.NoError(b, producer.Flush(b.Context()))
		require.NoError(b, outcome.Err())
		require.NoError(b, producer.EndTransaction(b.Context(), kgo.TryCommit))
		return time.Since(began)
	}
	b.runs = min(b.runs, 2)
	times := b.best(fill, bare)
	b.report(figure{name: "a first fill of a Kafka topic", got: rate(rows, times[0]), peerName: "a bare transactional producer", peer: rate(rows, times[1]), target: atLeastTimesPeer(0.8)})
}

func (b *bench) kafkaClient(broker *rig.KafkaServer, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(broker.Addr), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMinAge(50*time.Millisecond))...)
	require.NoError(b, err)
	b.Cleanup(client.Close)
	return client
}
