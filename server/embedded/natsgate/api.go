package natsgate

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	apiPrefix = "$JS.API."
	// deliverKey precedes a push consumer's inbox in the server's answers.
	deliverKey = `"deliver_subject":"`
	// nowhere has no subscriber, so the server answers a request to it with "no responders".
	nowhere = "_INBOX_of"
	// A page of listed streams stays well under the limit on a message.
	namesPage, listPage = 1024, 128
)

// callKind is how a call about one stream is treated.
type callKind int

const (
	// plainCall is answered in JSON.
	plainCall callKind = iota
	// createCall is a plain one that may name a subject to deliver to.
	createCall
	// fetchCall is answered with the stream's messages.
	fetchCall
)

// streamCalls are the calls that a reader may make. The stream's name follows each.
var streamCalls = map[string]callKind{
	"STREAM.INFO.": plainCall, "STREAM.MSG.GET.": plainCall, "DIRECT.GET.": fetchCall, "CONSUMER.MSG.NEXT.": fetchCall,
	"CONSUMER.CREATE.": createCall, "CONSUMER.DURABLE.CREATE.": createCall,
	"CONSUMER.INFO.": plainCall, "CONSUMER.NAMES.": plainCall, "CONSUMER.LIST.": plainCall, "CONSUMER.DELETE.": plainCall,
	"CONSUMER.PAUSE.": plainCall, "CONSUMER.UNPIN.": plainCall, "CONSUMER.RESET.": plainCall,
}

// call takes a request to JetStream's API.
func (s *session) call(call, reply string, payload []byte) error {
	switch call {
	case "INFO":
		return s.describeAccount(reply)
	case "STREAM.NAMES", "STREAM.LIST":
		return s.list(call == "STREAM.NAMES", reply, payload)
	}
	for start, kind := range streamCalls {
		if rest, ok := strings.CutPrefix(call, start); ok {
			stream, _, _ := strings.Cut(rest, ".")
			return s.callStream(kind, stream, apiPrefix+call, reply, payload)
		}
	}
	return s.refuse(reply, "a feedd token can only read its tables' streams and manage their consumers")
}

// callStream answers for a stream that the client may not read as for one that does not exist.
func (s *session) callStream(kind callKind, stream, to, reply string, payload []byte) error {
	switch allowed, err := s.useStream(stream); {
	case err != nil:
		return err
	case !allowed && kind == fetchCall:
		s.forward(nowhere, reply, nil)
	case !allowed:
		return s.answer(reply, server.ApiResponse{Error: server.NewJSStreamNotFoundError()})
	case kind == createCall:
		return s.createConsumer(to, reply, payload)
	default:
		s.forward(to, reply, payload)
	}
	return nil
}

// createConsumer writes the request anew, so that the server cannot read other fields in it than were checked.
func (s *session) createConsumer(to, reply string, payload []byte) error {
	var request server.CreateConsumerRequest
	if err := json.Unmarshal(payload, &request); err != nil {
		return s.answer(reply, server.ApiResponse{Error: server.NewJSInvalidJSONError(err)})
	}
	config := &request.Config
	if config.Direct || config.Sourcing {
		return s.refuse(reply, "direct and sourcing consumers are for servers: leave both out")
	}
	if inbox, ok := s.atHome(config.DeliverSubject); ok {
		config.DeliverSubject = inbox
	} else if config.DeliverSubject != "" {
		return s.refuse(reply, "a push consumer can deliver only to an inbox: start its deliver subject with _INBOX")
	}
	checked, err := json.Marshal(request)
	if err == nil {
		s.forward(to, reply, checked)
	}
	return err
}

func (s *session) list(namesOnly bool, reply string, payload []byte) error {
	var request server.JSApiStreamListRequest
	if err := json.Unmarshal(payload, &request); err != nil && len(payload) > 0 {
		return s.answer(reply, server.ApiResponse{Error: server.NewJSInvalidJSONError(err)})
	}
	streams, err := s.readableStreams(request.Subject)
	if err != nil {
		return err
	}
	page := server.ApiPaged{Total: len(streams), Offset: min(max(request.Offset, 0), len(streams)), Limit: listPage}
	if streams = streams[page.Offset:]; !namesOnly {
		return s.answer(reply, server.JSApiStreamListResponse{
			ApiResponse: server.ApiResponse{Type: server.JSApiStreamListResponseType}, ApiPaged: page, Streams: streams[:min(listPage, len(streams))],
		})
	}
	page.Limit = namesPage
	response := server.JSApiStreamNamesResponse{ApiResponse: server.ApiResponse{Type: server.JSApiStreamNamesResponseType}, ApiPaged: page}
	for _, stream := range streams[:min(namesPage, len(streams))] {
		response.Streams = append(response.Streams, stream.Config.Name)
	}
	return s.answer(reply, response)
}

// describeAccount leaves out the totals, which count other tables.
func (s *session) describeAccount(reply string) error {
	var response server.JSApiAccountInfoResponse
	if err := s.gateway.ask("INFO", nil, &response); err != nil {
		return err
	}
	if all := response.JetStreamAccountStats; all != nil {
		response.JetStreamAccountStats = &server.JetStreamAccountStats{
			JetStreamTier: server.JetStreamTier{Limits: all.Limits}, API: server.JetStreamAPIStats{Level: all.API.Level},
		}
	}
	return s.answer(reply, response)
}

func (s *session) refuse(reply, why string) error {
	return s.answer(reply, server.ApiResponse{Error: &server.ApiError{Code: http.StatusForbidden, Description: why}})
}

// answer sends by way of the server, which knows which of the client's subscriptions has the inbox.
func (s *session) answer(reply string, response any) error {
	text, err := json.Marshal(response)
	if err == nil && reply != "" {
		s.forward(reply, "", text)
	}
	return err
}

// acknowledged returns the stream that an acknowledgement or a flow control reply is for, or "" for any other subject.
// The longer form of each has a domain and an account before the stream.
func acknowledged(to string) string {
	tokens := strings.Split(to, ".")
	switch isAck, isFlow := strings.HasPrefix(to, "$JS.ACK."), strings.HasPrefix(to, "$JS.FC."); {
	case isAck && len(tokens) == 9, isFlow && len(tokens) == 5:
		return tokens[2]
	case isAck && len(tokens) >= 11, isFlow && len(tokens) == 7:
		return tokens[4]
	default:
		return ""
	}
}
