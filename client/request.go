package client

import (
	"math"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

// Request says what a [Stream] reads. What is left out comes from the server's settings for the table.
type Request struct {
	// Table is a name, or a pattern such as "shop.*". Each table of a pattern keeps its own order and cursor, and new ones join.
	Table string
	// From is a snapshot ID, a tag, a time, a cursor, "earliest", "latest" or, by default, "current".
	// The stream starts after it.
	From string
	// Cursors has, for a pattern, the cursor after which each of some tables starts. The others start at From.
	Cursors map[string]string
	// To is the last snapshot to deliver, in the same form. Without it the stream follows the table.
	To string
	// Subscription names a position that the server keeps, and that [Stream.Acknowledge] moves.
	// If there is none of that name, it is created at From with the options below.
	Subscription string
	// Shards divides the subscription's rows by their key, and makes this stream one of the workers that share them.
	// A shard passes to another worker once the loop has dealt with all its events, so acknowledge within the loop.
	Shards int
	// Worker may name this worker, which then has its shards back at once after a quick restart.
	Worker string
	// Net goes to the end, or to the head, in one step, and stops there.
	Net bool
	// Part, if set, delivers one share of each step. To must then be a snapshot ID or a cursor.
	Part Part

	Branch string
	// Key pairs a removed and an added row into an update.
	Key []string
	// Columns, Filter and Ops narrow the feed. A cursor is good only with the ones it was made under.
	Columns []string
	Filter  string
	Ops     []change.Op
	// ExcludeColumns leaves columns out, and with them the updates that touch no other.
	ExcludeColumns []string
	// Upsert leaves out old rows where fetching them is costly, for a copy that is indexed by the key.
	// Here and in the next three, nil takes the table's setting and new(false) overrides it.
	Upsert *bool
	// CatchUp gives a reader that is several commits behind one net step.
	CatchUp *bool
	// ResetOnLostHistory starts again with a truncate when the position has expired.
	ResetOnLostHistory *bool
	// VerifyRewrites checks compactions, as a server does by default. False trusts that they change no row.
	VerifyRewrites *bool

	// OnHeartbeat gets [Stream.Resolved] every few seconds. It is called on the loop's goroutine, between events.
	OnHeartbeat func(resolved map[string]time.Time)
	// OnFault hears, in the same way, that one table of a pattern has stopped. The server keeps trying it, and the others go on.
	// Without this, the fault is logged, to the default logger if the client has none.
	OnFault func(table string, err error)

	// ReuseMemory receives every batch into the same memory, which spares the collector. A batch, and each
	// string or slice that its arrays return, is then overwritten after the loop body, even if it is retained.
	ReuseMemory bool
}

// Part is one of Count shares of each step, which together hold exactly its changes. A cursor is good only for its own part.
type Part struct {
	// Index starts at 0. Only that part has a truncate.
	Index, Count int32
	// Unpaired neither cancels nor pairs rows: it gives a share of each side's files as deletes and inserts.
	Unpaired bool
}

func (p Part) message() *feeddv1.Part {
	if p == (Part{}) {
		return nil
	}
	return &feeddv1.Part{Index: p.Index, Count: p.Count, Unpaired: p.Unpaired}
}

func (r Request) message() *feeddv1.SubscribeRequest {
	options := &feeddv1.ReadOptions{
		Branch: r.Branch, Key: r.Key, Columns: r.Columns, Filter: r.Filter, Upsert: r.Upsert, CatchUp: r.CatchUp,
		ResetOnLostHistory: r.ResetOnLostHistory, VerifyRewrites: r.VerifyRewrites, ExcludeColumns: r.ExcludeColumns,
	}
	for _, op := range r.Ops {
		options.Ops = append(options.Ops, feeddv1.Op(op))
	}
	return &feeddv1.SubscribeRequest{
		Table: r.Table, From: position(r.From), To: position(r.To), Net: r.Net, Part: r.Part.message(), Options: options,
		Subscription: r.Subscription, Format: feeddv1.Format_FORMAT_ARROW, Shards: int32(min(r.Shards, math.MaxInt32)), Worker: r.Worker,
	}
}

func creation(request *feeddv1.SubscribeRequest) *feeddv1.CreateSubscriptionRequest {
	return &feeddv1.CreateSubscriptionRequest{
		Table: request.GetTable(), Name: request.GetSubscription(), From: request.GetFrom(), Options: request.GetOptions(), Shards: request.GetShards(),
	}
}

func position(text string) *feeddv1.Position {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	return &feeddv1.Position{Kind: &feeddv1.Position_Text{Text: text}}
}
