package grpc

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscriber"
)

// resumeBytes is about what a split takes in the request that resumes it.
const resumeBytes = 256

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
	if _, err := m.newSender(m.out, message, nil); err != nil {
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
	if m.template, err = m.service.template(ctx, text, name); err != nil {
		return err
	}
	return cmp.Or(m.template.Accepts(m.request.Options, int(m.message.GetShards())), m.checkGrants(ctx))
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
