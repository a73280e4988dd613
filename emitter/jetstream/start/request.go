package start

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/internal/wire/failure"
	"github.com/feedd/feedd/internal/wire/subject"
)

const (
	// answerWithin bounds the work on a request, and mostAtOnce how many are worked on.
	answerWithin = 20 * time.Second
	mostAtOnce   = 64
	// maxRequestBytes is on top of the filter, and keeps the list of streams within a record's size.
	maxRequestBytes = 8 << 10
)

var awaitingStream = retry.Policy{First: 2 * time.Millisecond, Longest: 200 * time.Millisecond}

// Listen answers requests, and looks for streams that the list lacks, until stop is called.
func (s *Service) Listen() (stop func(), _ error) {
	ctx, cancel := context.WithCancel(context.Background())
	requests := make(chan *nats.Msg, 16*mostAtOnce)
	subscription, err := s.options.JS.Conn().ChanQueueSubscribe(subject.StartPrefix(s.options.Prefix)+".*.*", "feedd", requests)
	// Whoever has seen feedd ready must get an answer. A connection that is down subscribes when it is back.
	if conn := s.options.JS.Conn(); conn.IsConnected() {
		_ = conn.FlushTimeout(time.Second)
	}
	var answering sync.WaitGroup
	answering.Go(func() { s.sweep(ctx) })
	answering.Go(func() {
		for busy := make(chan struct{}, mostAtOnce); ; {
			select {
			case <-ctx.Done():
				return
			case request := <-requests:
				s.dispatch(ctx, request, busy, &answering)
			}
		}
	})
	return func() {
		if cancel(); err == nil {
			_ = subscription.Unsubscribe()
		}
		answering.Wait()
	}, err
}

func (s *Service) dispatch(ctx context.Context, request *nats.Msg, busy chan struct{}, answering *sync.WaitGroup) {
	// An answer to any other subject could land in a feed's stream. The second is that of a request from another account.
	if !strings.HasPrefix(request.Reply, "_INBOX") && !strings.HasPrefix(request.Reply, "_R_.") {
		return
	}
	select {
	case busy <- struct{}{}:
		answering.Go(func() {
			defer func() { <-busy }()
			started, err := s.answer(ctx, request)
			respond(request, started, err)
		})
	default:
		respond(request, subject.Started{}, change.Errorf(change.Unavailable, "the server is working on %d requests for streams: try again", mostAtOnce))
	}
}

func respond(request *nats.Msg, started subject.Started, err error) {
	var answer any = started
	if err != nil {
		answer = failure.Of(err)
	}
	text, _ := json.Marshal(answer)
	_ = request.Respond(text) // A stream that nobody hears of is abandoned.
}

func (s *Service) answer(ctx context.Context, message *nats.Msg) (started subject.Started, err error) {
	defer panics.Recover(&err)
	bounded, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	e, err := s.read(message)
	if err == nil && e.Request.Delete != "" {
		started.Prefix, err = e.Request.Delete, s.drop(bounded, e.Table, e.Request.Delete)
	} else if err == nil {
		started, err = s.start(bounded, e)
	}
	if err != nil && bounded.Err() != nil {
		_ = s.drop(ctx, e.Table, e.Prefix) // Otherwise it is abandoned.
		return started, change.Errorf(change.Unavailable, "the stream of table %q is not ready (%w): try again, and see the server's log", e.Table, err)
	}
	return started, err
}

// read refuses what it does not know: a mistyped filter must not pass for none.
func (s *Service) read(message *nats.Msg) (entry, error) {
	e := entry{Table: subject.StartedTable(s.options.Prefix, message.Subject), Prefix: s.newPrefix()}
	if e.Table == "" {
		return e, change.Errorf(change.InvalidArgument, "the subject %.200q names no table: end it in the two tokens that the table's own subjects have", message.Subject)
	}
	if most := int(s.options.Admission.Limits().MaxFilterSize) + maxRequestBytes; len(message.Data) > most {
		return e, change.Errorf(change.InvalidArgument, "the request has %d bytes and the limit is %d: shorten it, or raise max_filter_size", len(message.Data), most)
	}
	body := json.NewDecoder(bytes.NewReader(message.Data))
	if body.DisallowUnknownFields(); len(bytes.TrimSpace(message.Data)) == 0 {
		return e, nil
	}
	if err := body.Decode(&e.Request); err != nil || body.More() {
		return e, change.Errorf(change.InvalidArgument, `the request cannot be read (%.200s): send one JSON object, such as {"from":"current"}`, cmp.Or(err, errors.New("more follows its end")).Error())
	}
	return e, nil
}

func (s *Service) start(ctx context.Context, e entry) (started subject.Started, _ error) {
	all, _, err := s.load(ctx)
	if err = cmp.Or(err, s.checkRoom(all)); err != nil {
		return started, err
	}
	if e.From, err = s.pin(ctx, e); err != nil {
		return started, err
	}
	if err := s.edit(ctx, func(all entries) (entries, error) { return append(all, e), s.checkRoom(all) }); err != nil {
		return started, err
	}
	s.options.Logger.Info("starting a consumer's stream", "table", e.Table, "prefix", e.Prefix)
	started = subject.Started{
		Prefix: e.Prefix, Subjects: subject.All(e.Prefix, e.Table), Cursor: e.From, AbandonAfterSeconds: s.options.Config.abandonAfter().Seconds(),
	}
	for backoff := awaitingStream.Start(); ; {
		found, err := s.findStream(ctx, e)
		if err == nil {
			started.Stream = found.CachedInfo().Config.Name
			return started, nil
		}
		if pause, _ := backoff.Next(err); retry.Sleep(ctx, pause) != nil {
			return started, errors.New("NATS has not made it")
		}
	}
}

// pin returns the cursor that the request's position stands for, and checks the rest of it against the table.
func (s *Service) pin(ctx context.Context, e entry) (change.Cursor, error) {
	job, err := s.job(e)
	if err != nil {
		return change.Cursor{}, err
	}
	options := job.Options
	if options.From, err = feed.ParsePosition(cmp.Or(strings.TrimSpace(string(e.Request.From)), "current"), time.Now()); err != nil {
		return change.Cursor{}, err
	}
	// A mistyped snapshot ID is not a reason to start over. Every stream begins with a schema event.
	options.ResetOnLostHistory, options.Announce = options.ResetOnLostHistory && change.LooksLikeCursor(options.From.String()), true
	// A stream has only whole steps, so the rest of one is lost to a reader that has lost its stream.
	if at, err := change.ParseCursor(options.From.String()); err == nil && options.ResetOnLostHistory && delivery.RefuseInside(at) != nil {
		options.From = feed.AtReset()
	}
	reader, err := job.Feed.Open(ctx, options)
	if err != nil {
		return change.Cursor{}, err
	}
	defer reader.Close()
	return reader.Position(), delivery.RefuseInside(reader.Position())
}
