package jetstream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
	"github.com/feedd/feedd/emitter/jetstream/internal/window"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/internal/wire/subject"
)

// The server only refuses messages that do not fit. It is the publisher that purges, and only what its last look has shown that nobody needs.

// polling paces the looks at a stream that stays full. Its consumers have a whole window to read meanwhile.
var polling = retry.Policy{First: 2 * time.Millisecond, Longest: time.Second}

// makeRoom waits until messages [from, to) of a chunk fit the stream, and counts them as in it.
func (s *session) makeRoom(ctx context.Context, st *step, chunk *frame.Chunk, from int) (to int, _ error) {
	size := func(i int) int64 { return st.framer.StoredBytes(chunk, from+i) }
	rest := chunk.Len() - from
	for looks, uncovered := 0, ""; ; looks++ {
		fits, bytes := s.window.Fit(rest, size)
		ample := fits == rest || looks > 0 && s.window.IsAmple(fits, bytes)
		if ample {
			s.polls.Reset()
		}
		if fits == rest && looks == 1 {
			s.status.Waiting, s.status.Unread = "", false
		}
		switch {
		case ample || fits > 0 && looks > 1:
			s.window.Add(fits, bytes)
			return from + fits, nil
		case looks > 0 && s.window.Messages == 0:
			return 0, change.Errorf(change.Unsupported, "a message of %d bytes cannot fit the stream %s: raise max_bytes", size(0), s.Stream)
		case looks > 0:
			if err := s.wait(ctx, st, uncovered); err != nil {
				return 0, err
			}
		}
		var err error
		if uncovered, err = s.purgeFor(ctx, st, rest, size); err != nil {
			return 0, err
		}
	}
}

// purgeFor purges until some messages fit, or as far as it may. It names a subject that no consumer takes, if that is what stops it.
func (s *session) purgeFor(ctx context.Context, st *step, messages int, size func(int) int64) (uncovered string, err error) {
	if err := s.look(ctx, requestTimeout); err != nil {
		return "", err
	}
	if fits, _ := s.window.Fit(messages, size); fits == messages || s.consumers.Silent {
		return "", nil
	}
	var patience window.Patience
	if patience.MaxWait = time.Duration(s.job.Config.MaxWait); s.job.Expiry != nil && len(s.consumers.Holders()) > 0 {
		patience.Expiry, patience.Horizon = s.job.Expiry(ctx, st.start)
	}
	needed, oldest := s.consumers.FirstNeeded(patience), s.stream.CachedInfo().State.FirstSeq
	for {
		first := s.stream.CachedInfo().State.FirstSeq
		keep := min(needed, first+s.window.Excess(messages, size))
		if first <= st.place.Base && !s.job.Private {
			keep = min(keep, st.place.Base+1)
		} else if uncovered, err = s.uncovered(ctx); uncovered != "" || err != nil {
			return uncovered, err
		}
		if keep <= first {
			break
		}
		if err := s.purge(ctx, keep); err != nil {
			return "", err
		}
		if fits, _ := s.window.Fit(messages, size); fits == messages {
			return "", nil
		}
	}
	// The next look can pass an idle consumer that this purge has reached.
	if busy := s.consumers.Hold(needed); !busy && s.stream.CachedInfo().State.FirstSeq > oldest {
		s.polls.Reset()
	}
	return "", nil
}

// uncovered returns a subject of the stream's rows that no consumer takes, or "". The stream then has nothing but one step.
func (s *session) uncovered(ctx context.Context) (string, error) {
	all := s.subjects()
	if s.job.Private && s.consumers.AnyWaitedFor() {
		return "", nil
	}
	filters := s.consumers.Filters(all)
	if len(filters) == 0 {
		return all, nil
	}
	filters = slices.Compact(slices.Sorted(slices.Values(append(filters, s.Covered...))))
	var subjects []string
	if !slices.Contains(filters, all) {
		info, err := s.measure(ctx, natsjs.WithSubjectFilter(all))
		if err != nil {
			return "", err
		}
		subjects = slices.Sorted(maps.Keys(info.State.Subjects))
	}
	for _, name := range subjects {
		parts, err := subject.Parse(s.job.Config.prefix(), name)
		if err == nil && parts.Op.IsRow() && !slices.ContainsFunc(filters, func(filter string) bool { return window.Matches(filter, name) }) {
			return name, nil
		}
	}
	s.Covered = filters
	return "", nil
}

// wait says whom the publisher waits for, and pauses.
func (s *session) wait(ctx context.Context, st *step, uncovered string) error {
	holders := s.consumers.Holders()
	waiting, unread := "consumer "+strings.Join(holders, ", "), uncovered != "" && len(holders) == 0
	if unread {
		waiting = "a consumer of " + uncovered
	} else if len(holders) == 0 || s.consumers.Silent {
		waiting = "its consumers to answer"
	}
	pause, _ := s.polls.Next(nil)
	if waiting != s.status.Waiting && unread {
		s.Logger.Info("the stream is full, and the rest of the step waits for a consumer", "subject", uncovered)
	}
	s.status.Waiting, s.status.Unread, s.status.Sequence = waiting, unread, s.last
	s.status.Consumers = s.consumers.Describe(s.Losses)
	s.Moved(s.status.Cursor)
	// What has been diffed may outlast its snapshots, but a consumer that comes later would get only part of a step.
	if uncovered != "" {
		if _, err := s.Feed.Lag(ctx, s.Options.Branch, st.start); err != nil && change.ReasonOf(err) != change.Unavailable && s.Unread(ctx) {
			return err
		}
	}
	return retry.Sleep(ctx, pause)
}

// Unread implements [delivery.Unread].
func (s *session) Unread(ctx context.Context) bool {
	return !s.job.Private && s.stream != nil && s.look(ctx, requestTimeout) == nil && !s.consumers.AnyRead()
}

// purge removes the messages before a sequence. Whoever loses by it is on record first.
func (s *session) purge(ctx context.Context, keep uint64) error {
	last, err := s.messageTime(ctx, keep-1)
	if err != nil {
		return err
	}
	if givenUp := s.consumers.Purging(keep, last, &s.Losses); len(givenUp) > 0 {
		s.Logger.Warn("giving up consumers that hold the stream", "consumers", givenUp)
	}
	if err := s.save(ctx); err != nil {
		return err
	}
	if err := s.tellWorkers(ctx); err != nil {
		return explain("prepare to purge the stream "+s.Stream, err)
	}
	if err := s.stream.Purge(ctx, natsjs.WithPurgeSequence(keep)); err != nil {
		return explain("purge the stream "+s.Stream, err)
	}
	_, err = s.measure(ctx)
	return err
}

// tellWorkers does what [subject.ReaderMark] promises.
func (s *session) tellWorkers(ctx context.Context) error {
	anyMarked, unspared := s.consumers.Marked()
	if !anyMarked {
		return nil
	}
	for _, name := range unspared {
		if err := s.stream.DeleteConsumer(ctx, name); err != nil && !errors.Is(err, natsjs.ErrConsumerNotFound) {
			return err
		}
	}
	info := s.stream.CachedInfo()
	config := s.job.Config.limit(info.Config, info.State)
	subject.MarkPurge(config.Metadata, s.Losses.Purge.Keep, s.Losses.Purge.Seen)
	_, err := s.job.JS.UpdateStream(ctx, config)
	return err
}

func (s *session) messageTime(ctx context.Context, sequence uint64) (time.Time, error) {
	m, err := s.stream.GetMsg(ctx, sequence)
	if err != nil {
		return time.Time{}, explain(fmt.Sprint("read message ", sequence, " of the stream ", s.Stream), err)
	}
	return m.Time, nil
}

// ageOut looks at the stream, and purges what is older than max_age, of the steps that are finished.
func (s *session) ageOut(ctx context.Context) error {
	if err := s.look(ctx, time.Second); err != nil {
		return err
	}
	info := s.stream.CachedInfo()
	cutoff := info.TimeStamp.Add(-s.window.MaxAge)
	if info.State.Msgs == 0 || info.State.FirstTime.After(cutoff) {
		return nil
	}
	keep := info.State.FirstSeq
	for limit := min(s.consumers.FirstNeeded(window.Patience{}), s.Sequence+1, s.last+1); keep < limit; {
		middle := keep + (limit-keep)/2
		stored, err := s.messageTime(ctx, middle)
		if err != nil {
			return err
		}
		if stored.After(cutoff) {
			limit = middle
		} else {
			keep = middle + 1
		}
	}
	if keep == info.State.FirstSeq {
		return nil
	}
	return s.purge(ctx, keep)
}
