package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/feedd/feedd/change"
)

// topic is as the cluster has it now. It has no partitions if it does not exist.
type topic struct {
	name string
	id   [16]byte
	// leaders are by partition.
	leaders []int32
	rights  int32
}

// describe returns the sink's topic and that of the states.
func (s *store) describe(ctx context.Context) (rows, states topic, err error) {
	rows.name, states.name = s.Topic, stateTopic
	request := kmsg.NewPtrMetadataRequest()
	request.IncludeTopicAuthorizedOperations, request.Topics = true, []kmsg.MetadataRequestTopic{{Topic: &rows.name}, {Topic: &states.name}}
	response, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return rows, states, err
	}
	for _, found := range response.Topics {
		t := &rows
		if found.Topic != nil && *found.Topic == stateTopic {
			t = &states
		}
		if err := kerr.ErrorForCode(found.ErrorCode); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return rows, states, err
		}
		slices.SortFunc(found.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
		t.id, t.rights = found.TopicID, found.AuthorizedOperations
		for _, partition := range found.Partitions {
			t.leaders = append(t.leaders, partition.Leader)
		}
	}
	return rows, states, nil
}

// create makes those of the topics that are missing, compacted. The states' has small segments, since each start reads what is not compacted yet.
func (s *store) create(ctx context.Context, dryRun bool, topics ...topic) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.ValidateOnly = dryRun
	for _, t := range topics {
		wanted := kmsg.CreateTopicsRequestTopic{
			Topic: t.name, NumPartitions: int32(cmp.Or(s.Partitions, -1)), ReplicationFactor: -1,
			Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "cleanup.policy", Value: new("compact")}},
		}
		if t.name == stateTopic {
			wanted.NumPartitions, wanted.Configs = 1, append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: "segment.bytes", Value: new("52428800")})
		}
		if t.leaders == nil {
			request.Topics = append(request.Topics, wanted)
		}
	}
	if len(request.Topics) == 0 {
		return nil
	}
	response, err := request.RequestWith(ctx, s.client)
	for i := 0; err == nil && i < len(response.Topics); i++ {
		made := response.Topics[i]
		if refusal := kerr.ErrorForCode(made.ErrorCode); refusal != nil && !errors.Is(refusal, kerr.TopicAlreadyExists) {
			err = fmt.Errorf("creating topic %q: %w %s", made.Topic, refusal, *cmp.Or(made.ErrorMessage, new("")))
		}
	}
	return err
}

// setting returns one of a topic's, or "" if it cannot be read.
func (s *store) setting(ctx context.Context, topic, name string) string {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: []string{name}}}
	response, err := request.RequestWith(ctx, s.client)
	if err != nil || len(response.Resources) == 0 {
		return ""
	}
	for _, config := range response.Resources[0].Configs {
		if config.Name == name && config.Value != nil {
			return *config.Value
		}
	}
	return ""
}

func (s *store) learnLimit(ctx context.Context) {
	if limit, err := strconv.Atoi(s.setting(ctx, s.Topic, "max.message.bytes")); err == nil {
		s.maxBatchBytes.Store(int32(min(max(limit, 1024), 64<<20)))
	}
}

// read gives the committed messages of a partition from an offset on, and returns the offset after them.
// If settled, it waits for the transactions that are open as it starts.
func (s *store) read(ctx context.Context, t topic, partition int32, offset int64, settled bool, each func(*kgo.Record) error) (int64, error) {
	leader := s.client.Broker(int(t.leaders[partition]))
	for end, wait := int64(-1), int32(0); end < 0 || offset < end; wait = 200 {
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, 1<<20
		request := kmsg.NewPtrFetchRequest()
		request.IsolationLevel, request.MinBytes, request.MaxWaitMillis = 1, 1, wait
		request.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
		response, err := request.RequestWith(ctx, leader)
		if err != nil {
			return offset, err
		} else if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return offset, cmp.Or(kerr.ErrorForCode(response.ErrorCode), error(kerr.UnknownTopicOrPartition))
		}
		options := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted(), Topic: t.name, Partition: partition}
		fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
		if errors.Is(fetched.Err, kerr.OffsetOutOfRange) {
			if next, err = s.firstOffset(ctx, t, partition); err != nil || next <= offset {
				return offset, cmp.Or(err, fetched.Err)
			}
			offset = next
			continue
		}
		for i := 0; fetched.Err == nil && i < len(fetched.Records); i++ {
			fetched.Err = each(fetched.Records[i])
		}
		if offset = next; fetched.Err != nil {
			return offset, fetched.Err
		}
		if end < 0 && settled {
			end = fetched.HighWatermark
		} else if end < 0 {
			end = max(fetched.LastStableOffset, 0)
		}
	}
	return offset, nil
}

func (s *store) firstOffset(ctx context.Context, t topic, partition int32) (int64, error) {
	const earliest = -2
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition, wanted.Timestamp = partition, earliest
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: t.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, s.client)
	if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, cmp.Or(err, error(kerr.UnknownTopicOrPartition))
	}
	found := response.Topics[0].Partitions[0]
	return found.Offset, kerr.ErrorForCode(found.ErrorCode)
}

// Probe asks the cluster for the user's rights. Claiming the transactional ID would fence the running sink, so it only looks that up.
func (s *store) Probe(ctx context.Context) error {
	rows, states, err := s.describe(ctx)
	if err == nil {
		err = s.create(ctx, true, rows, states)
	}
	const needed = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite
	for _, t := range []topic{rows, states} {
		if t.leaders != nil && t.rights >= 0 && t.rights&needed != needed {
			err = cmp.Or(err, error(kerr.TopicAuthorizationFailed))
		}
	}
	if err != nil {
		return s.explain(err)
	}
	request := kmsg.NewPtrFindCoordinatorRequest()
	request.CoordinatorType, request.CoordinatorKey = 1, s.transactionalID()
	if response, err := request.RequestWith(ctx, s.client); err == nil && response.ErrorCode == kerr.TransactionalIDAuthorizationFailed.Code {
		return s.explain(kerr.TransactionalIDAuthorizationFailed)
	}
	if err := s.checkRetention(ctx); err != nil {
		return err
	}
	if s.registry != nil {
		_, err = s.registry.Subjects(ctx)
	}
	return s.explainRegistry(err)
}

// checkRetention refuses topics that would lose the rows, or the position, that have not changed for a while.
func (s *store) checkRetention(ctx context.Context) error {
	for _, name := range []string{stateTopic, s.Topic} {
		if strings.Contains(s.setting(ctx, name, "cleanup.policy"), "delete") && (s.setting(ctx, name, "retention.ms") != "-1" || s.setting(ctx, name, "retention.bytes") != "-1") {
			return change.Errorf(change.Conflict,
				"the topic %q deletes old messages, and so would lose part of the copy: set its cleanup.policy to compact, or its retention.ms and retention.bytes to -1", name)
		}
	}
	return nil
}
