package jetstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint/bucket"
	"github.com/feedd/feedd/internal/wire/subject"
)

const (
	requestTimeout = 5 * time.Second
	// atomicAPILevel is the JetStream API level of NATS 2.12, which brought atomic batches.
	atomicAPILevel = 2
	// A stream's metadata says that feedd made it under that name, and where its feed starts.
	metaStream, metaStart = subject.StreamMark, "feedd.start"
)

// attach swaps the journal, which proves it the newest and deposes any other publisher, and then opens its stream.
func (s *session) attach(ctx context.Context) error {
	// Whatever is published again now is as unsynced as a new step.
	for i := range len(s.Steps) - len(s.Pending()) {
		s.Steps[i].Until = time.Now().Add(s.job.Config.unsynced()).Unix()
	}
	if err := s.save(ctx); err != nil {
		return err
	}
	stream, err := s.job.JS.Stream(ctx, s.Stream)
	if errors.Is(err, natsjs.ErrStreamNotFound) {
		return s.damaged("was deleted")
	}
	if err != nil {
		return explain("look up the stream "+s.Stream, err)
	}
	if s.status.Retrying != nil {
		s.deleteStrays(ctx)
	}
	return s.inspect(ctx, stream)
}

// deleteStrays deletes any other incarnation that takes the stream's subjects and has never had a message. A NATS server lets two
// streams overlap if it creates them at once, as when a request that was given up is still under way. The stray one then refuses each batch.
func (s *session) deleteStrays(ctx context.Context) {
	if creating.Acquire(ctx, 1) != nil {
		return
	}
	defer creating.Release(1)
	var names []string
	for name := range s.job.JS.StreamNames(ctx, natsjs.WithStreamListSubject(s.subjects())).Name() {
		names = append(names, name)
	}
	// Without this one beside it, another incarnation is a successor's.
	if !slices.Contains(names, s.Stream) {
		return
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == s.Stream }) {
		// One that stays causes another fault, and so another try.
		other, err := s.job.JS.Stream(ctx, name)
		if err != nil {
			continue
		}
		info := other.CachedInfo()
		isStray := Carries(info.Config, s.job.Config.prefix(), s.Feed.Name()) && info.State.LastSeq == 0 && subject.CheckLeader(info) == nil
		if isStray && deleteStream(ctx, s.job.JS, name) == nil {
			s.Logger.Info("deleted an empty stream that had the same subjects", "stream", name)
		}
	}
}

// chooseStream adopts the table's stream if the journal was lost, and otherwise names a new incarnation.
func (s *session) chooseStream(ctx context.Context) error {
	old, err := s.survey(ctx)
	if err != nil {
		return err
	}
	if old != nil && !isOurs(old.Config) && old.Config.Name != s.Stream {
		return s.overlapped(old.Config.Name)
	}
	if old != nil && !s.Reset {
		s.Stream, s.Created = old.Config.Name, old.Created
		s.Position, err = change.ParseCursor(old.Config.Metadata[metaStart])
		return err
	}
	s.Stream = subject.StreamName(s.job.Config.prefix(), s.Feed.Name(), strings.ToLower(rand.Text()[:10]))
	if s.state, s.Sequence, s.Steps = (state{}), 0, nil; old != nil {
		s.Replaces = old.Config.Name
	}
	_, err = s.currentRouting(ctx)
	return err
}

// survey checks the server and finds the table's stream, if any. For each, the server walks all the streams that it has.
func (s *session) survey(ctx context.Context) (*natsjs.StreamInfo, error) {
	if err := creating.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer creating.Release(1)
	if err := s.checkServer(ctx); err != nil {
		return nil, err
	}
	return s.findStream(ctx)
}

func (s *session) checkServer(ctx context.Context) error {
	account, err := s.job.JS.AccountInfo(ctx)
	if err != nil {
		return explain("reach JetStream", err)
	}
	if account.API.Level < atomicAPILevel {
		return change.Errorf(change.Unsupported, "feedd needs the atomic batches of NATS 2.12 or later, and the server is %s: upgrade it", s.job.JS.Conn().ConnectedServerVersion())
	}
	return nil
}

// findStream returns the stream that takes the table's subjects, or nil.
func (s *session) findStream(ctx context.Context) (*natsjs.StreamInfo, error) {
	name, err := s.job.JS.StreamNameBySubject(ctx, s.subjects())
	if errors.Is(err, natsjs.ErrStreamNotFound) {
		return nil, nil
	}
	var stream natsjs.Stream
	if err == nil {
		stream, err = s.job.JS.Stream(ctx, name)
	}
	if err != nil {
		return nil, explain("look up the table's stream", err)
	}
	if found := stream.CachedInfo().Config.Subjects; len(found) != 1 || found[0] != s.subjects() {
		return nil, s.overlapped(name)
	}
	return stream.CachedInfo(), nil
}

// subjects returns the filter for all of the stream's messages.
func (s *session) subjects() string { return subject.All(s.job.Config.prefix(), s.Feed.Name()) }

func isOurs(config natsjs.StreamConfig) bool { return config.Metadata[metaStream] == config.Name }

// Carries reports whether feedd made a stream for a table's messages under a prefix. A search by subject also finds streams that merely overlap.
func Carries(config natsjs.StreamConfig, prefix, table string) bool {
	return isOurs(config) && slices.Equal(config.Subjects, []string{subject.All(prefix, table)})
}

func (s *session) overlapped(name string) error {
	return change.Errorf(change.InvalidArgument, "the stream %s takes subjects of %s, and is not the one that feedd made for them: delete it, or choose another prefix",
		name, s.subjects())
}

// creating bounds the streams that a process looks for or makes at once. A server takes them in turn, so a thousand requests would time out.
var creating = semaphore.NewWeighted(4)

// create makes the incarnation that the journal names. Repeating it after a crash does no harm.
func (s *session) create(ctx context.Context) error {
	if err := creating.Acquire(ctx, 1); err != nil {
		return err
	}
	defer creating.Release(1)
	if err := deleteStream(ctx, s.job.JS, s.Replaces); err != nil {
		return err
	}
	stream, err := s.job.JS.Stream(ctx, s.Stream)
	if errors.Is(err, natsjs.ErrStreamNotFound) {
		stream, err = s.createStream(ctx)
	}
	if bucket.Code(err) == codeSubjectOverlap {
		return cmp.Or(s.withdraw(ctx), explain("create the stream "+s.Stream, err))
	}
	if err != nil {
		return explain("create the stream "+s.Stream, err)
	}
	s.Created, s.Replaces = stream.CachedInfo().Created, ""
	if err := s.save(ctx); err != nil {
		return err
	}
	return s.inspect(ctx, stream)
}

// deleteStream does nothing without a name.
func deleteStream(ctx context.Context, js natsjs.JetStream, name string) error {
	if name == "" {
		return nil
	}
	if err := js.DeleteStream(ctx, name); !errors.Is(err, natsjs.ErrStreamNotFound) {
		return explain("delete the stream "+name, err)
	}
	return nil
}

// withdraw gives up an incarnation whose subjects another stream took first, so that the next session chooses again.
func (s *session) withdraw(ctx context.Context) error {
	if s.Reset = s.Position.Kind == change.StepReset; s.Reset {
		return s.save(ctx)
	}
	return s.Delete(ctx)
}

func (s *session) createStream(ctx context.Context) (natsjs.Stream, error) {
	config := s.job.Config.limit(natsjs.StreamConfig{
		Name: s.Stream, Description: "feedd change feed", Subjects: []string{s.subjects()},
		Metadata: map[string]string{metaStream: s.Stream, metaStart: s.Position.String()},
		Storage:  natsjs.FileStorage, AllowAtomicPublish: true, DenyDelete: true,
	}, natsjs.StreamState{})
	stream, err := bucket.CreateStream(ctx, s.job.JS, config)
	if bucket.Code(err) == codeMaxBytesRequired {
		config.MaxBytes = defaultMaxBytes
		return bucket.CreateStream(ctx, s.job.JS, config)
	}
	return stream, err
}

// inspect refuses a stream that cannot keep the invariant, and brings its limits up to date.
func (s *session) inspect(ctx context.Context, stream natsjs.Stream) error {
	info := stream.CachedInfo()
	if err := subject.CheckLeader(info); err != nil {
		return err
	}
	has := info.Config
	switch {
	case !isOurs(has), !info.Created.Equal(s.Created) && (info.State.LastSeq < s.Sequence || info.State.LastSeq == 0):
		return s.damaged("was deleted and created again")
	case has.Sealed || has.DenyPurge:
		return s.damaged("is sealed, or cannot be purged")
	case !has.AllowAtomicPublish || has.NoAck || has.SubjectTransform != nil || has.SubjectDeleteMarkerTTL != 0 || len(has.Sources) > 0:
		return s.damaged("must allow atomic batches and acknowledge them, without sources, a subject transform or delete markers; undo that edit, or else")
	}
	s.stream, s.last, s.window = stream, info.State.LastSeq, s.job.Config.window(info)
	s.status.Sequence = s.last
	return s.applyLimits(ctx)
}
