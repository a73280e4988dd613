package grpc

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/subscriber"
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

// create returns the subscription that has the name, also with [subscription.ErrExists].
// It looks for that first, since the start that it was made with may have expired.
func (s *service) create(ctx context.Context, table, name string, settings subscription.Settings, from feed.Position) (subscription.Subscription, error) {
	f, err := s.feedOf(ctx, table, toRead)
	if err != nil {
		return subscription.Subscription{}, err
	}
	existing, err := s.subscriptions.Get(ctx, table, name, 0)
	if change.ReasonOf(err) != change.NotFound {
		return existing, cmp.Or(err, subscription.Exists(table, name))
	}
	cursor, err := s.cursorAt(ctx, f, &settings, from)
	if err != nil {
		return existing, err
	}
	created, err := s.pinned(ctx, f, cursor, func() (subscription.Subscription, error) {
		return s.subscriptions.Create(ctx, table, name, settings, cursor)
	})
	if errors.Is(err, subscription.ErrExists) {
		return s.create(ctx, table, name, settings, from)
	}
	return created, err
}

// pinned stores only a position that can be protected. It pins it again then, since until it is stored other readers may release it.
func (s *service) pinned(ctx context.Context, f *feed.Feed, at change.Cursor, store func() (subscription.Subscription, error)) (subscription.Subscription, error) {
	if err := s.pin(ctx, f.Name(), at); err != nil {
		return subscription.Subscription{}, err
	}
	stored, err := store()
	if err != nil {
		return stored, err
	}
	return stored, s.pin(ctx, f.Name(), at)
}

// cursorAt pins a position, checks the settings against the table, and gives them the key of their shards.
func (s *service) cursorAt(ctx context.Context, f *feed.Feed, settings *subscription.Settings, at feed.Position) (change.Cursor, error) {
	options, err := s.admission.Options(f, subscriber.Request{Options: settings.Options, From: at})
	if err != nil {
		return change.Cursor{}, err
	}
	options.ResetOnLostHistory = false // a mistyped snapshot ID is not a reason to start over
	reader, err := f.Open(ctx, options)
	if err != nil {
		return change.Cursor{}, err
	}
	defer reader.Close()
	if settings.Shards == 0 {
		return reader.Position(), nil
	}
	description, err := f.DescribeWith(ctx, options)
	if settings.ShardKey = description.Key.FieldIDs; err == nil && len(settings.ShardKey) == 0 {
		err = change.Errorf(change.InvalidArgument,
			"shards need a key, and table %s has no identifier fields among the chosen columns: give a key, or leave shards out", f.Name())
	}
	return reader.Position(), err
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
		_, err = s.model(ctx, request.GetTable(), request.GetName())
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

func (s *service) seek(ctx context.Context, f *feed.Feed, sought subscription.Subscription, position feed.Position) (subscription.Subscription, error) {
	// The reader may hold rows, so a backfill has to start with a truncate.
	if position == feed.Current() {
		position = feed.AtReset()
	}
	cursor, err := s.cursorAt(ctx, f, &sought.Settings, position)
	if err != nil {
		return sought, err
	}
	// A table without a commit has no backfill, and gets a reset to nothing.
	if position == feed.Earliest() {
		cursor.Kind, cursor.Announces, cursor.Done = change.StepReset, true, false
	}
	return s.pinned(ctx, f, cursor, func() (subscription.Subscription, error) {
		return s.subscriptions.Seek(ctx, sought, cursor)
	})
}

// carryOutMove seeks a subscription that "feedd checkpoint" has moved, which only a server can.
func (s *service) carryOutMove(ctx context.Context, f *feed.Feed, name string, shard int) error {
	// A move of all shards is stored with the first, which need not be the first to be read.
	if shard > 0 {
		if err := s.carryOutMove(ctx, f, name, 0); err != nil {
			return err
		}
	}
	moved, err := s.subscriptions.Get(ctx, f.Name(), name, shard)
	if err != nil || moved.Move == "" {
		return err
	}
	// Shards that start together would each seek it, and so take it from each other.
	s.moving.Lock()
	defer s.moving.Unlock()
	if moved, err = s.subscriptions.Get(ctx, f.Name(), name, shard); err != nil || moved.Move == "" {
		return err
	}
	position, err := feed.ParsePosition(moved.Move, time.Now())
	if err == nil {
		_, err = s.seek(ctx, f, moved, position)
	}
	return s.subscriptions.Advise(err, f.Name(), name)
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
	return &feeddv1.DeleteSubscriptionResponse{}, s.subscriptions.Dismiss(ctx, request.GetTable(), request.GetName())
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
