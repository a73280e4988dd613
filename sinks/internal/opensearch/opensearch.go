// Package opensearch keeps a copy in OpenSearch or Elasticsearch: a document for each row, whose ID is its key.
//
// The state is a document in the index feedd_sinks, and is replaced only if nobody else has. Its revision is
// the version of the documents written under it, so a request that arrives late cannot undo a newer one.
package opensearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
	"github.com/feedd/feedd/sinks/internal/keyed"
	"github.com/feedd/feedd/sinks/internal/kv"
	"github.com/feedd/feedd/sinks/internal/web"
)

const (
	stateIndex = "feedd_sinks"
	// Forbidden are the characters that no index's name may have.
	Forbidden = `\/*?"<>| ,#:`
	longestID = 512
)

// Validate says what is wrong with a sink's settings. It repeats none that may be secret.
func Validate(address, index string, headers map[string]string, hasCertificates bool) error {
	if hasCertificates && !strings.HasPrefix(address, "https:") {
		return change.Errorf(change.InvalidArgument, "certificates need a url that starts with https://")
	}
	if !web.IsURL(address) || strings.ContainsAny(address, "?#") {
		return change.Errorf(change.InvalidArgument, "url is not an address: write one such as https://USER:PASSWORD@HOST:9200")
	}
	if index == "" || len(index) > 255 || index != strings.ToLower(index) || strings.ContainsAny(index, Forbidden) || strings.ContainsAny(index[:1], "_-+.") || index == stateIndex {
		return change.Errorf(change.InvalidArgument, "%q cannot name an index: set index to a name in lower case, without any of %s, that starts with none of _-+.", index, Forbidden)
	}
	return web.CheckHeaders(headers)
}

// state knows the index by its UUID, which another of the same name lacks.
type state struct {
	kv.State
	Index string `json:"index_uuid"`
}

// stateDocument is the answer to reading or writing a state.
type stateDocument struct {
	Sequence int64 `json:"_seq_no"`
	Term     int64 `json:"_primary_term"`
	Source   state `json:"_source"`
}

type store struct {
	*Pool
	index, path, statePath string
	// stored is the state as it was last claimed or written. It has no term if there is none yet.
	stored  stateDocument
	claimed bool
	body    []byte
}

// Store returns the documents of an index.
func (p *Pool) Store(index string) kv.Store {
	return &store{Pool: p, index: index, path: "/" + url.PathEscape(index), statePath: "/" + stateIndex + "/_doc/" + url.PathEscape(index)}
}

func (s *store) Names() (string, string) { return fmt.Sprintf("index %q", s.index), "index" }

// load gives the state the UUID that the index has now, which is "" if there is none.
func (s *store) load(ctx context.Context) (stored stateDocument, err error) {
	if err := s.call(ctx, http.MethodGet, s.statePath, nil, &stored); err != nil && statusOf(err) != http.StatusNotFound {
		return stored, err
	}
	var indexes map[string]struct {
		Settings struct{ Index struct{ UUID string } }
	}
	if err := s.call(ctx, http.MethodGet, s.path+"/_settings/index.uuid", nil, &indexes); err != nil && statusOf(err) != http.StatusNotFound {
		return stored, err
	}
	if len(indexes) > 1 {
		return stored, change.Errorf(change.Conflict, "%q stands for %d indexes: set index to the name of one", s.index, len(indexes))
	}
	uuid := ""
	for _, index := range indexes {
		uuid = index.Settings.Index.UUID
	}
	if stored.Source.Index != uuid {
		stored.Source.Cursor, stored.Source.Index = change.Cursor{}, uuid
	}
	return stored, nil
}

func (s *store) Load(ctx context.Context, _ bool) (kv.State, error) {
	stored, err := s.load(ctx)
	return stored.Source.State, err
}

func (s *store) Claim(ctx context.Context) (_ kv.State, err error) {
	if s.stored, err = s.load(ctx); err == nil && s.stored.Term == 0 {
		err = s.create(ctx, "/"+stateIndex, object{"settings": object{"number_of_shards": 1, "auto_expand_replicas": "0-1"}, "mappings": object{"enabled": false}})
	}
	if err == nil && s.stored.Source.Index == "" {
		if err = s.create(ctx, s.path, object{}); err == nil {
			s.stored, err = s.load(ctx)
		}
	}
	s.claimed = true
	return s.stored.Source.State, err
}

// create asks first, for a user who may write an index and may not make one.
func (s *store) create(ctx context.Context, path string, definition object) error {
	if err := s.call(ctx, http.MethodHead, path, nil, nil); statusOf(err) != http.StatusNotFound {
		return err
	}
	err := s.call(ctx, http.MethodPut, path, definition, nil)
	if cause, _ := errors.AsType[redactedRefusal](err); cause.kind == "resource_already_exists_exception" {
		return nil
	}
	return err
}

func (s *store) Codec(ctx context.Context, schema *change.Schema, key keyed.Key) (codec kv.Codec, err error) {
	if s.claimed {
		err = s.extend(ctx, schema)
	}
	return kv.JSON(schema, key), s.unlessGone(err)
}

// unlessGone has the sink start again if the index was deleted under it.
func (s *store) unlessGone(err error) error {
	if statusOf(err) == http.StatusNotFound {
		return kv.Fenced(s)
	}
	return err
}

func (s *store) Write(ctx context.Context, _ *change.Step, entries []kv.Entry, next kv.State) error {
	if err := s.bulk(ctx, entries); err != nil {
		return err
	}
	condition := "?op_type=create"
	if s.stored.Term > 0 {
		condition = fmt.Sprintf("?if_seq_no=%d&if_primary_term=%d", s.stored.Sequence, s.stored.Term)
	}
	s.stored.Source.State = next
	err := s.call(ctx, http.MethodPut, s.statePath+condition, s.stored.Source, &s.stored)
	if statusOf(err) == http.StatusConflict {
		return kv.Fenced(s)
	}
	return err
}

func (s *store) bulk(ctx context.Context, entries []kv.Entry) error {
	s.body = s.body[:0]
	version := fmt.Sprintf(`,"version":%d,"version_type":"external_gte"}}`+"\n", s.stored.Source.Revision)
	for _, entry := range entries {
		if len(entry.Key) == 0 || len(entry.Key) > longestID {
			return change.Errorf(change.Unsupported, "the key %.100q cannot be a document's ID, which has 1 to %d bytes: correct the row, or set key to other columns", entry.Key, longestID)
		}
		if entry.Op == change.OpDelete {
			s.body = append(values.AppendString(append(s.body, `{"delete":{"_id":`...), string(entry.Key)), version...)
			continue
		}
		s.body = append(values.AppendString(append(s.body, `{"index":{"_id":`...), string(entry.Key)), version...)
		s.body = append(append(s.body, entry.Value...), '\n')
	}
	return s.send(ctx, s.body)
}

// send returns the error of the first item that has one. To delete what is not there is none.
func (s *store) send(ctx context.Context, body []byte) error {
	if len(body) == 0 {
		return nil
	}
	var answer struct {
		Errors *bool
		Items  []map[string]struct {
			ID     string `json:"_id"`
			Status int
			Error  *refusal
		}
	}
	if err := s.call(ctx, http.MethodPost, s.path+"/_bulk?filter_path=errors,items.*._id,items.*.status,items.*.error", body, &answer); err != nil {
		return err
	} else if answer.Errors == nil {
		return change.Errorf(change.Unavailable, "what answers at url does not say whether it took the documents")
	}
	for _, item := range answer.Items {
		for _, outcome := range item {
			if outcome.Error != nil {
				outcome.Error.status = outcome.Status
				return s.unlessGone(s.explain(fmt.Sprintf("the document %.200q of index %q", outcome.ID, s.index), outcome.Error))
			}
		}
	}
	return nil
}

func (s *store) Commit(context.Context) error {
	s.body = nil
	return nil
}

// page is the answer to a search. It is whole only if every shard has had its say.
type page struct {
	Scroll   string                          `json:"_scroll_id"`
	Shards   struct{ Total, Successful int } `json:"_shards"`
	TimedOut bool                            `json:"timed_out"`
	Hits     struct {
		Hits []struct {
			ID     string          `json:"_id"`
			Source json.RawMessage `json:"_source"`
		}
	}
}

func (s *store) Scan(ctx context.Context, each func(key, value []byte) error) error {
	var refreshed struct {
		Shards struct{ Failed int } `json:"_shards"`
	}
	if err := s.call(ctx, http.MethodPost, s.path+"/_refresh", nil, &refreshed); err != nil {
		return s.unlessGone(err)
	}
	path, query := s.path+"/_search?scroll=5m", object{"size": 1000, "sort": []string{"_doc"}}
	defer func() {
		if id, scrolls := query["scroll_id"]; scrolls {
			_ = s.call(ctx, http.MethodDelete, "/_search/scroll", object{"scroll_id": id}, nil)
		}
	}()
	for {
		var found page
		if err := s.call(ctx, http.MethodPost, path, query, &found); err != nil {
			return s.unlessGone(err)
		}
		path, query = "/_search/scroll", object{"scroll": "5m", "scroll_id": found.Scroll}
		if found.TimedOut || found.Shards.Successful < found.Shards.Total || refreshed.Shards.Failed > 0 {
			return change.Errorf(change.Unavailable, "some shards of index %q do not answer", s.index)
		}
		for _, hit := range found.Hits.Hits {
			if hit.Source == nil {
				return change.Errorf(change.Conflict, "index %q does not keep its documents' _source, and so cannot be compared with the table: set index to a new name", s.index)
			}
			if err := each([]byte(hit.ID), hit.Source); err != nil {
				return err
			}
		}
		if len(found.Hits.Hits) == 0 {
			return nil
		}
	}
}

// Probe deletes a document on a condition that cannot hold. The right to make an index cannot be tried.
func (s *store) Probe(ctx context.Context) error {
	stored, err := s.load(ctx)
	if err != nil || stored.Source.Index == "" {
		return err
	}
	if err := s.call(ctx, http.MethodPost, s.path+"/_search", object{"size": 0}, nil); err != nil {
		return err
	}
	err = s.send(ctx, fmt.Appendf(nil, `{"delete":{"_id":"feedd check","if_seq_no":%[1]d,"if_primary_term":%[1]d}}`+"\n", int64(1)<<62))
	if statusOf(err) == http.StatusConflict {
		err = nil
	}
	return err
}

func (*store) Close() {}
