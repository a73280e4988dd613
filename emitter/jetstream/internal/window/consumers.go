package window

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/internal/wire/subject"
)

// abandonedAfter is how long an ephemeral consumer is waited for without progress.
const abandonedAfter = time.Minute

// Consumers are one stream's, as they were last seen. The zero value has seen nothing.
type Consumers struct {
	stream *jetstream.StreamInfo
	byName map[string]*consumer
	// down has the ephemeral consumers whose servers are out of reach. They are not waited for.
	down []*jetstream.ConsumerInfo
	// Silent says that some consumer did not answer the last look, as during an election. It may need anything.
	Silent bool
}

type consumer struct {
	*jetstream.ConsumerInfo
	// needs is the first message that it may need.
	needs uint64
	// progressed is when it last got further or had nothing to do, and held since when it has kept the publisher waiting.
	progressed, held time.Time
	// deadline is when it is given up, if it goes on like this. Overdue says that the next purge may pass it.
	deadline         time.Time
	overdue, givenUp bool
	// suspect says that a purge which did not look at it may have taken messages from it.
	suspect bool
}

func (c *consumer) durable() bool { return c.Config.Durable != "" }

func (c *consumer) pending() uint64 { return c.NumPending + uint64(c.NumAckPending) }

// Listing is the names of a stream's consumers, and what they said after that. The answers leave out a consumer without a leader,
// and then repeat others or have newer ones, so counting them proves nothing. The answer for one whose servers are down has no name.
type Listing struct {
	Names   []string
	Answers []*jetstream.ConsumerInfo
}

// See takes in a look at the stream, and then at its consumers. It reports whether the losses have changed.
func (cs *Consumers) See(stream *jetstream.StreamInfo, listed Listing, losses *Losses) (changed bool) {
	if cs.stream != nil && cs.stream.Config.Name != stream.Config.Name {
		*cs = Consumers{}
	}
	seen, down := map[string]*consumer{}, map[time.Time]*jetstream.ConsumerInfo{}
	for _, info := range listed.Answers {
		if info.Name != "" {
			seen[info.Name] = cs.follow(info, stream.State)
		} else if info.Config.Durable == "" {
			down[info.Created] = info
		}
	}
	unanswered := slices.DeleteFunc(slices.Clone(listed.Names), func(name string) bool { return seen[name] != nil })
	if cs.Silent = len(listed.Names) < stream.State.Consumers || len(unanswered) > len(down); cs.Silent {
		return false
	}
	first := stream.State.FirstSeq
	byHand := first > max(losses.Purge.Keep, 1)
	for name, c := range seen {
		before := cs.byName[name]
		known := before != nil && before.Created.Equal(c.Created)
		switch {
		case losses.givenUp(c):
			if known && c.needs > max(before.needs, first) {
				changed = losses.set(c, first, false)
			}
		case known && byHand && before.pending() > 0 && before.needs < first, !known && !losses.Purge.Seen.IsZero() && losses.cameTooLate(c, first):
			changed = losses.set(c, first, false) || changed
		}
		c.givenUp = losses.givenUp(c)
		c.suspect = known && before.suspect || byHand || !known && c.Created.After(losses.Purge.Seen) && c.Config.OptStartSeq < first
	}
	if byHand {
		losses.Purge.Keep, losses.Purge.Seen, changed = first, stream.TimeStamp, true
	}
	cs.stream, cs.byName, cs.down = stream, seen, slices.Collect(maps.Values(down))
	return losses.forget(seen) || changed
}

// follow sets a consumer as it is now beside the last look at it.
func (cs *Consumers) follow(info *jetstream.ConsumerInfo, stream jetstream.StreamState) *consumer {
	c := &consumer{ConsumerInfo: info, needs: info.Delivered.Stream + 1, progressed: time.Now()}
	if info.NumAckPending > 0 {
		c.needs = info.AckFloor.Stream + 1
	}
	before := cs.byName[info.Name]
	if before == nil || !before.Created.Equal(info.Created) || before.pending() == 0 || c.pending() == 0 {
		return c
	}
	// A purge moves a consumer too, but only as far as the first message.
	if c.needs <= max(before.needs, stream.FirstSeq) {
		c.progressed = before.progressed
	}
	if c.needs <= stream.FirstSeq+stream.Msgs/2 {
		c.held, c.deadline = before.held, before.deadline
	}
	return c
}

// waitedFor returns the consumers that have not been given up or left behind.
func (cs *Consumers) waitedFor() []*consumer {
	return slices.DeleteFunc(slices.Collect(maps.Values(cs.byName)), func(c *consumer) bool {
		return c.givenUp || !c.durable() && time.Since(c.progressed) > abandonedAfter
	})
}

// FirstNeeded returns the first message that must stay, having judged who is overdue.
func (cs *Consumers) FirstNeeded(patience Patience) uint64 {
	if cs.Silent {
		return 0
	}
	waited, needed := cs.waitedFor(), uint64(math.MaxUint64)
	othersWait := slices.ContainsFunc(waited, func(c *consumer) bool { return c.pending() == 0 && c.Delivered.Consumer > 0 })
	for _, c := range waited {
		c.deadline = patience.deadline(c, othersWait)
		if c.overdue = !c.deadline.IsZero() && time.Now().After(c.deadline); !c.overdue {
			needed = min(needed, cs.floor(c))
		}
	}
	return needed
}

// floor leaves a margin behind an ephemeral consumer that does not acknowledge. It has been sent more than it has dealt with, and may come back for that.
func (cs *Consumers) floor(c *consumer) uint64 {
	if c.Config.AckPolicy != jetstream.AckNonePolicy || c.durable() {
		return c.needs
	}
	state := cs.stream.State
	// The margin of an idle one is at the stream's end, or it would never be passed.
	if c.pending() == 0 {
		return min(c.needs, state.LastSeq+1-state.Msgs/4)
	}
	return c.needs - min(c.needs, state.Msgs/4)
}

// Hold notes that the publisher waits, since a message is needed. It reports whether any consumer that needs it has something pending.
func (cs *Consumers) Hold(needed uint64) (busy bool) {
	for _, c := range cs.waitedFor() {
		if cs.floor(c) == needed {
			c.held, busy = cmp.Or(c.held, time.Now()), busy || c.pending() > 0
		}
	}
	return busy
}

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

// AnyWaitedFor reports whether the stream has a consumer that no purge may pass.
func (cs *Consumers) AnyWaitedFor() bool { return len(cs.waitedFor()) > 0 }

// AnyRead reports whether a durable consumer has been sent anything, or may have.
func (cs *Consumers) AnyRead() bool {
	return cs.Silent || slices.ContainsFunc(cs.waitedFor(), func(c *consumer) bool { return c.durable() && c.Delivered.Consumer > 0 })
}

// Filters returns the subjects of the consumers that get the messages from the first on.
// It returns none unless one of them is still waited for, since there is nobody else to go on for.
func (cs *Consumers) Filters(all string) (filters []string) {
	state, waited, anyLeft := cs.stream.State, cs.waitedFor(), false
	for _, c := range cs.byName {
		config := c.Config
		takes := config.DeliverPolicy == jetstream.DeliverAllPolicy || !c.Created.After(state.FirstTime)
		if config.OptStartTime != nil {
			takes = !config.OptStartTime.After(state.FirstTime)
		} else if config.OptStartSeq > 0 {
			// An ephemeral one that starts later is a reader that has connected again.
			takes = config.OptStartSeq <= state.FirstSeq || !c.durable()
		}
		isWaited := slices.Contains(waited, c)
		if !takes || config.HeadersOnly || !isWaited && !c.durable() {
			continue
		}
		anyLeft = anyLeft || isWaited && !c.overdue
		filters = append(filters, FiltersOf(config, all)...)
	}
	if !anyLeft {
		return nil
	}
	return filters
}

// FiltersOf returns the subjects that a consumer takes, which are all if it has no filter.
func FiltersOf(config jetstream.ConsumerConfig, all string) []string {
	if len(config.FilterSubjects) > 0 {
		return config.FilterSubjects
	}
	return []string{cmp.Or(config.FilterSubject, all)}
}

// Marked reports whether there are consumers with [subject.ReaderMark], and names those that a purge cannot vouch for.
func (cs *Consumers) Marked() (anyMarked bool, unspared []string) {
	for _, c := range cs.down {
		if c.Config.Metadata[subject.ReaderMark] != "" && c.Config.Name != "" {
			anyMarked, unspared = true, append(unspared, c.Config.Name)
		}
	}
	waited := cs.waitedFor()
	for _, c := range cs.byName {
		if c.Config.Metadata[subject.ReaderMark] == "" || c.durable() {
			continue
		}
		if anyMarked = true; c.suspect || c.overdue || !slices.Contains(waited, c) {
			unspared = append(unspared, c.Name)
		}
	}
	return anyMarked, unspared
}

// Purging records a purge of the messages before keep, the last of which has a time. It returns the consumers that this gives up.
func (cs *Consumers) Purging(keep uint64, through time.Time, losses *Losses) (givenUp []string) {
	for _, c := range cs.waitedFor() {
		if c.overdue && c.needs < keep && losses.set(c, keep, true) {
			c.givenUp, givenUp = true, append(givenUp, c.Name)
		}
	}
	losses.Purge = Purge{Keep: keep, Through: through, Seen: cs.stream.TimeStamp}
	return givenUp
}

// Matches reports whether a consumer's filter takes a subject.
func Matches(filter, name string) bool {
	wanted, tokens := strings.Split(filter, "."), strings.Split(name, ".")
	if last := len(wanted) - 1; wanted[last] == ">" && len(tokens) > last {
		wanted, tokens = wanted[:last], tokens[:last]
	}
	return slices.EqualFunc(wanted, tokens, func(want, token string) bool { return want == "*" || want == token })
}
