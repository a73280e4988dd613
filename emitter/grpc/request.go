package grpc

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/feed"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

func readPosition(message *feeddv1.Position) (feed.Position, error) {
	switch kind := message.GetKind().(type) {
	case *feeddv1.Position_Anchor:
		return readAnchor(kind.Anchor)
	case *feeddv1.Position_SnapshotId:
		return feed.AtSnapshot(kind.SnapshotId), nil
	case *feeddv1.Position_Tag:
		return feed.AtTag(kind.Tag), nil
	case *feeddv1.Position_Time:
		if !kind.Time.IsValid() {
			return feed.Position{}, change.Errorf(change.InvalidArgument, "the position's time is out of range: give seconds since 1970, in the years 1 to 9999")
		}
		return feed.AtTime(kind.Time.AsTime()), nil
	case *feeddv1.Position_Cursor:
		cursor, err := change.ParseCursor(kind.Cursor)
		return feed.AtCursor(cursor), err
	case *feeddv1.Position_Text:
		return feed.ParsePosition(kind.Text, time.Now())
	}
	// Starting from the default instead would skip or repeat changes.
	if message != nil && len(message.ProtoReflect().GetUnknown()) > 0 {
		return feed.Position{}, errTooNew("kind of position")
	}
	return feed.Position{}, nil
}

func readAnchor(anchor feeddv1.Anchor) (feed.Position, error) {
	switch anchor {
	case feeddv1.Anchor_ANCHOR_UNSPECIFIED:
		return feed.Position{}, nil
	case feeddv1.Anchor_ANCHOR_EARLIEST:
		return feed.Earliest(), nil
	case feeddv1.Anchor_ANCHOR_CURRENT:
		return feed.Current(), nil
	case feeddv1.Anchor_ANCHOR_LATEST:
		return feed.Latest(), nil
	default:
		return feed.Position{}, errTooNew("anchor")
	}
}

func readPart(message *feeddv1.Part) (feed.Part, error) {
	if message == nil {
		return feed.Part{}, nil
	}
	if len(message.ProtoReflect().GetUnknown()) > 0 {
		return feed.Part{}, errTooNew("kind of part")
	}
	part := feed.Part{Index: int(message.GetIndex()), Count: int(message.GetCount()), Unpaired: message.GetUnpaired()}
	return part, part.Check()
}

func errTooNew(what string) error {
	return change.Errorf(change.InvalidArgument, "this server does not know the request's %s: choose another, or upgrade feedd", what)
}

func readOptions(message *feeddv1.ReadOptions) (subscription.Options, error) {
	if message == nil {
		return subscription.Options{}, nil
	}
	if len(message.ProtoReflect().GetUnknown()) > 0 {
		return subscription.Options{}, errTooNew("option")
	}
	options := subscription.Options{
		Branch: message.Branch, Key: message.Key, Columns: message.Columns, ExcludeColumns: message.ExcludeColumns, Filter: message.Filter, Upsert: message.Upsert,
		CatchUp: message.CatchUp, ResetOnLostHistory: message.ResetOnLostHistory, VerifyRewrites: message.VerifyRewrites,
	}
	for _, op := range message.Ops {
		if op < feeddv1.Op_OP_INSERT || op > feeddv1.Op_OP_DELETE {
			return options, change.Errorf(change.InvalidArgument, "%s is not an operation: use OP_INSERT, OP_UPDATE or OP_DELETE", op)
		}
		options.Ops = append(options.Ops, change.Op(op))
	}
	return options, nil
}

func optionsMessage(options subscription.Options) *feeddv1.ReadOptions {
	message := &feeddv1.ReadOptions{
		Branch: options.Branch, Key: options.Key, Columns: options.Columns, ExcludeColumns: options.ExcludeColumns, Filter: options.Filter, Upsert: options.Upsert,
		CatchUp: options.CatchUp, ResetOnLostHistory: options.ResetOnLostHistory, VerifyRewrites: options.VerifyRewrites,
	}
	for _, op := range options.Ops {
		message.Ops = append(message.Ops, feeddv1.Op(op))
	}
	return message
}

func readRequest(ctx context.Context, message *feeddv1.SubscribeRequest) (subscriber.Request, error) {
	options, optionsErr := readOptions(message.GetOptions())
	from, fromErr := readPosition(message.GetFrom())
	to, toErr := readPosition(message.GetTo())
	part, partErr := readPart(message.GetPart())
	request := subscriber.Request{Options: options, From: from, To: to, Net: message.GetNet(), Part: part, Label: "grpc"}
	if caller, known := peer.FromContext(ctx); known {
		request.Label += " " + caller.Addr.String()
	}
	if message.GetReceipt() != "" && message.GetSubscription() == "" {
		return request, change.Errorf(change.InvalidArgument, "the request has a receipt but no subscription: name the one that it came from")
	}
	return request, cmp.Or(optionsErr, fromErr, toErr, partErr)
}

func readClaim(message *feeddv1.SubscribeRequest, from feed.Position) (claim subscription.Claim, err error) {
	claim.Name, claim.Receipt = message.GetSubscription(), message.GetReceipt()
	switch cursor, isCursor := from.Cursor(); {
	case claim.Name == "":
	case claim.Receipt != "" && isCursor:
		claim.Cursor = cursor
	case claim.Receipt != "":
		err = change.Errorf(change.InvalidArgument, "the request has a receipt but does not start from a cursor: pass both from one message")
	case !from.IsZero():
		err = change.Errorf(change.InvalidArgument, "subscription %.140q has a position of its own: leave the start out, or seek it", claim.Name)
	}
	return claim, err
}
