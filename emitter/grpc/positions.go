package grpc

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/feed"
)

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

// cursorAt finds the cursor of a position, checks the settings against the table, and gives them the key of their shards.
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

// applyMove seeks a subscription that "feedd checkpoint" has moved, which only a server can.
func (s *service) applyMove(ctx context.Context, f *feed.Feed, name string, shard int) error {
	// A move of all shards is stored with the first, which need not be the first to be read.
	if shard > 0 {
		if err := s.applyMove(ctx, f, name, 0); err != nil {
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
