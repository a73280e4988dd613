package natsgate

import (
	"bytes"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/feedd/feedd/internal/wire/failure"
	"github.com/feedd/feedd/internal/wire/subject"
	"github.com/feedd/feedd/server/served/nudge"
)

// The server knows a subscription by the client's ID for it, after a letter that says what it is to.
const toInbox, toFeeds = "i", "f"

// isInbox also takes a prefix of the client's own, such as _INBOX_billing. No feed's subject can start so.
func isInbox(name string) bool { return strings.HasPrefix(name, "_INBOX") }

// atHome returns the server's name for one inbox, or false if the subject is anything else.
func (s *session) atHome(inbox string) (string, bool) {
	return s.home + inbox, isInbox(inbox) && server.IsValidLiteralSubject(inbox) && !strings.ContainsFunc(inbox, isSeparator)
}

// request takes an operation of the client.
func (s *session) request(op operation) error {
	switch n := len(op.args); {
	case op.verb == "PING" || op.verb == "PONG":
		s.toServer.put(operation{verb: op.verb})
	case op.verb == "PUB" && n <= 2:
		// Headers go no further: Nats-Trace-Dest would have the server publish wherever it says.
		return s.publish(op.args[0], strings.Join(op.args[1:], ""), op.payload)
	case op.verb == "SUB" && (n == 2 || n == 3):
		return s.subscribe(op.args[0], strings.Join(op.args[1:n-1], ""), op.args[n-1])
	case op.verb == "UNSUB" && (n == 1 || n == 2):
		s.confirm()
		for _, kind := range []string{toInbox, toFeeds} {
			s.toServer.put(operation{verb: "UNSUB", args: append([]string{kind + op.args[0]}, op.args[1:]...)})
		}
	default:
		return errMalformed
	}
	return nil
}

func (s *session) publish(to, reply string, payload []byte) error {
	if inbox, ok := s.atHome(reply); ok {
		reply = inbox
	} else if reply != "" {
		return s.toClient.complain("Permissions Violation for Publish with Reply of %q", reply)
	}
	if call, isCall := strings.CutPrefix(to, apiPrefix); isCall {
		s.confirm()
		return s.call(call, reply, payload)
	}
	if table := subject.StartedTable(s.gateway.options.Prefix, to); table != "" {
		s.confirm()
		return s.startStream(table, to, reply, payload)
	}
	allowed, err := false, error(nil)
	if to == nudge.Subject {
		grant := s.currentGrant()
		allowed = !slices.ContainsFunc(nudge.Parse(payload).Tables, func(table string) bool { return !grant.Reads(table) })
	} else if stream := acknowledged(to); stream != "" {
		allowed, err = s.useStream(stream)
	}
	if err != nil {
		return err
	} else if !allowed {
		return s.toClient.complain("Permissions Violation for Publish to %q", to)
	}
	s.confirm()
	s.forward(to, reply, payload)
	return nil
}

// startStream answers a request for a table that the client may not read, which would otherwise wait in vain.
func (s *session) startStream(table, to, reply string, payload []byte) error {
	if s.use(table) {
		s.forward(to, reply, payload)
		return nil
	}
	return s.answer(reply, failure.Of(s.currentGrant().Refusal(table)))
}

func (s *session) forward(to, reply string, payload []byte) {
	s.toServer.put(operation{verb: "PUB", args: []string{to, reply}, payload: payload})
}

func (s *session) subscribe(to, queue, id string) error {
	if isInbox(to) {
		to, id = s.home+to, toInbox+id
	} else if allowed, err := s.maySubscribe(to); err != nil {
		return err
	} else if !allowed {
		return s.toClient.complain("Permissions Violation for Subscription to %q", to)
	} else if id = toFeeds + id; queue != "" {
		// In another token's group, it would take that one's messages away.
		queue = s.home + queue
	}
	s.confirm()
	s.toServer.put(operation{verb: "SUB", args: []string{to, queue, id}})
	return nil
}

// maySubscribe keeps a client off inboxes and the server's own subjects, and tells it when it names a table that it
// may not read. It lets wildcards through, since deliver checks each message.
func (s *session) maySubscribe(to string) (bool, error) {
	tokens := strings.Split(to, ".")
	if subject.CheckPrefix(tokens[0]) != nil || !server.IsValidSubject(to) {
		return false, nil
	}
	if tokens[0] != subject.DefaultPrefix || len(tokens) < 4 {
		return true, nil
	}
	if table := subject.TableOf(strings.Join(tokens[:3], ".")); table == "" || s.use(table) {
		return true, nil
	}
	// Under a longer prefix, those tokens are no table's name.
	streams, err := s.readableStreams(to)
	return len(streams) > 0, err
}

// deliver takes an operation of the server.
func (s *session) deliver(op operation) (err error) {
	if op.verb == "INFO" {
		if op, err = s.gateway.describe([]byte(op.args[0])); err != nil {
			return err
		}
	}
	if op.verb != "MSG" {
		s.toClient.put(op)
		return nil
	}
	kind, id := op.args[1][:1], op.args[1][1:]
	op.args[1] = id
	if inbox, ok := strings.CutPrefix(op.args[0], s.home); ok && kind == toInbox {
		if op.args[0] = inbox; len(op.header) == 0 {
			op.payload = bytes.ReplaceAll(op.payload, []byte(deliverKey+s.home), []byte(deliverKey))
		}
	} else if allowed, err := s.useSubject(op.args[0]); !allowed {
		return err
	} else if kind == toFeeds {
		// The reply subject is the publisher's.
		op.args = op.args[:2]
	}
	s.toClient.put(op)
	return nil
}
