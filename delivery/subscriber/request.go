package subscriber

import (
	"cmp"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/text/units"
)

// Request is what a subscriber asks of one table, whatever carried it.
type Request struct {
	// Options override the table's settings. They cannot touch the columns that it withholds.
	subscription.Options
	// From is "current" if it is not set. Without To, the subscriber follows the table.
	From, To feed.Position
	// Net goes to To, or else to the head, in one step, and ends there.
	Net bool
	// Part, if set, is the share of each step to deliver.
	Part feed.Part
	// Pending are the steps that a named subscription was sent and has not acknowledged.
	Pending []change.Cursor

	// Label names the subscriber in logs and in the feed's status.
	Label string
	// Unlisted is that of [feed.Options].
	Unlisted bool
	// Gate, if set, takes the place of the table's.
	Gate feed.Gate
	// Check, if set, is called before each step and each heartbeat. Its error ends the stream.
	Check func() error
}

// Options lays a request over the table's settings.
func (a *Admission) Options(f *feed.Feed, request Request) (feed.Options, error) {
	if size := units.Bytes(len(request.Filter)); size > a.limits.MaxFilterSize {
		return feed.Options{}, change.Errorf(change.InvalidArgument,
			"the filter has %d bytes and the limit is %d: shorten it, or raise max_filter_size", size, a.limits.MaxFilterSize)
	}
	defaults := f.Defaults()
	view := viewOf(defaults.View, request.Options)
	view.Part = request.Part
	gate := request.Gate
	if gate == nil {
		gate = defaults.Gate
	}
	return feed.Options{
		View: view, Branch: cmp.Or(request.Branch, defaults.Branch),
		From: request.From.Or(feed.Current()), To: request.To, Pending: request.Pending, Net: request.Net, Follow: !request.Net || !request.To.IsZero(),
		CatchUp:            *cmp.Or(request.CatchUp, &defaults.CatchUp),
		ResetOnLostHistory: *cmp.Or(request.ResetOnLostHistory, &defaults.ResetOnLostHistory),
		Reader:             request.Label, Unlisted: request.Unlisted, Gate: gate, Logger: a.logger,
	}, nil
}

func viewOf(view feed.View, asked subscription.Options) feed.View {
	if len(asked.Columns) > 0 {
		view.Columns, view.Exclude = asked.Columns, nil
	}
	if len(asked.ExcludeColumns) > 0 {
		view.Exclude = asked.ExcludeColumns
	}
	if len(asked.Key) > 0 {
		view.Key = asked.Key
	}
	if len(asked.Ops) > 0 {
		view.Ops = asked.Ops
	}
	view.Filter = cmp.Or(asked.Filter, view.Filter)
	view.Upsert = *cmp.Or(asked.Upsert, &view.Upsert)
	if asked.VerifyRewrites != nil {
		view.TrustCompactions = !*asked.VerifyRewrites
	}
	return view
}
