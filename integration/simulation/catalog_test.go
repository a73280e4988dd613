package simulation

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/feedd/feedd/change"
)

type object = map[string]any

// catalog serves the model's table by Iceberg's REST protocol, with its history in its metadata, or by Nessie's.
type catalog struct {
	w *world
	// schemas is by the ID that a cursor has: a schema's, or in Nessie, which gives those out again, a snapshot's.
	schemas map[int64]*change.Schema

	mu sync.Mutex
	// metadata is the writer's newest version, and tags are feedd's. Both count for revision.
	metadata  map[string]json.RawMessage
	snapshots []int64
	tags      map[string]tag
	revision  int
	// log has every Nessie commit, on the branch or not.
	log  []*nessieCommit
	head *nessieCommit
}

type tag struct {
	Type     string `json:"type"`
	Snapshot int64  `json:"snapshot-id"`
	MaxAge   int64  `json:"max-ref-age-ms,omitempty"`
}

func newCatalog(w *world) *catalog {
	c := &catalog{w: w, schemas: map[int64]*change.Schema{}, tags: map[string]tag{}}
	for pattern, answer := range map[string]func(*http.Request) (int, any){
		"GET /v1/config":                          func(*http.Request) (int, any) { return http.StatusOK, object{} },
		"GET /v1/namespaces/db/tables/{table}":    c.loadTable,
		"POST /v1/namespaces/db/tables/{table}":   c.setTags,
		"GET /api/v2/trees/{reference}":           c.nessieContents,
		"POST /api/v2/trees/{reference}/contents": c.nessieContents,
		"GET /api/v2/trees/{reference}/history":   c.nessieLog,
	} {
		w.routes.HandleFunc(pattern, func(out http.ResponseWriter, r *http.Request) {
			c.mu.Lock()
			defer c.mu.Unlock()
			code, body := answer(r)
			out.Header().Set("ETag", c.etag())
			out.WriteHeader(code)
			_ = json.NewEncoder(out).Encode(body)
		})
	}
	return c
}

func (c *catalog) uri() string {
	if c.w.nessie {
		return c.w.web.URL + "/api/v2"
	}
	return c.w.web.URL
}

func (c *catalog) uuid() (id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.w.must(json.Unmarshal(c.metadata["table-uuid"], &id))
	return id
}

// reuseHead has the model give the head's ID to another snapshot. Tags go with the one that is rolled back.
func (c *catalog) reuseHead(parent, former int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.w.model.ReuseHeadID(parent, former)
	maps.DeleteFunc(c.tags, func(_ string, t tag) bool { return t.Snapshot == c.w.model.Head() })
	c.update()
}

func (c *catalog) etag() string { return strconv.Quote(strconv.Itoa(c.revision)) }

func (c *catalog) location() string {
	return filepath.Join(c.w.model.Dir(), "metadata", fmt.Sprintf("%05d.metadata.json", c.revision))
}

// schemaAt returns the schema of a reader at a cursor.
func (c *catalog) schemaAt(at change.Cursor) *change.Schema {
	id := int64(at.SchemaID)
	if c.w.nessie {
		id = at.To.ID
	}
	return without(c.schemas[id], at.Withheld.IDs())
}

// update takes the writer's newest version. The caller holds the lock.
func (c *catalog) update() {
	text, err := os.ReadFile(c.w.model.MetadataFile())
	c.w.must(err)
	c.metadata, c.snapshots = nil, c.w.model.Snapshots()
	c.w.must(json.Unmarshal(text, &c.metadata))
	c.revision++
}

func (c *catalog) commit() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.update()
	if model := c.w.model; c.w.nessie {
		c.schemas[model.Head()] = model.Schema()
		c.commitToNessie()
	} else {
		c.schemas[int64(model.Schema().ID)] = model.Schema()
	}
}

// heads returns the snapshots that the branch can be moved to, oldest first.
func (c *catalog) heads() (ids []int64) {
	return slices.DeleteFunc(c.w.model.Snapshots(), func(id int64) bool {
		return id == c.w.model.Head() || c.w.nessie && c.commitOf(id) == nil
	})
}

func (c *catalog) setHead(id int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.w.nessie {
		c.head = c.commitOf(id)
		c.head.rewind()
	} else {
		c.w.model.SetHead(id)
	}
	c.update()
}

// expire spares the head and what is tagged, and returns the rest. It removes their files too.
func (c *catalog) expire(ids []int64) []int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	ids = slices.DeleteFunc(ids, func(id int64) bool {
		return id == c.w.model.Head() || slices.ContainsFunc(slices.Collect(maps.Values(c.tags)), func(t tag) bool { return t.Snapshot == id })
	})
	for _, id := range ids {
		if commit := c.commitOf(id); commit != nil {
			c.w.must(os.Remove(commit.location))
		}
	}
	c.w.model.Expire(ids...)
	c.update()
	return ids
}

func (c *catalog) loadTable(r *http.Request) (int, any) {
	if r.Header.Get("If-None-Match") == c.etag() {
		return http.StatusNotModified, nil
	}
	metadata, refs := object{}, object{}
	for name, value := range c.metadata {
		metadata[name] = value
	}
	for name, t := range c.tags {
		refs[name] = t
	}
	refs["main"], metadata["refs"] = object{"type": "branch", "snapshot-id": c.metadata["current-snapshot-id"]}, refs
	return http.StatusOK, object{"metadata-location": c.location(), "metadata": metadata}
}

func (c *catalog) setTags(r *http.Request) (code int, _ any) {
	type update struct {
		tag
		Action string
		Name   string `json:"ref-name"`
	}
	var commit struct{ Updates []update }
	if json.NewDecoder(r.Body).Decode(&commit) != nil || slices.ContainsFunc(commit.Updates, func(u update) bool {
		return u.Action == "set-snapshot-ref" && !slices.Contains(c.snapshots, u.Snapshot)
	}) {
		return http.StatusBadRequest, object{}
	}
	if !c.w.fault.do(tagCommit, func() {
		for _, u := range commit.Updates {
			if c.tags[u.Name] = u.tag; u.Action == "remove-snapshot-ref" {
				delete(c.tags, u.Name)
			}
		}
		c.revision++
	}) {
		return http.StatusBadGateway, object{}
	}
	return c.loadTable(r)
}

// nessieCommit points to a metadata file that has one snapshot, without its parent.
type nessieCommit struct {
	hash, location string
	snapshot       int64
	parent         *nessieCommit
	rewind         func()
}

func (c *catalog) commitToNessie() {
	var snapshots []map[string]json.RawMessage
	c.w.must(json.Unmarshal(c.metadata["snapshots"], &snapshots))
	newest, metadata := snapshots[len(snapshots)-1], object{}
	delete(newest, "parent-snapshot-id")
	for name, value := range c.metadata {
		metadata[name] = value
	}
	metadata["snapshots"], metadata["snapshot-log"], metadata["metadata-log"] = []any{newest}, []any{}, []any{}
	text, err := json.Marshal(metadata)
	c.w.must(err)
	c.w.must(os.WriteFile(c.location(), text, 0o600))
	c.head = &nessieCommit{hash: fmt.Sprintf("%08x", c.revision), location: c.location(), snapshot: c.w.model.Head(), parent: c.head, rewind: c.w.model.Bookmark()}
	c.log = append(c.log, c.head)
}

func (c *catalog) commitOf(snapshot int64) *nessieCommit {
	if at := slices.IndexFunc(c.log, func(commit *nessieCommit) bool { return commit.snapshot == snapshot }); at >= 0 {
		return c.log[at]
	}
	return nil
}

func (c *catalog) commitAt(r *http.Request) *nessieCommit {
	_, hash, _ := strings.Cut(r.PathValue("reference"), "@")
	if at := slices.IndexFunc(c.log, func(commit *nessieCommit) bool { return commit.hash == hash }); at >= 0 {
		return c.log[at]
	}
	return c.head
}

func (c *catalog) operations(commit *nessieCommit) []object {
	return []object{{
		"type": "PUT", "key": object{"elements": strings.Split(c.w.table, ".")},
		"content": object{"type": "ICEBERG_TABLE", "id": c.w.table, "metadataLocation": commit.location, "snapshotId": commit.snapshot},
	}}
}

func (c *catalog) nessieContents(r *http.Request) (int, any) {
	commit := c.commitAt(r)
	reference := object{"hash": commit.hash}
	return http.StatusOK, object{"reference": reference, "effectiveReference": reference, "contents": c.operations(commit)}
}

func (c *catalog) nessieLog(r *http.Request) (int, any) {
	var entries []object
	for commit := c.commitAt(r); commit != nil; commit = commit.parent {
		entries = append(entries, object{"commitMeta": object{"hash": commit.hash}, "operations": c.operations(commit)})
	}
	return http.StatusOK, object{"logEntries": entries}
}
