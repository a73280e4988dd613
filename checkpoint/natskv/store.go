// Package natskv keeps checkpoints in a NATS key-value bucket, which several machines can share.
//
// Reads go to the bucket's leader, but a deposed leader may still answer one.
// Only a successful Put proves that the revision it named was the newest.
package natskv

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/bucket"
	"github.com/feedd/feedd/checkpoint/internal/codec"
)

const (
	defaultBucket = "feedd-checkpoints"
	maxBytes      = 256 << 20
	parallelReads = 16
)

// Config says which bucket to use. The zero value is the default.
type Config struct {
	Bucket   string `yaml:"bucket" doc:"The NATS key-value bucket that holds the checkpoints; feedd-checkpoints by default."`
	Replicas int    `yaml:"replicas" doc:"Copies of the bucket when feedd creates it; by default 3 in a NATS cluster and otherwise 1."`
}

// Validate reports the first bad setting.
func (c Config) Validate() error {
	if c.Replicas < 0 || c.Replicas > 5 {
		return change.Errorf(change.InvalidArgument, "a NATS bucket has 1 to 5 replicas, not %d", c.Replicas)
	}
	return bucket.CheckName(c.Bucket)
}

// Store is a [checkpoint.Store] in a bucket.
type Store struct {
	bucket *bucket.Bucket
	place  string
}

// Open finds or creates the bucket. The connection stays the caller's to close.
func Open(ctx context.Context, js jetstream.JetStream, config Config) (*Store, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	name := cmp.Or(config.Bucket, defaultBucket)
	b, err := bucket.Open(ctx, js, bucket.Options{Name: name, Description: "feedd checkpoints", Replicas: config.Replicas, MaxBytes: maxBytes})
	if err != nil {
		return nil, err
	}
	if b.TTL() != 0 {
		return nil, change.Errorf(change.InvalidArgument, "the NATS bucket %s forgets keys after %s, so it cannot hold checkpoints: remove its TTL, or name another", name, b.TTL())
	}
	return &Store{bucket: b, place: "the NATS bucket " + name}, nil
}

// Get implements [checkpoint.Store].
func (s *Store) Get(ctx context.Context, key checkpoint.Key) (checkpoint.Record, bool, error) {
	return s.read(ctx, codec.Name(key), key)
}

func (s *Store) read(ctx context.Context, name string, key checkpoint.Key) (checkpoint.Record, bool, error) {
	entry, err := s.bucket.Get(ctx, name)
	if err != nil || !entry.Live {
		return checkpoint.Record{}, false, err
	}
	record, err := codec.Unmarshal(entry.Value, name, key, s.place, "")
	if err != nil {
		return checkpoint.Record{}, false, err
	}
	record.Revision = entry.Revision
	return record, true, nil
}

// Put implements [checkpoint.Store].
func (s *Store) Put(ctx context.Context, record checkpoint.Record) (uint64, error) {
	name, expected := codec.Name(record.Key), record.Revision
	record.Revision, record.Updated = 0, time.Now()
	data, err := codec.Marshal(record, "")
	if err != nil {
		return 0, err
	}
	if expected == 0 {
		if expected, err = s.vacancy(ctx, name, record.Key); err != nil {
			return 0, err
		}
	}
	revision, err := s.bucket.Put(ctx, name, data, bucket.At(expected))
	if errors.Is(err, bucket.ErrStale) {
		return 0, codec.Conflict(record.Key)
	}
	return revision, err
}

// vacancy returns the revision that creating a record must expect, which is not 0 after a Delete.
func (s *Store) vacancy(ctx context.Context, name string, key checkpoint.Key) (uint64, error) {
	entry, err := s.bucket.Get(ctx, name)
	if err != nil || !entry.Live {
		return entry.Revision, err
	}
	if _, err := codec.Unmarshal(entry.Value, name, key, s.place, ""); err != nil {
		return 0, err
	}
	return 0, codec.Conflict(key)
}

// Delete implements [checkpoint.Store].
func (s *Store) Delete(ctx context.Context, key checkpoint.Key, revision uint64) error {
	if revision == 0 {
		return s.bucket.Delete(ctx, codec.Name(key))
	}
	err := s.bucket.Delete(ctx, codec.Name(key), bucket.At(revision))
	if errors.Is(err, bucket.ErrStale) {
		return codec.Conflict(key)
	}
	return err
}

// List implements [checkpoint.Store].
func (s *Store) List(ctx context.Context, table string) ([]checkpoint.Record, error) {
	pattern := "*.*.*"
	if table != "" {
		pattern = codec.TablePrefix(table) + "*.*"
	}
	names, _, err := s.bucket.Keys(ctx, pattern)
	if err != nil {
		return nil, err
	}
	records := make([]checkpoint.Record, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i, name := range names {
		group.Go(func() error {
			key, _ := codec.KeyOf(name)
			record, _, err := s.read(ctx, name, key)
			if reason := change.ReasonOf(err); err != nil && reason != change.Damaged && reason != change.Unsupported {
				return err
			}
			records[i] = codec.Listed(table, key, record, err)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	records = slices.DeleteFunc(records, func(r checkpoint.Record) bool { return r.Key == checkpoint.Key{} })
	slices.SortFunc(records, func(a, b checkpoint.Record) int { return a.Compare(b.Key) })
	return records, nil
}

// Close implements [checkpoint.Store]. There is nothing to release.
func (s *Store) Close() error { return nil }
