package window

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// abandonedAfter is how long an ephemeral consumer is waited for without progress.
	abandonedAfter = time.Minute
	// graceShare is the part of a table's horizon that counts as "just before" expiry.
	graceShare = 20
)

// Consumers are one stream's, as they were last seen. The zero value has seen nothing.
type Consumers struct {
	stream *jetstream.StreamInfo
	byName map[string]*consumer
	// first is where the stream begins, as far as the publisher has purged it.
	first uint64
}

type consumer struct {
	*jetstream.ConsumerInfo
	// needs is the first message that it may need.
	needs uint64
	// progressed is when it last got further or had nothing to do, and held since when it has kept the publisher waiting.
	progressed, held time.Time
	// deadline is when it is given up, if it goes on like this.
	deadline        time.Time
	givenUp, passed bool
}

func (c *consumer) durable() bool { return c.Config.Durable != "" }

func (c *consumer) pending() uint64 { return c.NumPending + uint64(c.NumAckPending) }

func (c *consumer) filters() []string {
	if c.Config.FilterSubject != "" {
		return []string{c.Config.FilterSubject}
	}
	return c.Config.FilterSubjects
}

// See takes in a look at the stream, and then at its consumers. It reports whether the losses have changed.
func (cs *Consumers) See(stream *jetstream.StreamInfo, listed []*jetstream.ConsumerInfo, losses *Losses) (changed bool) {
	if cs.stream != nil && cs.stream.Config.Name != stream.Config.Name {
		*cs = Consumers{}
	}
	// A server counts pending messages a moment after it stores them, so its word is taken only for those of the look before.
	counted, first := uint64(0), stream.State.FirstSeq
	if cs.stream != nil {
		counted = cs.stream.State.LastSeq
	}
	seen := map[string]*consumer{}
	for _, info := range listed {
		c := &consumer{ConsumerInfo: info, needs: info.Delivered.Stream + 1, progressed: time.Now()}
		if info.NumAckPending > 0 {
			c.needs = info.AckFloor.Stream + 1
		} else if info.NumPending == 0 {
			c.needs = max(c.needs, counted+1)
		}
		before := cs.byName[info.Name]
		switch {
		case before == nil || !before.Created.Equal(info.Created):
			if before = nil; cs.stream != nil && c.asksBefore(stream) {
				changed = losses.add(c, first, false) || changed
			}
		case before.pending() > 0 && before.needs < first && cs.first < first:
			changed = losses.add(c, first, false) || changed // Someone else has purged the stream.
		}
		// A purge moves a consumer too, but only as far as the first message.
		advanced := before != nil && (c.needs > max(before.needs, first) || c.pending() == 0)
		if before != nil && !advanced && before.pending() > 0 {
			c.progressed = before.progressed
		}
		if before != nil && c.needs < first+stream.State.Msgs/2 && c.pending() > 0 {
			c.held, c.deadline = before.held, before.deadline
		}
		if before != nil && c.needs > first && c.Delivered.Consumer > before.Delivered.Consumer || advanced && c.pending() > 0 {
			changed = losses.resume(c, first) || changed
		}
		c.givenUp, seen[info.Name] = losses.givenUp(c), c
	}
	cs.stream, cs.byName, cs.first = stream, seen, first
	return losses.update(seen, stream) || changed
}

// asksBefore reports whether a new consumer was to start at a message that has gone. [Losses] knows of those that ask for all.
func (c *consumer) asksBefore(stream *jetstream.StreamInfo) bool {
	first := stream.State.FirstSeq
	switch config := c.Config; {
	case config.DeliverPolicy == jetstream.DeliverByStartSequencePolicy:
		return config.OptStartSeq < first
	case config.DeliverPolicy == jetstream.DeliverByStartTimePolicy:
		return first > 1 && config.OptStartTime.Before(stream.State.FirstTime)
	default:
		return false
	}
}

// Patience says how long a consumer may keep the publisher waiting. The zero value is for ever.
type Patience struct {
	// MaxWait is how long it may do so without any progress.
	MaxWait time.Duration
	// Expiry is when a snapshot that the publisher needs may expire, and Horizon how long the table keeps snapshots.
	Expiry  time.Time
	Horizon time.Duration
}

// deadline returns when a consumer is given up, or zero. One that makes progress is given up only for the sake of others.
func (p Patience) deadline(c *consumer, othersWait bool) (deadline time.Time) {
	if c.held.IsZero() {
		return deadline
	}
	stalled := latest(c.held, c.progressed)
	if grace := p.Horizon / graceShare; !p.Expiry.IsZero() && othersWait {
		deadline = latest(p.Expiry.Add(-grace), c.held.Add(grace))
	} else if !p.Expiry.IsZero() {
		deadline = latest(p.Expiry.Add(-grace), stalled.Add(grace))
	}
	if sooner := stalled.Add(p.MaxWait); p.MaxWait > 0 && (deadline.IsZero() || sooner.Before(deadline)) {
		return sooner
	}
	return deadline
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// waitedFor returns the consumers that no purge may pass.
func (cs *Consumers) waitedFor() []*consumer {
	return slices.DeleteFunc(slices.Collect(maps.Values(cs.byName)), func(c *consumer) bool {
		return c.givenUp || c.passed || !c.durable() && time.Since(c.progressed) > abandonedAfter
	})
}

// FirstNeeded returns the first message that must stay, having judged who is waited for no longer.
func (cs *Consumers) FirstNeeded(patience Patience) uint64 {
	waited, needed := cs.waitedFor(), uint64(math.MaxUint64)
	othersWait := slices.ContainsFunc(waited, func(c *consumer) bool { return c.pending() == 0 && c.Delivered.Consumer > 0 })
	for _, c := range waited {
		c.deadline = patience.deadline(c, othersWait)
		if c.passed = !c.deadline.IsZero() && time.Now().After(c.deadline); !c.passed {
			needed = min(needed, cs.floor(c))
		}
	}
	return needed
}

// floor leaves a margin behind a consumer that does not acknowledge. It has been sent more than it has dealt with, and may come back for that.
func (cs *Consumers) floor(c *consumer) uint64 {
	if c.Config.AckPolicy != jetstream.AckNonePolicy || c.durable() {
		return c.needs
	}
	return c.needs - min(c.needs, cs.stream.State.Msgs/4)
}

// Hold notes that the publisher waits, since a message is needed.
func (cs *Consumers) Hold(needed uint64) {
	for _, c := range cs.waitedFor() {
		if cs.floor(c) == needed && c.held.IsZero() {
			c.held = time.Now()
		}
	}
}

// AnyHolds reports whether a consumer keeps the publisher waiting.
func (cs *Consumers) AnyHolds() bool { return len(cs.Holders()) > 0 }

// Holders returns the names of the consumers that keep the publisher waiting.
func (cs *Consumers) Holders() (names []string) {
	for _, c := range cs.waitedFor() {
		if !c.held.IsZero() {
			names = append(names, c.Name)
		}
	}
	slices.Sort(names)
	return names
}

// AnyRead reports whether a durable consumer has been sent anything.
func (cs *Consumers) AnyRead() bool {
	return slices.ContainsFunc(cs.waitedFor(), func(c *consumer) bool { return c.durable() && c.Delivered.Consumer > 0 })
}

// Filters returns the subjects of the consumers that get the stream's messages from its first on. One without any has all.
func (cs *Consumers) Filters(all string) (filters []string) {
	state := cs.stream.State
	for _, c := range cs.waitedFor() {
		takes := c.Config.DeliverPolicy == jetstream.DeliverAllPolicy
		switch config := c.Config; {
		case config.DeliverPolicy == jetstream.DeliverByStartSequencePolicy:
			takes = config.OptStartSeq <= max(state.FirstSeq, cs.first)
		case config.DeliverPolicy == jetstream.DeliverByStartTimePolicy:
			takes = !config.OptStartTime.After(state.FirstTime)
		case !takes:
			takes = !c.Created.After(state.FirstTime)
		}
		if !takes || c.Config.HeadersOnly {
			continue
		}
		if filters = append(filters, c.filters()...); len(c.filters()) == 0 {
			filters = append(filters, all)
		}
	}
	return filters
}

// Purging records what it costs to purge the messages before keep. It returns the consumers that this gives up.
func (cs *Consumers) Purging(keep uint64, losses *Losses) (givenUp []string, changed bool) {
	for _, c := range cs.byName {
		if c.passed && c.needs < keep && losses.add(c, keep, true) {
			c.givenUp, givenUp = true, append(givenUp, c.Name)
		}
	}
	cs.first = keep
	return givenUp, losses.begins(keep, cs.stream.TimeStamp) || len(givenUp) > 0
}

// Matches reports whether a consumer's filter takes a subject.
func Matches(filter, subject string) bool {
	wanted, tokens := strings.Split(filter, "."), strings.Split(subject, ".")
	if last := len(wanted) - 1; wanted[last] == ">" && len(tokens) > last {
		wanted, tokens = wanted[:last], tokens[:last]
	}
	return slices.EqualFunc(wanted, tokens, func(want, token string) bool { return want == "*" || want == token })
}
