package client

import (
	"context"
	"errors"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/arrowipc"
	"github.com/feedd/feedd/internal/wire/rpcerror"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

type splitID struct {
	table string
	shard int32
}

// split is what a stream knows of one table, or of one shard of a table. The stream's lock guards resolved and fault.
type split struct {
	events   assembler
	receipts receipts
	// resume is nil in a stream of one table, whose request has its place, and for a shard that has been given up.
	resume *feeddv1.Resume
	// rewound is passed on to the next event.
	rewound, revoked bool
	resolved         time.Time
	fault            error
}

func newAssembler() assembler { return assembler{rows: arrowipc.Decoder{Adopts: true}} }

// splitOf takes nil for the one table of a stream.
func (s *Stream) splitOf(named *feeddv1.Split) *split {
	id := splitID{s.request.GetTable(), 0}
	if named != nil {
		id = splitID{named.GetTable(), named.GetShard()}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.splits[id] == nil {
		s.splits[id] = &split{events: newAssembler()}
		s.splits[id].receipts.forgetsSettled = named != nil
	}
	return s.splits[id]
}

// resumes returns the place of each split that has one.
func (s *Stream) resumes() (all []*feeddv1.Resume) {
	for _, one := range s.splits {
		if one.resume != nil {
			all = append(all, one.resume)
		}
	}
	return all
}

// startSplit takes the message with which a split begins, or begins again.
func (s *Stream) startSplit(message *feeddv1.SubscribeResponse) {
	one := s.splitOf(message.GetSplit())
	s.mu.Lock()
	defer s.mu.Unlock()
	if one.revoked || one.resume != nil && one.resume.GetCursor() != message.GetCursor() {
		one.rewound, one.resolved = true, time.Time{}
		one.receipts.forget()
	}
	one.events, one.revoked, one.fault = newAssembler(), false, nil
	one.events.envelopes.Shard = change.Shard{Number: int(message.GetSplit().GetShard()), Of: int(s.request.GetShards())}
	one.resume = &feeddv1.Resume{Split: message.GetSplit(), Cursor: message.GetCursor(), Receipt: message.GetReceipt(), EndSnapshotId: message.GetStarted().EndSnapshotId}
}

// release gives a shard up. The loop has dealt with all its events by now, since it has asked for the next.
func (s *Stream) release(ctx context.Context, shard int32) error {
	s.mu.Lock()
	for id, one := range s.splits {
		if id.shard == shard {
			one.resume, one.revoked, one.fault = nil, true, nil
		}
	}
	s.mu.Unlock()
	_, err := s.client.Service().ReleaseShard(ctx, &feeddv1.ReleaseShardRequest{
		Table: s.request.GetTable(), Name: s.request.GetSubscription(), Worker: s.request.GetWorker(), Shard: shard,
	})
	return err
}

func (s *Stream) takeFault(ctx context.Context, named *feeddv1.Split, message *feeddv1.Fault) {
	fault := &change.Error{Err: errors.New(message.GetMessage()), Oldest: change.SnapshotRef{ID: message.GetOldestSnapshotId(), Valid: message.OldestSnapshotId != nil}}
	if message.GetReason() != rpcerror.Unforeseen {
		fault.Reason = change.Reason(message.GetReason())
	}
	one := s.splitOf(named)
	s.mu.Lock()
	one.fault = fault
	s.mu.Unlock()
	switch {
	case s.onFault != nil:
		s.onFault(named.GetTable(), fault)
	case fault.Reason == change.Unavailable:
		s.client.options.Logger.WarnContext(ctx, "trying again", "table", named.GetTable(), "error", fault)
	default:
		s.client.faults.ErrorContext(ctx, "a table has stopped, and the others go on", "table", named.GetTable(), "error", fault)
	}
}

func (s *Stream) takeHeartbeat(heartbeat *feeddv1.Heartbeat) {
	for _, resolved := range heartbeat.GetResolved() {
		one := s.splitOf(resolved.GetSplit())
		s.mu.Lock()
		if at := resolved.GetTime().AsTime(); at.After(one.resolved) {
			one.resolved = at
		}
		s.mu.Unlock()
	}
	if s.onHeartbeat != nil {
		s.onHeartbeat(s.Resolved())
	}
}

// Resolved says of each table up to when the loop has had all its commits, by the server's clock. The time moves
// on while a table is quiet, and stands still while its feed is stalled. It is zero until a heartbeat has told of one.
// For a worker it covers its own shards. Any goroutine may call it.
func (s *Stream) Resolved() map[string]time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	times := map[string]time.Time{}
	for id, one := range s.splits {
		if earliest, known := times[id.table]; !one.revoked && (!known || one.resolved.Before(earliest)) {
			times[id.table] = one.resolved
		}
	}
	return times
}

// Faults returns why each table of a pattern has stopped that has not gone on since. Any goroutine may call it.
func (s *Stream) Faults() map[string]error {
	s.mu.Lock()
	defer s.mu.Unlock()
	faults := map[string]error{}
	for id, one := range s.splits {
		if one.fault != nil {
			faults[id.table] = one.fault
		}
	}
	return faults
}

// receiptFor finds the split that has yielded a cursor, in one table or for "" in any.
func (s *Stream) receiptFor(table string, cursor change.Cursor) (id splitID, owner *split, found receipt, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other, one := range s.splits {
		if table != "" && other.table != table {
			continue
		}
		if kept, has := one.receipts.find(cursor); has && owner != nil {
			return id, nil, found, change.Errorf(change.InvalidArgument, "tables %s and %s are copies of each other, and both have the cursor: call AcknowledgeIn", id.table, other.table)
		} else if has {
			id, owner, found = other, one, kept
		}
	}
	if owner == nil {
		return id, nil, found, change.Errorf(change.BadCursor, "the cursor is not one of those that this stream has lately yielded")
	}
	return id, owner, found, nil
}
