package natsgate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/feedd/feedd/internal/wire/subject"
)

const requestTimeout = 30 * time.Second

// ask calls JetStream's API with the gateway's own rights.
func (g *Gateway) ask(call string, request, response any) (err error) {
	var text []byte
	if request != nil {
		if text, err = json.Marshal(request); err != nil {
			return err
		}
	}
	answer, err := g.control.Request(apiPrefix+call, text, requestTimeout)
	if err != nil {
		return fmt.Errorf("cannot ask JetStream for %s: %w", call, err)
	}
	return json.Unmarshal(answer.Data, response)
}

// streams lists those whose subjects overlap the filter, or with "" all.
func (g *Gateway) streams(filter string) (all []*server.StreamInfo, _ error) {
	for {
		var page server.JSApiStreamListResponse
		if err := g.ask("STREAM.LIST", server.JSApiStreamListRequest{ApiPagedRequest: server.ApiPagedRequest{Offset: len(all)}, Subject: filter}, &page); err != nil {
			return nil, err
		}
		if page.Error != nil {
			return nil, page.Error
		}
		if all = append(all, page.Streams...); len(page.Streams) == 0 || len(all) >= page.Total {
			return all, nil
		}
	}
}

// carried returns the table of a feed's or a replay's stream, and the stem of its subjects. Any other stream has neither.
func carried(config server.StreamConfig) (table, stem string) {
	if config.Metadata[subject.StreamMark] != config.Name || len(config.Subjects) != 1 {
		return "", ""
	}
	stem = strings.TrimSuffix(config.Subjects[0], ".>")
	return subject.TableOf(stem), stem
}

func (s *session) readableStreams(filter string) ([]*server.StreamInfo, error) {
	all, err := s.gateway.streams(filter)
	grant := s.currentGrant()
	return slices.DeleteFunc(all, func(stream *server.StreamInfo) bool {
		table, _ := carried(stream.Config)
		return table == "" || !grant.Reads(table)
	}), err
}

// useStream reports whether the stream exists and the client may read it. A name is never given to another table's stream.
func (s *session) useStream(name string) (bool, error) {
	if table, known := s.byName[name]; known {
		return s.use(table), nil
	}
	if len(name) > server.JSMaxNameLen || !server.IsValidLiteralSubject(name) {
		return false, nil
	}
	var response server.JSApiStreamInfoResponse
	if err := s.gateway.ask("STREAM.INFO."+name, nil, &response); err != nil || response.Error != nil || response.StreamInfo == nil {
		return false, err
	}
	s.byName[name], _ = carried(response.Config)
	return s.use(s.byName[name]), nil
}

// useSubject reports whether a message's subject is of a table that the client may read.
// Prefixes and routes both vary in length, so only the stream that takes the subject can say where the table's name is.
func (s *session) useSubject(name string) (bool, error) {
	for end := range len(name) {
		if name[end] != '.' {
			continue
		}
		if table, known := s.byStem[name[:end]]; known {
			return s.use(table), nil
		}
	}
	streams, err := s.gateway.streams(name)
	if err != nil || len(streams) != 1 {
		return false, err
	}
	table, stem := carried(streams[0].Config)
	if table == "" || !strings.HasPrefix(name, stem+".") {
		return false, nil
	}
	s.byStem[stem] = table
	return s.use(table), nil
}
