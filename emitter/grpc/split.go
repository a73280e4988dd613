package grpc

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding/protobuf"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/internal/wire/rpcerror"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

// A split that has stopped is tried again, since the way out, such as a seek or a grant, lies outside its stream.
var splitPauses = retry.Policy{First: 100 * time.Millisecond, Longest: 10 * time.Second}

type splitID struct {
	table string
	shard int
}

func (id splitID) message() *feeddv1.Split {
	return &feeddv1.Split{Table: id.table, Shard: int32(id.shard)}
}

// place is where a split goes on. The zero value is that of one that has had no message.
type place struct {
	cursor  change.Cursor
	receipt string
	end     change.SnapshotRef
}

func readPlace(resume *feeddv1.Resume) (place, error) {
	cursor, err := change.ParseCursor(resume.GetCursor())
	return place{cursor, resume.GetReceipt(), change.SnapshotRef{ID: resume.GetEndSnapshotId(), Valid: resume.EndSnapshotId != nil}}, err
}

// split is one table, or one shard of a table, in a [splitStream].
type split struct {
	stream *splitStream
	id     splitID
	at     place
	// first says that the split is starting with a new stream, for the first time.
	first bool
	// siblings is how many splits the stream had when this one started.
	siblings int
	// told is the fault that the caller has heard of since the split last started.
	told   string
	reader atomic.Pointer[subscriber.Subscriber]
	stop   context.CancelFunc
	// fault is what kept the split from its end. It may be read once done is closed.
	done  chan struct{}
	fault error
}

// run starts once after is closed, unless that is nil. It returns only an error that concerns the whole stream.
func (p *split) run(ctx context.Context, after <-chan struct{}) error {
	m := p.stream
	defer func() {
		close(p.done)
		select {
		case m.ended <- struct{}{}:
		default:
		}
	}()
	if after != nil {
		<-after
	}
	for backoff := splitPauses.Start(); ; p.first = false {
		before := p.at.cursor
		err := p.attempt(ctx)
		if err == nil || ctx.Err() != nil {
			return nil
		}
		if p.at.cursor != before {
			backoff.Reset()
		}
		if errors.Is(err, subscription.ErrSuperseded) {
			p.at.receipt = ""
		} else if p.fault = p.report(ctx, err); p.fault != nil {
			return p.fault
		} else if m.bounded() {
			p.fault = err
			return nil
		}
		if pause, _ := backoff.Next(err); retry.Sleep(ctx, pause) != nil {
			return nil
		}
	}
}

// report tells the caller of a fault, or returns it if it is one of the whole stream.
func (p *split) report(ctx context.Context, fault error) error {
	m, reason := p.stream, change.ReasonOf(fault)
	if !m.pattern && reason != change.Unavailable || p.first && errors.Is(fault, subscription.ErrBusy) {
		return fault
	}
	if reason == change.NotFound && m.message.GetSubscription() != "" {
		if _, err := m.currentTemplate(ctx); change.ReasonOf(err) == change.NotFound {
			return err
		}
	}
	if p.told == fault.Error() {
		return nil
	}
	p.told = fault.Error()
	// A refused grant is a status already.
	sent := rpcerror.Read(fault)
	if sent == nil || reason != "" {
		sent = rpcerror.Read(rpcerror.New(rpcerror.CodeOf(fault), fault))
	}
	message := &feeddv1.Fault{Reason: cmp.Or(string(sent.Reason), rpcerror.Unforeseen), Message: sent.Error(), OldestSnapshotId: protobuf.SnapshotID(sent.Oldest)}
	m.logger.WarnContext(ctx, "a table of a stream has stopped", "table", p.id.table, "reader", m.request.Label, "error", fault)
	return m.out.SendMsg(&feeddv1.SubscribeResponse{Split: p.id.message(), Kind: &feeddv1.SubscribeResponse_Fault{Fault: message}})
}

func (p *split) attempt(ctx context.Context) (err error) {
	defer panics.Recover(&err)
	m := p.stream
	ctx, lost := context.WithCancelCause(ctx)
	defer lost(nil)
	r := reading{request: m.request, open: p.open, lost: lost}
	if r.feed, err = m.feedOf(ctx, p.id.table, toRead); err != nil {
		return err
	}
	if r.out, err = m.newSender(m.out, m.message, p.id.message()); err != nil {
		return err
	}
	// Even a panic must not lose the place, or the next attempt would repeat what was sent.
	defer func() {
		if p.reader.Store(nil); !r.out.at.IsZero() {
			p.at, p.told = place{r.out.at, r.out.receipt, r.out.end}, ""
		}
	}()
	if p.at.end.Valid {
		r.request.To = feed.AtSnapshot(p.at.end.ID)
	}
	switch name := m.message.GetSubscription(); {
	case name != "":
		shard := change.Shard{Number: p.id.shard, Of: int(m.message.GetShards())}
		r.claim = subscription.Claim{Name: name, Shard: shard, Tables: m.message.GetTable(), Readers: p.siblings, Cursor: p.at.cursor, Receipt: p.at.receipt}
		if err := p.prepare(ctx, r.feed); err != nil {
			return err
		}
	case !p.at.cursor.IsZero():
		r.request.From = feed.AtCursor(p.at.cursor)
	case !p.first:
		r.request.From = joiningAt(r.request.From, r.feed, m.began)
	}
	if err = m.read(ctx, r); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return err
}

func (p *split) open(ctx context.Context, f *feed.Feed, request subscriber.Request) (*subscriber.Subscriber, error) {
	reader, err := p.stream.group.Open(ctx, f, request)
	p.reader.Store(reader)
	return reader, err
}

// prepare creates the subscription of a table that joins, and makes sure that the shard is still the worker's.
func (p *split) prepare(ctx context.Context, f *feed.Feed) error {
	m, name := p.stream, p.stream.message.GetSubscription()
	if m.worker != nil {
		if err := m.worker.Holds(ctx, p.id.shard); err != nil {
			return err
		}
	}
	// One that has been read and is gone was deleted. Its reader holds rows, which a new one would send again.
	if _, err := m.subscriptions.Get(ctx, p.id.table, name, 0); change.ReasonOf(err) != change.NotFound || !m.pattern || !p.at.cursor.IsZero() {
		return err
	}
	template, err := m.currentTemplate(ctx)
	if err != nil {
		return err
	}
	from, err := feed.ParsePosition(template.From, time.Now())
	if err == nil {
		_, err = m.create(ctx, p.id.table, name, template.Settings, joiningAt(from, f, template.Created))
	}
	if errors.Is(err, subscription.ErrExists) {
		return nil
	}
	return err
}

// currentTemplate fails once the subscription has been deleted from every table.
func (m *splitStream) currentTemplate(ctx context.Context) (subscription.Subscription, error) {
	m.mu.Lock()
	template := m.template
	m.mu.Unlock()
	if _, err := m.subscriptions.Get(ctx, template.Table, template.Name, 0); err == nil {
		return template, nil
	}
	template, err := m.service.template(ctx, m.message.GetTable(), template.Name)
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.template = template
	}
	return template, err
}
