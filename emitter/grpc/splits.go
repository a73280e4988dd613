package grpc

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/internal/retry"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

const (
	// lookEvery is how soon a stream notices a new table, or a worker that another server has let in or lost.
	lookEvery = time.Second
	// resolvedPerHeartbeat keeps a heartbeat under any client's limit.
	resolvedPerHeartbeat = 200
)

// splitStream is a stream of several splits: the tables of a pattern, the shards that a worker has, or both.
// Each split is read by a goroutine of its own, as a stream of one table is. The one that starts and stops them sends nothing.
type splitStream struct {
	*service
	message *feeddv1.SubscribeRequest
	request subscriber.Request
	pattern bool
	// began is zero for a stream that resumes another.
	began  time.Time
	out    serialStream
	group  *subscriber.Group
	worker *subscription.Worker
	end    context.CancelCauseFunc

	// tables says of each whether it was there at the start. It only grows, so that one which goes is reported and not forgotten.
	tables map[string]bool
	// places are those of the splits that have yet to be resumed.
	places map[splitID]place
	// grantsChecked is when checkGrants last looked.
	grantsChecked time.Time
	// revoked has a channel for each shard that was taken away, which is closed once the worker has been told.
	revoked map[int]chan struct{}
	// ended is signalled when a split has ended.
	ended   chan struct{}
	running sync.WaitGroup

	mu     sync.Mutex
	splits map[splitID]*split
	// template is the subscription whose settings new tables take.
	template subscription.Subscription
}

// serialStream lets the splits send one message each in turn. Unlike a mutex, a channel serves them in order.
type serialStream struct {
	stream  messageStream
	sending chan struct{}
}

func (s serialStream) SendMsg(message any) error {
	s.sending <- struct{}{}
	defer func() { <-s.sending }()
	return s.stream.SendMsg(message)
}

func (s *service) subscribeToSplits(ctx context.Context, end context.CancelCauseFunc, message *feeddv1.SubscribeRequest, stream messageStream) (err error) {
	m := &splitStream{
		service: s, message: message, pattern: s.isPattern(message.GetTable()), out: serialStream{stream, make(chan struct{}, 1)}, end: end,
		tables: map[string]bool{}, places: map[splitID]place{}, revoked: map[int]chan struct{}{}, ended: make(chan struct{}, 1), splits: map[splitID]*split{},
	}
	if err := cmp.Or(m.readRequest(ctx), checkShards(message.GetShards())); err != nil {
		return err
	}
	if err := m.findTables(ctx); err != nil {
		return err
	}
	if m.group, err = s.admission.OpenGroup(); err != nil {
		return err
	}
	defer m.group.Close()
	started := &feeddv1.Started{HeartbeatInterval: durationpb.New(subscriber.HeartbeatInterval)}
	if message.GetShards() > 0 {
		if m.worker, err = s.subscriptions.Join(ctx, message.GetTable(), message.GetSubscription(), message.GetWorker(), int(message.GetShards())); err != nil {
			return err
		}
		started.Worker = m.worker.Name
		defer func() {
			// The workers of a server that stops will be back, and the first must not get the others' shards.
			if s.stopping.Err() == nil {
				m.worker.Leave()
			}
		}()
	}
	if err := m.out.SendMsg(&feeddv1.SubscribeResponse{Kind: &feeddv1.SubscribeResponse_Started{Started: started}}); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer m.running.Wait()
	defer stop()
	m.spawn(func() error { return m.sendHeartbeats(ctx) })
	if err = m.run(ctx); err != nil {
		end(err) // which frees the sends that are blocked
	}
	return err
}

func (m *splitStream) bounded() bool { return !m.request.To.IsZero() || m.request.Net }

// spawn runs work beside the stream, which its error ends.
func (m *splitStream) spawn(work func() error) {
	m.running.Go(func() {
		var err error
		defer func() {
			if err != nil {
				m.end(err)
			}
		}()
		defer panics.Recover(&err)
		err = work()
	})
}

// run keeps one split going for each table and each shard that the stream has.
func (m *splitStream) run(ctx context.Context) (err error) {
	looks := time.NewTicker(lookEvery)
	defer looks.Stop()
	for finished := false; ; {
		var reassigned <-chan struct{}
		has := subscription.Assignment{Shards: []int{0}, Settled: true}
		if m.worker != nil {
			reassigned = m.subscriptions.Reassigned()
			if has, err = m.worker.Sync(ctx); err != nil {
				return err
			}
			m.revoke(has)
		}
		m.start(ctx, has.Shards)
		if done, fault := m.outcome(); m.bounded() && has.Settled && done {
			if m.worker == nil || finished || fault != nil {
				return fault
			}
			// The worker keeps its shards until it has dealt with them.
			m.worker.Finish()
			finished = true
			continue
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-reassigned:
		case <-m.ended:
		case <-looks.C:
			if err := m.admitTables(ctx); err != nil {
				return err
			}
		}
	}
}

// revoke stops the splits of shards that the worker no longer has, and then tells it.
func (m *splitStream) revoke(has subscription.Assignment) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.revoked, func(shard int, told chan struct{}) bool {
		return isClosed(told) && !slices.Contains(has.Leaving, shard)
	})
	// gone has each shard to tell of, with its splits. One that never started can be leaving too.
	gone := map[int][]*split{}
	for _, shard := range has.Leaving {
		if m.revoked[shard] == nil {
			gone[shard] = nil
		}
	}
	// A worker that comes back may have cursors of shards that have passed on.
	for id := range m.places {
		if !slices.Contains(has.Shards, id.shard) {
			gone[id.shard] = nil
			delete(m.places, id)
		}
	}
	for id, one := range m.splits {
		if !slices.Contains(has.Shards, id.shard) {
			one.stop()
			gone[id.shard] = append(gone[id.shard], one)
			delete(m.splits, id)
		}
	}
	for shard, splits := range gone {
		told := make(chan struct{})
		m.revoked[shard] = told
		m.spawn(func() error {
			defer close(told)
			for _, one := range splits {
				<-one.done
			}
			return m.out.SendMsg(&feeddv1.SubscribeResponse{Kind: &feeddv1.SubscribeResponse_Revoked{Revoked: &feeddv1.Revoked{Shard: int32(shard)}}})
		})
	}
}

func (m *splitStream) start(ctx context.Context, shards []int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, shard := range shards {
		told := m.revoked[shard]
		delete(m.revoked, shard)
		for _, table := range slices.Sorted(maps.Keys(m.tables)) {
			id := splitID{table, shard}
			if m.splits[id] != nil {
				continue
			}
			ctx, stop := context.WithCancel(ctx)
			one := &split{
				stream: m, id: id, at: m.places[id], first: m.tables[table] && !m.began.IsZero(), siblings: len(m.tables) * len(shards),
				stop: stop, done: make(chan struct{}),
			}
			m.splits[id] = one
			delete(m.places, id)
			m.spawn(func() error { return one.run(ctx, told) })
		}
	}
}

// outcome reports whether every split has ended, and returns the fault of the first that did not reach its end.
func (m *splitStream) outcome() (done bool, fault error) {
	for _, one := range m.sorted() {
		if !isClosed(one.done) {
			return false, nil
		}
		fault = cmp.Or(fault, one.fault)
	}
	return true, fault
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (m *splitStream) sorted() []*split {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.splits), func(a, b *split) int { return cmp.Or(cmp.Compare(a.id.table, b.id.table), a.id.shard-b.id.shard) })
}

func (m *splitStream) sendHeartbeats(ctx context.Context) error {
	for retry.Sleep(ctx, subscriber.HeartbeatInterval) == nil {
		var resolved []*feeddv1.Resolved
		for _, one := range m.sorted() {
			if reader := one.reader.Load(); reader != nil {
				resolved = appendResolved(resolved, one.id.message(), reader.Resolved())
			}
		}
		for more := true; more; more = len(resolved) > 0 {
			some := resolved[:min(len(resolved), resolvedPerHeartbeat)]
			if err := m.out.SendMsg(&feeddv1.SubscribeResponse{Kind: heartbeat(some)}); err != nil {
				return err
			}
			resolved = resolved[len(some):]
		}
	}
	return nil
}
