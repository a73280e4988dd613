package rest

import (
	"encoding/json"
	"maps"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/versions"
)

// with returns the first version of the table, with more fields in the answer.
func with(t *testing.T, fields string) object {
	var more object
	require.NoError(t, json.Unmarshal([]byte(fields), &more))
	body := loaded(1)
	maps.Copy(body, more)
	return body
}

const masked = `{"read-restrictions": {"required-column-projections": [{"field-id": 1, "action": "replace-with-null"}]}}`

func TestRestrictedTablesAreRefused(t *testing.T) {
	for fields, want := range map[string]string{
		masked: "read-restrictions",
		`{"read-restrictions": {"required-row-filter": {"type": "eq", "term": "a", "value": 1}}}`: "read-restrictions",
		`{"read-restrictions": {"required-row-filter": false}}`:                                   "read-restrictions",
		`{"read-restrictions": {"a-later-kind": 1}}`:                                              "read-restrictions",
		`{"config": {"scan-planning-mode": "SERVER"}}`:                                            "scan-planning-mode=SERVER",
		`{"read-restrictions": {}, "config": {"scan-planning-mode": "client"}}`:                   "",
		`{"read-restrictions": {"required-column-projections": [], "required-row-filter": true}}`: "",
	} {
		body := with(t, fields)
		_, err := serve(t, nil, func(w http.ResponseWriter, _ *http.Request) { answer(w, body) }).Load(t.Context(), orders, nil)
		if want == "" {
			require.NoError(t, err, fields)
		} else {
			require.ErrorIs(t, err, watcher.ErrRestricted, fields)
			require.ErrorContains(t, err, want)
		}
	}
	whole := serve(t, map[string]string{planningMode: "server"}, func(w http.ResponseWriter, _ *http.Request) { answer(w, loaded(1)) })
	_, err := whole.Load(t.Context(), orders, nil)
	require.ErrorIs(t, err, watcher.ErrRestricted)
}

func TestARestrictionThatComesWithoutACommitIsSeen(t *testing.T) {
	for _, etags := range []string{"none", "changing", "unchanging"} {
		var restricted atomic.Bool
		bodies := map[bool]object{false: loaded(1), true: with(t, masked)}
		catalog := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
			etag := map[string]string{"changing": `"a"`, "unchanging": `"a"`}[etags]
			if etags == "changing" && restricted.Load() {
				etag = `"b"`
			}
			if w.Header().Set("ETag", etag); etag != "" && r.Header.Get("If-None-Match") == etag {
				w.WriteHeader(http.StatusNotModified)
				return
			}
			answer(w, bodies[restricted.Load()])
		})
		known, err := catalog.Load(t.Context(), orders, nil)
		require.NoError(t, err)
		restricted.Store(true)
		if etags == "unchanging" {
			catalog.update(orders, func(e *entry) { e.checkedAt = time.Now().Add(-recheckEvery) })
		}
		for range 2 {
			_, err = catalog.Load(t.Context(), orders, known)
			require.ErrorIs(t, err, watcher.ErrRestricted, etags)
		}
		restricted.Store(false)
		again, err := catalog.Load(t.Context(), orders, known)
		require.NoError(t, err)
		require.Same(t, known, again)
	}
}

func TestS3TablesAreNotTagged(t *testing.T) {
	version := versions.Version{Folder: "s3://0a1b--table-s3", Number: 1}
	catalog := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Error("it was committed to")
		}
		answer(w, object{"metadata-location": version.Location(), "metadata": version.JSON()})
	})
	known, err := catalog.Load(t.Context(), orders, nil)
	require.NoError(t, err)
	require.ErrorContains(t, watcher.CheckTags(t.Context(), catalog, orders, known), "turn protect off")
	require.ErrorContains(t, catalog.SetTags(t.Context(), orders, known.UUID(), map[string]watcher.Tag{"keep": {Snapshot: 1}}, nil), "S3 Tables")
	require.NoError(t, catalog.SetTags(t.Context(), orders, known.UUID(), nil, []string{"keep"}))
}
