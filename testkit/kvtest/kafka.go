package kvtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Kafka is a broker's address, and what else a client needs.
type Kafka struct {
	Addr    string
	Options []kgo.Opt
}

// Settings implements [Store].
func (k Kafka) Settings(topic string) string {
	return fmt.Sprintf("type: kafka, brokers: ['%s'], topic: '%s', partitions: 3", k.Addr, topic)
}

func (k Kafka) with(use func(context.Context, *kgo.Client) error, more ...kgo.Opt) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, err := kgo.NewClient(slices.Concat(k.Options, more, []kgo.Opt{kgo.SeedBrokers(k.Addr), kgo.DisableClientMetrics(), kgo.MetadataMinAge(10 * time.Millisecond)})...)
	if err != nil {
		return err
	}
	defer client.Close()
	return use(ctx, client)
}

// ends returns the offset after the last message of each partition that has one.
func ends(ctx context.Context, client *kgo.Client, topic string) (map[int32]int64, error) {
	metadata, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(ctx, client)
	if err != nil || len(metadata.Topics[0].Partitions) == 0 {
		return nil, err
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic}}
	for _, partition := range metadata.Topics[0].Partitions {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: partition.Partition, CurrentLeaderEpoch: -1, Timestamp: -1})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	for _, partition := range response.Topics[0].Partitions {
		if err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode)); partition.Offset > 0 {
			offsets[partition.Partition] = partition.Offset
		}
	}
	return offsets, err
}

// Messages returns a topic's committed messages, once the transactions that are open have ended.
func (k Kafka) Messages(topic string) (messages []*kgo.Record, err error) {
	err = k.with(func(ctx context.Context, client *kgo.Client) error {
		left, err := ends(ctx, client, topic)
		if len(left) > 0 {
			client.AddConsumeTopics(topic)
		}
		for len(left) > 0 && err == nil {
			fetches := client.PollFetches(ctx)
			for message := range fetches.RecordsAll() {
				if !message.Attrs.IsControl() {
					messages = append(messages, message)
				}
				if message.Offset+1 >= left[message.Partition] {
					delete(left, message.Partition)
				}
			}
			err = fetches.Err()
		}
		return err
	}, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(50*time.Millisecond), kgo.DisableFetchSessions())
	return messages, err
}

// Compact returns the last value of each key that has one.
func Compact(messages []*kgo.Record) map[string][]byte {
	values := map[string][]byte{}
	for _, message := range messages {
		if values[string(message.Key)] = message.Value; message.Value == nil {
			delete(values, string(message.Key))
		}
	}
	return values
}

// Rows implements [Store].
func (k Kafka) Rows(topic string) ([][]byte, error) {
	messages, err := k.Messages(topic)
	return slices.Collect(maps.Values(Compact(messages))), err
}

// State implements [Store].
func (k Kafka) State(topic string) ([]byte, error) {
	messages, err := k.Messages("feedd_sinks")
	return Compact(messages)[topic], err
}

// Create makes a topic with some settings, unless it exists.
func (k Kafka) Create(topic string, settings map[string]string) error {
	return k.with(func(ctx context.Context, client *kgo.Client) error {
		request := kmsg.NewPtrCreateTopicsRequest()
		request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: 3, ReplicationFactor: 1}}
		for name, value := range settings {
			request.Topics[0].Configs = append(request.Topics[0].Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
		}
		_, err := request.RequestWith(ctx, client)
		return err
	})
}

// Set implements [Store]. It makes the topic if need be.
func (k Kafka) Set(topic string, id int, row []byte) error {
	err := k.Create(topic, map[string]string{"cleanup.policy": "compact"})
	return k.with(func(ctx context.Context, client *kgo.Client) error {
		return errors.Join(err, client.ProduceSync(ctx, &kgo.Record{Topic: topic, Key: fmt.Appendf(nil, `{"id":%d}`, id), Value: row}).FirstErr())
	})
}

// Drop implements [Store].
func (k Kafka) Drop(topic string) error {
	return k.with(func(ctx context.Context, client *kgo.Client) error {
		request := kmsg.NewPtrDeleteTopicsRequest()
		request.TopicNames, request.Topics = []string{topic}, []kmsg.DeleteTopicsRequestTopic{{Topic: &topic}}
		_, err := request.RequestWith(ctx, client)
		// A broker hears of it a moment after the controller.
		for left := map[int32]int64{0: 1}; err == nil && len(left) > 0; {
			left, _ = ends(ctx, client, topic)
		}
		return err
	})
}
