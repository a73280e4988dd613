// Package kafka keeps a copy in a topic: a message for each change, under the row's key, and a tombstone for each delete.
//
// Messages go out in transactions, each of which also writes the sink's state to the compacted topic feedd_sinks.
// Claiming the topic's transactional ID aborts what an earlier writer had begun, and fences it.
package kafka

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/encoding/debezium"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/sinks/internal/kv"
)

const (
	stateTopic = "feedd_sinks"
	// requestTimeout is how long a batch or a commit may take.
	requestTimeout = 30 * time.Second
	// misplacedMark starts the key, for a comparison, of a message that lies in another partition than its key's. That partition follows.
	misplacedMark = "\xffstray"
)

var creationRetries = retry.Policy{First: 20 * time.Millisecond, Longest: time.Second, Within: 10 * time.Second}

// state knows the topic by its ID, which another of the same name lacks.
type state struct {
	kv.State
	TopicID string `json:"topic_id"`
	// Partitions is how many the topic had at first. With more, a key's new value would lie apart from its old one.
	Partitions int `json:"partitions"`
}

type store struct {
	Options
	client        *kgo.Client
	registry      *sr.Client
	secrets       redact.Secrets
	maxBatchBytes atomic.Int32
	murmur2       kgo.TopicPartitioner
	envelope      debezium.Encoder

	// committed is the newest state that is known, and offset how far the states' topic has been read.
	committed state
	offset    int64
	// next goes out with the open transaction. failure is that of its first message that had one.
	next          state
	inTransaction bool
	failure       atomic.Pointer[error]
	// step is the one last written, and entries how many it has had.
	step    *change.Step
	entries int64
}

// Store returns the topic. It connects to nothing yet.
func (o Options) Store() (_ kv.Store, err error) {
	s := &store{Options: o, secrets: redact.Secrets{}.With(o.Password), murmur2: kgo.StickyKeyPartitioner(nil).ForTopic(o.Topic)}
	if s.maxBatchBytes.Store(1_000_000); o.Registry != "" {
		if err := s.connectRegistry(); err != nil {
			return nil, err
		}
	}
	if s.client, err = o.connect(func(string) int32 { return s.maxBatchBytes.Load() }); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *store) Names() (string, string) { return fmt.Sprintf("topic %q", s.Topic), "topic" }

func (s *store) load(ctx context.Context, settled bool) (now state, rows topic, err error) {
	rows, states, err := s.describe(ctx)
	if err == nil && states.leaders != nil {
		s.offset, err = s.read(ctx, states, 0, s.offset, settled, s.takeState)
	}
	if now = s.committed; now.TopicID != hex.EncodeToString(rows.id[:]) || len(rows.leaders) < max(now.Partitions, 1) {
		now.Cursor, now.TopicID, now.Partitions = change.Cursor{}, hex.EncodeToString(rows.id[:]), len(rows.leaders)
	}
	return now, rows, s.explain(err)
}

// takeState passes over the states that this store has written since.
func (s *store) takeState(message *kgo.Record) error {
	if string(message.Key) != s.Topic {
		return nil
	}
	var found state
	if json.Unmarshal(message.Value, &found) != nil || found.Revision > s.committed.Revision {
		s.committed = found
	}
	return nil
}

func (s *store) Load(ctx context.Context, settled bool) (kv.State, error) {
	now, _, err := s.load(ctx, settled)
	return now.State, err
}

func (s *store) Claim(ctx context.Context) (kv.State, error) {
	// A new topic, and a new cluster's coordinator, take a moment to be known.
	err := creationRetries.While(ctx, retry.Unavailable, func() error {
		rows, states, err := s.describe(ctx)
		if err == nil && (rows.leaders == nil || states.leaders == nil) {
			err = cmp.Or(s.create(ctx, false, rows, states), error(kerr.LeaderNotAvailable))
		}
		return s.explain(err)
	})
	if err == nil {
		err = s.checkRetention(ctx)
	}
	if err == nil {
		s.learnLimit(ctx)
		_, _, err = s.client.ProducerID(ctx)
	}
	if err == nil {
		s.next, _, err = s.load(ctx, true)
	}
	return s.next.State, s.explain(err)
}

func (s *store) partitionOf(message *kgo.Record, partitions int) int32 {
	return int32(s.murmur2.Partition(message, partitions))
}

// withTimeout gives up on messages that take too long, which the client would try to deliver for ever.
func (s *store) withTimeout(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	stop := context.AfterFunc(ctx, func() {
		s.failure.CompareAndSwap(nil, new(ctx.Err()))
		s.client.UnsafeAbortBufferedRecords()
	})
	return ctx, func() {
		stop()
		cancel()
	}
}

func (s *store) produce(message *kgo.Record) error {
	if !s.inTransaction {
		if err := s.client.BeginTransaction(); err != nil {
			return err
		}
		s.inTransaction = true
	}
	s.client.Produce(context.Background(), message, s.delivered)
	return s.failed()
}

func (s *store) failed() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (s *store) delivered(message *kgo.Record, err error) {
	if err != nil {
		s.failure.CompareAndSwap(nil, new(fmt.Errorf("the message with the key %.100q: %w", message.Key, err)))
	}
}

func (s *store) Write(ctx context.Context, step *change.Step, entries []kv.Entry, next kv.State) error {
	_, done := s.withTimeout(ctx)
	defer done()
	s.next.State = next
	if s.step != step {
		s.step, s.entries = step, 0
	}
	var envelopes []byte
	var headers [change.OpDelete + 1][]kgo.RecordHeader
	messages := make([]kgo.Record, len(entries))
	for i, entry := range entries {
		if headers[entry.Op] == nil {
			headers[entry.Op] = []kgo.RecordHeader{{Key: "feedd-op", Value: []byte(entry.Op.String())}, {Key: "feedd-snapshot", Value: []byte(step.To().String())}}
		}
		message := &messages[i]
		message.Topic, message.Key, message.Value, message.Headers = s.Topic, entry.Key, entry.Value, headers[entry.Op]
		if misplaced, marked := bytes.CutPrefix(entry.Key, []byte(misplacedMark)); marked {
			message.Partition, message.Key = int32(binary.BigEndian.Uint32(misplaced)), misplaced[4:]
		} else {
			message.Partition = s.partitionOf(message, s.next.Partitions)
		}
		var err error
		if s.entries++; s.Format == encoding.Debezium {
			start := len(envelopes)
			envelopes = s.envelope.AppendSpelled(envelopes, step, entry.Op, entry.Old, entry.Value, entry.Delivered, s.entries)
			if message.Value = envelopes[start:]; entry.Op == change.OpDelete {
				tombstone := *message
				tombstone.Value = nil
				err, message = s.produce(message), &tombstone
			}
		}
		if err = cmp.Or(err, s.produce(message)); err != nil {
			return s.explain(err)
		}
	}
	return nil
}

// Commit writes the state last, since no sink can read its own past another's open transaction.
func (s *store) Commit(ctx context.Context) error {
	ctx, done := s.withTimeout(ctx)
	defer done()
	value, err := json.Marshal(s.next)
	if err == nil {
		err = cmp.Or(s.client.Flush(ctx), s.failed())
	}
	if err == nil {
		err = s.produce(&kgo.Record{Topic: stateTopic, Key: []byte(s.Topic), Value: value})
	}
	if err == nil {
		err = cmp.Or(s.client.Flush(ctx), s.failed())
	}
	if err == nil {
		err = s.client.EndTransaction(ctx, kgo.TryCommit)
	}
	if err == nil {
		s.inTransaction, s.committed = false, s.next
	}
	return s.explain(err)
}

func (s *store) Scan(ctx context.Context, each func(key, value []byte) error) error {
	now, rows, err := s.load(ctx, false)
	for partition := int32(0); err == nil && int(partition) < len(rows.leaders); partition++ {
		_, err = s.read(ctx, rows, partition, 0, true, func(message *kgo.Record) error {
			key := message.Key
			if key == nil {
				return nil
			} else if s.partitionOf(message, now.Partitions) != partition {
				key = append(binary.BigEndian.AppendUint32([]byte(misplacedMark), uint32(partition)), key...)
			}
			if s.Format == encoding.Debezium && message.Value != nil {
				return each(key, debezium.After(message.Value))
			}
			return each(key, message.Value)
		})
	}
	return s.explain(err)
}

// Close leaves an open transaction to be aborted by the next claim, but tries to spare the topic's readers the wait.
func (s *store) Close() {
	if s.inTransaction {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if s.client.AbortBufferedRecords(ctx) == nil {
			_ = s.client.EndTransaction(ctx, kgo.TryAbort)
		}
	}
	s.client.Close()
}
