package grpc

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/feed"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

// pageBytes keeps a page of subscriptions with long filters under a client's limit.
const pageBytes = 1 << 20

func (s *service) CreateSubscription(ctx context.Context, request *feeddv1.CreateSubscriptionRequest) (*feeddv1.CreateSubscriptionResponse, error) {
	options, optionsErr := readOptions(request.GetOptions())
	from, fromErr := readPosition(request.GetFrom())
	if err := cmp.Or(optionsErr, fromErr, checkShards(request.GetShards())); err != nil {
		return nil, err
	}
	settings, create := subscription.Settings{Options: options, Shards: int(request.GetShards())}, s.create
	if s.isPattern(request.GetTable()) {
		create = s.createAll
	}
	created, err := create(ctx, request.GetTable(), request.GetName(), settings, from)
	if errors.Is(err, subscription.ErrExists) && request.GetAllowExisting() {
		err = created.Accepts(options, settings.Shards)
	}
	if err != nil {
		return nil, err
	}
	return &feeddv1.CreateSubscriptionResponse{Subscription: s.subscriptionMessage(ctx, created)}, nil
}

func checkShards(count int32) error {
	if count < 0 || count > subscription.MaxShards {
		return change.Errorf(change.InvalidArgument, "a subscription cannot have %d shards: choose from 1 to %d", count, subscription.MaxShards)
	}
	return nil
}

func (s *service) Acknowledge(ctx context.Context, request *feeddv1.AcknowledgeRequest) (*feeddv1.AcknowledgeResponse, error) {
	if err := s.permit(ctx, request.GetTable(), toRead); err != nil {
		return nil, err
	}
	cursor, err := change.ParseCursor(request.GetCursor())
	if err != nil {
		return nil, err
	}
	if cursor, err = s.subscriptions.Acknowledge(ctx, request.GetTable(), request.GetName(), int(request.GetShard()), cursor, request.GetReceipt()); err != nil {
		return nil, err
	}
	return &feeddv1.AcknowledgeResponse{Cursor: cursor.String()}, nil
}

func (s *service) ReleaseShard(ctx context.Context, request *feeddv1.ReleaseShardRequest) (*feeddv1.ReleaseShardResponse, error) {
	_, err := s.tablesOf(ctx, request.GetTable())
	if change.ReasonOf(err) == change.NotFound {
		// The tables may have gone, and the caller still needs a grant for one of them.
		_, err = s.template(ctx, request.GetTable(), request.GetName())
	}
	if err != nil {
		return nil, err
	}
	return &feeddv1.ReleaseShardResponse{}, s.subscriptions.Release(ctx, request.GetTable(), request.GetName(), request.GetWorker(), int(request.GetShard()))
}

func (s *service) ListSubscriptions(ctx context.Context, request *feeddv1.ListSubscriptionsRequest) (*feeddv1.ListSubscriptionsResponse, error) {
	size, last, err := readPage[checkpoint.Key](request)
	if err != nil {
		return nil, err
	}
	all, err := s.subscriptionsOf(ctx, cmp.Or(request.GetTable(), "*"))
	if err == nil && request.GetTable() != "" && len(all) == 0 {
		_, err = s.tablesOf(ctx, request.GetTable())
	}
	if err != nil {
		return nil, err
	}
	response, bytes := new(feeddv1.ListSubscriptionsResponse), 0
	for _, one := range all {
		key := one.Key()
		if key.Compare(last) <= 0 {
			continue
		}
		if len(response.Subscriptions) == size || bytes > pageBytes {
			response.NextPageToken, err = pageToken(last)
			break
		}
		message := s.subscriptionMessage(ctx, one)
		response.Subscriptions, bytes, last = append(response.Subscriptions, message), bytes+proto.Size(message), key
	}
	return response, err
}

func (s *service) SeekSubscription(ctx context.Context, request *feeddv1.SeekSubscriptionRequest) (*feeddv1.SeekSubscriptionResponse, error) {
	tables, err := s.administered(ctx, request.GetTable(), request.GetName())
	if err != nil {
		return nil, err
	}
	position, err := readPosition(request.GetPosition())
	if err != nil {
		return nil, err
	}
	if position.IsZero() {
		return nil, change.Errorf(change.InvalidArgument, "the request has no position: give a snapshot ID, a tag, a time, a cursor, earliest, current or latest")
	}
	if err := s.checkPositions(request.GetTable(), position); err != nil {
		return nil, err
	}
	sought, err := eachTable(tables, func(table string) (sought subscription.Subscription, _ error) {
		f, err := s.feedOf(ctx, table, toAdminister)
		if err == nil {
			sought, err = s.subscriptions.Get(ctx, table, request.GetName(), 0)
		}
		if err != nil {
			return sought, err
		}
		return s.seek(ctx, f, sought, position)
	})
	if err != nil {
		return nil, err
	}
	return &feeddv1.SeekSubscriptionResponse{Subscription: s.subscriptionMessage(ctx, sought[0])}, nil
}

// DeleteSubscription works also on a table that is no longer served.
func (s *service) DeleteSubscription(ctx context.Context, request *feeddv1.DeleteSubscriptionRequest) (*feeddv1.DeleteSubscriptionResponse, error) {
	tables, err := s.administered(ctx, request.GetTable(), request.GetName())
	if err != nil {
		return nil, err
	}
	for _, table := range tables {
		if err := s.subscriptions.Delete(ctx, table, request.GetName()); err != nil {
			return nil, err
		}
	}
	return &feeddv1.DeleteSubscriptionResponse{}, s.subscriptions.DeleteWorkers(ctx, request.GetTable(), request.GetName())
}

func (s *service) subscriptionMessage(ctx context.Context, one subscription.Subscription) *feeddv1.Subscription {
	message := &feeddv1.Subscription{
		Table: one.Table, Name: one.Name, Options: optionsMessage(one.Options), Cursor: one.Cursor.String(), Active: one.Active,
		Shard: int32(one.Shard), Shards: int32(one.Shards),
	}
	if !one.Created.IsZero() {
		message.CreateTime = timestamppb.New(one.Created)
	}
	if !one.Acknowledged.IsZero() {
		message.AcknowledgeTime = timestamppb.New(one.Acknowledged)
	}
	if lag, err := s.lagOf(ctx, one); err != nil {
		message.Problem = strings.ToValidUTF8(err.Error(), "?")
	} else {
		message.Lag = &feeddv1.Lag{Commits: int64(lag.Commits), Age: durationpb.New(lag.Behind)}
	}
	return message
}

func (s *service) lagOf(ctx context.Context, one subscription.Subscription) (feed.Lag, error) {
	if one.Err != nil {
		return feed.Lag{}, one.Err
	}
	f, found := s.tables.Feed(one.Table)
	if !found {
		return feed.Lag{}, change.Errorf(change.NotFound, "this server does not serve table %s: serve it again, or delete the subscription", one.Table)
	}
	return f.Lag(ctx, cmp.Or(one.Options.Branch, f.Defaults().Branch), one.Cursor)
}
