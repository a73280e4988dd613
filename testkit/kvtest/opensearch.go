package kvtest

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
)

// OpenSearch is a server's URL.
type OpenSearch string

// Settings implements [Store].
func (o OpenSearch) Settings(index string) string {
	return fmt.Sprintf("type: opensearch, url: '%s', index: '%s'", o, index)
}

// Do makes one request, and decodes its answer. What is not found is no error.
func (o OpenSearch) Do(method, path string, body []byte, answer any) error {
	request, err := http.NewRequest(method, string(o)+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil || response.StatusCode == http.StatusNotFound:
		return err
	case response.StatusCode/100 != 2:
		return fmt.Errorf("%s %s: %s", method, path, text)
	}
	return json.Unmarshal(text, &answer)
}

type hit struct {
	ID     string          `json:"_id"`
	Source json.RawMessage `json:"_source"`
}

// Rows implements [Store], for up to 10,000 of them.
func (o OpenSearch) Rows(index string) (rows [][]byte, err error) {
	var found struct{ Hits struct{ Hits []hit } }
	if err = o.Do(http.MethodPost, "/"+index+"/_refresh", nil, nil); err == nil {
		err = o.Do(http.MethodPost, "/"+index+"/_search", []byte(`{"size":10000}`), &found)
	}
	for _, hit := range found.Hits.Hits {
		rows = append(rows, hit.Source)
	}
	return rows, err
}

// State implements [Store].
func (o OpenSearch) State(index string) ([]byte, error) {
	var found hit
	err := o.Do(http.MethodGet, "/feedd_sinks/_doc/"+index, nil, &found)
	return found.Source, err
}

// Set implements [Store].
func (o OpenSearch) Set(index string, id int, row []byte) error {
	if row == nil {
		return o.Do(http.MethodDelete, fmt.Sprintf("/%s/_doc/%d", index, id), nil, nil)
	}
	return o.Do(http.MethodPut, fmt.Sprintf("/%s/_doc/%d", index, id), row, nil)
}

// Drop implements [Store].
func (o OpenSearch) Drop(index string) error { return o.Do(http.MethodDelete, "/"+index, nil, nil) }

type object = map[string]any

// fakeIndex keeps the versions of deleted documents too. A document's version is also its sequence number.
type fakeIndex struct {
	uuid     string
	sources  map[string]json.RawMessage
	versions map[string]int64
}

type fakeOpenSearch struct {
	mu      sync.Mutex
	indexes map[string]*fakeIndex
}

// FakeOpenSearch starts a server that has as much of the API as a sink uses, and maps no field.
func FakeOpenSearch(fault Fault) (_ OpenSearch, stop func()) {
	fake := &fakeOpenSearch{indexes: map[string]*fakeIndex{}}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		var status int
		var answer object
		serve := func() { status, answer = fake.serve(request, body) }
		writes := strings.HasSuffix(request.URL.Path, "/_bulk") || request.Method == http.MethodPut && strings.Contains(request.URL.Path, "/_doc/")
		if err != nil || writes && !fault.do(serve) {
			panic(http.ErrAbortHandler)
		} else if !writes {
			serve()
		}
		out.WriteHeader(status)
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(answer)
	}))
	return OpenSearch(server.URL), server.Close
}

func (f *fakeOpenSearch) serve(request *http.Request, body []byte) (int, object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	parts := append(strings.SplitN(request.URL.Path[1:], "/", 3), "", "")
	name, action, id := parts[0], parts[1], parts[2]
	if f.indexes[name] == nil && (request.Method == http.MethodPut || action == "_bulk") {
		f.indexes[name] = &fakeIndex{rand.Text(), map[string]json.RawMessage{}, map[string]int64{}}
	}
	switch index := f.indexes[name]; {
	case name == "_search": // the rest of a scroll, all of which came with its start
	case index == nil:
		return http.StatusNotFound, nil
	case action == "" && request.Method == http.MethodDelete:
		delete(f.indexes, name)
	case action == "_settings":
		return http.StatusOK, object{name: object{"settings": object{"index": object{"uuid": index.uuid}}}}
	case action == "_doc":
		return index.document(request, id, body)
	case action == "_bulk":
		return http.StatusOK, index.bulk(body)
	case action == "_search":
		var hits []hit
		for id, source := range index.sources {
			hits = append(hits, hit{id, source})
		}
		return http.StatusOK, object{"hits": object{"hits": hits}}
	}
	return http.StatusOK, object{}
}

func (x *fakeIndex) document(request *http.Request, id string, body []byte) (int, object) {
	switch query := request.URL.Query(); {
	case request.Method != http.MethodPut && x.sources[id] == nil:
		return http.StatusNotFound, nil
	case request.Method == http.MethodGet:
		return http.StatusOK, object{"_seq_no": x.versions[id], "_primary_term": 1, "_source": x.sources[id]}
	case request.Method == http.MethodDelete:
		delete(x.sources, id)
	case query.Has("op_type") && x.sources[id] != nil, query.Has("if_seq_no") && query.Get("if_seq_no") != fmt.Sprint(x.versions[id]):
		return http.StatusConflict, nil
	default:
		x.sources[id] = body
	}
	x.versions[id]++
	return http.StatusOK, object{"_seq_no": x.versions[id], "_primary_term": 1}
}

func (x *fakeIndex) bulk(body []byte) object {
	var refused []object
	for lines := bufio.NewScanner(bytes.NewReader(body)); lines.Scan(); {
		var actions map[string]struct {
			ID      string `json:"_id"`
			Version int64
		}
		_ = json.Unmarshal(lines.Bytes(), &actions)
		for verb, action := range actions {
			if verb == "index" {
				lines.Scan()
			}
			if action.Version < x.versions[action.ID] {
				refused = append(refused, object{verb: object{"_id": action.ID, "status": http.StatusConflict, "error": object{"reason": "version conflict"}}})
			} else if x.versions[action.ID], x.sources[action.ID] = action.Version, bytes.Clone(lines.Bytes()); verb == "delete" {
				delete(x.sources, action.ID)
			}
		}
	}
	return object{"errors": refused != nil, "items": refused}
}
