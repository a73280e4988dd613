// Package bucket is a NATS key-value bucket whose reads go to the leader.
//
// The client library's own buckets let any replica answer, however far behind,
// and list keys through a consumer. Checkpoints and leases can afford neither.
package bucket

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/wire/subject"
)

const (
	requestTimeout = 5 * time.Second
	// The server's codes that the client library has no name for.
	codeNotClustered  jetstream.ErrorCode = 10074
	codeWriteInFlight jetstream.ErrorCode = 10164
)

// ErrStale says that a key does not have the revision that a write expected.
var ErrStale = errors.New("stale revision")

// Options describes the bucket to create if it is missing. An existing one is used as it is.
type Options struct {
	Name, Description string
	// Replicas is 3 in a cluster and otherwise 1, if left zero.
	Replicas int
	// TTL is how long a key lasts after it is written. Zero is for ever.
	TTL      time.Duration
	MaxBytes int64
}

// Bucket is safe for concurrent use. Faults of the server or the connection are [change.Unavailable].
type Bucket struct {
	js       jetstream.JetStream
	stream   jetstream.Stream
	name     string
	subjects string
	route    string
	ttl      time.Duration
}

// CheckName refuses a name that NATS would.
func CheckName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if len(name) > 128 || strings.Trim(name, allowed) != "" {
		return change.Errorf(change.InvalidArgument, "%q cannot name a NATS bucket: use at most 128 letters, digits, '-' and '_'", name)
	}
	return nil
}

// Open finds or creates a bucket.
func Open(ctx context.Context, js jetstream.JetStream, options Options) (_ *Bucket, err error) {
	b := &Bucket{js: js, name: options.Name, subjects: "$KV." + options.Name + "."}
	// A leaf node keeps $KV subjects within its own domain, and maps these to them in the other.
	if domain := js.Options().Domain; domain != "" {
		b.route = "$JS." + domain + ".API."
	}
	b.stream, err = js.Stream(ctx, b.streamName())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		b.stream, err = CreateStream(ctx, js, jetstream.StreamConfig{
			Name: b.streamName(), Description: options.Description, Subjects: []string{b.subjects + ">"},
			Replicas: options.Replicas, MaxAge: options.TTL, MaxBytes: options.MaxBytes,
			MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, AllowRollup: true, DenyDelete: true,
		})
	}
	if err != nil {
		return nil, b.explain(err)
	}
	// A bucket that NATS's own tools made allows direct gets. The handle goes by its own copy of that setting.
	b.stream.CachedInfo().Config.AllowDirect = false
	b.ttl = b.stream.CachedInfo().Config.MaxAge
	return b, nil
}

// reserving lets one stream at a time set room aside. A server checks for room before it takes it, so
// several at once can overbook it, after which it refuses every stream, even one that sets none aside.
var reserving = make(chan struct{}, 1)

// CreateStream creates a stream. Zero replicas mean three in a cluster, and otherwise one.
func CreateStream(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) (jetstream.Stream, error) {
	if config.MaxBytes > 0 {
		select {
		case reserving <- struct{}{}:
			defer func() { <-reserving }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if config.Replicas == 0 {
		// A leaf node hides whether JetStream is clustered, so ask by trying.
		config.Replicas = 3
		if stream, err := js.CreateStream(ctx, config); Code(err) != codeNotClustered {
			return stream, err
		}
		config.Replicas = 1
	}
	return js.CreateStream(ctx, config)
}

// Code returns the JetStream error code in err, or 0.
func Code(err error) jetstream.ErrorCode {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode
	}
	return 0
}

func (b *Bucket) streamName() string { return "KV_" + b.name }

// TTL returns how long the bucket keeps a key, which its creator decided.
func (b *Bucket) TTL() time.Duration { return b.ttl }

// Entry is a key's state. A deleted key has a revision, but is not Live.
type Entry struct {
	Value    []byte
	Revision uint64
	Live     bool
}

// Get reads a key.
func (b *Bucket) Get(ctx context.Context, key string) (Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	msg, err := b.stream.GetLastMsgForSubject(ctx, b.subjects+key)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Entry{}, nil
	}
	if err != nil {
		return Entry{}, b.explain(err)
	}
	return Entry{Value: msg.Data, Revision: msg.Sequence, Live: msg.Header.Get("KV-Operation") == ""}, nil
}

// Keys lists the keys that match a wildcard, deleted ones too, and the bucket's revision at that moment.
func (b *Bucket) Keys(ctx context.Context, pattern string) ([]string, uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Info writes to its handle, so it cannot use the shared one.
	stream, err := b.js.Stream(ctx, b.streamName())
	if err != nil {
		return nil, 0, b.explain(err)
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(b.subjects+pattern))
	if err == nil {
		err = subject.CheckLeader(info)
	}
	if err != nil {
		return nil, 0, b.explain(err)
	}
	keys := slices.Sorted(maps.Keys(info.State.Subjects))
	for i, name := range keys {
		keys[i] = strings.TrimPrefix(name, b.subjects)
	}
	return keys, info.State.LastSeq, nil
}

// Put sets a key and returns its revision. See [At] for a conditional one.
func (b *Bucket) Put(ctx context.Context, key string, value []byte, conditions ...jetstream.PublishOpt) (uint64, error) {
	return b.write(ctx, &nats.Msg{Subject: b.route + b.subjects + key, Data: value}, conditions)
}

// Delete marks a key as deleted.
func (b *Bucket) Delete(ctx context.Context, key string, conditions ...jetstream.PublishOpt) error {
	_, err := b.write(ctx, &nats.Msg{Subject: b.route + b.subjects + key, Header: nats.Header{"KV-Operation": {"DEL"}}}, conditions)
	return err
}

// At makes a write fail with [ErrStale] unless the key has that revision. A key never written has 0.
func At(revision uint64) jetstream.PublishOpt {
	return jetstream.WithExpectLastSequencePerSubject(revision)
}

func (b *Bucket) write(ctx context.Context, msg *nats.Msg, conditions []jetstream.PublishOpt) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ack, err := b.js.PublishMsg(ctx, msg, conditions...)
	if code := Code(err); code == jetstream.JSErrCodeStreamWrongLastSequence || code == codeWriteInFlight {
		return 0, ErrStale
	}
	if err != nil {
		return 0, b.explain(err)
	}
	return ack.Sequence, nil
}

func (b *Bucket) explain(err error) error {
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, nats.ErrMaxPayload):
		return change.Errorf(change.Unsupported, "a value for the NATS bucket %s is above the server's max_payload: raise that to 1MB", b.name)
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return change.Errorf(change.Unavailable, "the NATS bucket %s is gone: restore it, or restart feedd to create an empty one", b.name)
	}
	return change.Errorf(change.Unavailable, "cannot use the NATS bucket %s (%w): check that JetStream is on, has a quorum and free space, and lets this user in", b.name, err)
}
