package grpc

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/internal/retry"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

const (
	// lookEvery is how soon a stream notices a new table, or a worker that another server has let in or lost.
	lookEvery = time.Second
	// resumeBytes is about what a split takes in the request that resumes it.
	resumeBytes = 256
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
	out    turnTaking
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
	// model is the subscription whose settings new tables take.
	model subscription.Subscription
}

// turnTaking lets the splits send one message each in turn.
type turnTaking struct {
	stream messageStream
	turn   chan struct{}
}

func (t turnTaking) SendMsg(message any) error {
	t.turn <- struct{}{}
	defer func() { <-t.turn }()
	return t.stream.SendMsg(message)
}

func (s *service) subscribeToSplits(ctx context.Context, end context.CancelCauseFunc, message *feeddv1.SubscribeRequest, stream messageStream) (err error) {
	m := &splitStream{
		service: s, message: message, pattern: s.isPattern(message.GetTable()), out: turnTaking{stream, make(chan struct{}, 1)}, end: end,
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

func (m *splitStream) readRequest(ctx context.Context) (err error) {
	message := m.message
	if m.request, err = readRequest(ctx, message); err != nil {
		return err
	}
	switch {
	case message.GetReceipt() != "":
		return change.Errorf(change.InvalidArgument, "with a pattern or shards, each split has its own receipt: pass them in resume")
	case message.GetShards() != 0 && message.GetSubscription() == "":
		return change.Errorf(change.InvalidArgument, "shards belong to a named subscription, which its workers share: give it a name")
	}
	if _, err := readClaim(message, m.request.From); err != nil {
		return err
	}
	if _, err := newSender(m.out, message, nil); err != nil {
		return err
	}
	for _, resume := range message.GetResume() {
		id := splitID{resume.GetSplit().GetTable(), int(resume.GetSplit().GetShard())}
		if id.table != message.GetTable() && (!m.pattern || !matches(message.GetTable(), id.table)) || id.shard < 0 || id.shard >= max(1, int(message.GetShards())) {
			return change.Errorf(change.InvalidArgument, "the request has a cursor for table %.200q, shard %d, which it does not read: leave that out", id.table, id.shard)
		}
		if m.places[id], err = readPlace(resume); err != nil {
			return err
		}
		m.tables[id.table] = true
	}
	if len(m.places) == 0 {
		m.began = time.Now()
	}
	return m.checkPositions(message.GetTable(), m.request.From, m.request.To)
}

// findTables says what is wrong with the stream as a whole.
func (m *splitStream) findTables(ctx context.Context) error {
	text, name := m.message.GetTable(), m.message.GetSubscription()
	tables, err := m.tablesOf(ctx, text)
	if err != nil && (!m.pattern || len(m.tables) == 0) {
		return err
	}
	for _, table := range tables {
		m.tables[table] = true
	}
	if err := m.checkSplits(text, m.splitCount()); err != nil || name == "" {
		return err
	}
	if m.model, err = m.service.model(ctx, text, name); err != nil {
		return err
	}
	return cmp.Or(m.model.Accepts(m.request.Options, int(m.message.GetShards())), m.checkGrants(ctx))
}

// checkGrants refuses a worker that would hold shards of a table which is hidden from it, since nobody would read those.
// A table that the stream knows gets a fault of its own instead.
func (m *splitStream) checkGrants(ctx context.Context) error {
	if !m.pattern || m.message.GetShards() == 0 || time.Since(m.grantsChecked) < subscriber.HeartbeatInterval {
		return nil
	}
	m.grantsChecked = time.Now()
	text, name := m.message.GetTable(), m.message.GetSubscription()
	for _, f := range m.service.tables.Feeds() {
		if _, known := m.tables[f.Name()]; known || !matches(text, f.Name()) || m.authorize(ctx, f.Name(), toRead) == nil {
			continue
		}
		if _, err := m.subscriptions.Get(ctx, f.Name(), name, 0); err == nil {
			return denial(codes.PermissionDenied, change.Errorf(change.Denied,
				"subscription %.140q of %.200q has a table that this worker may not read, whose shards would stall: give all its workers the same grants, or delete it from that table", name, text))
		}
	}
	return nil
}

func (m *splitStream) splitCount() int { return len(m.tables) * max(1, int(m.message.GetShards())) }

// checkSplits refuses more splits than one request could resume.
func (s *service) checkSplits(text string, count int) error {
	if most := int(s.admission.Limits().MaxRequestSize) / resumeBytes; count > most {
		return change.Errorf(change.Unsupported,
			"%.200q comes to %d tables or shards, and a stream can have %d: choose fewer, or raise max_request_size by %d bytes for each", text, count, most, resumeBytes)
	}
	return nil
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

// admitTables lets new tables join a stream that has no end.
func (m *splitStream) admitTables(ctx context.Context) error {
	if err := m.authenticate(ctx, ""); err != nil || !m.pattern || m.bounded() {
		return err
	}
	for _, f := range m.service.tables.Feeds() {
		if _, known := m.tables[f.Name()]; !known && matches(m.message.GetTable(), f.Name()) && m.authorize(ctx, f.Name(), toRead) == nil {
			m.tables[f.Name()] = false
		}
	}
	return cmp.Or(m.checkSplits(m.message.GetTable(), m.splitCount()), m.checkGrants(ctx))
}

// revoke stops the splits of shards that the worker no longer has, and then tells it.
func (m *splitStream) revoke(has subscription.Assignment) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.revoked, func(shard int, told chan struct{}) bool {
		return isClosed(told) && !slices.Contains(has.Leaving, shard)
	})
	gone := map[int][]*split{}
	for id, one := range m.splits {
		if !slices.Contains(has.Shards, id.shard) {
			one.stop()
			gone[id.shard] = append(gone[id.shard], one)
			delete(m.splits, id)
		}
	}
	// A worker that comes back may have cursors of shards that have passed on. One that never started can be leaving too.
	others := slices.DeleteFunc(slices.Clone(has.Leaving), func(shard int) bool { return m.revoked[shard] != nil })
	for id := range m.places {
		if !slices.Contains(has.Shards, id.shard) {
			others = append(others, id.shard)
			delete(m.places, id)
		}
	}
	for _, shard := range others {
		gone[shard] = slices.Clip(gone[shard])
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
