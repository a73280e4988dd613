package rest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/pointer"
	"github.com/feedd/feedd/watcher/internal/web"
)

const (
	onlyRefs = "?snapshots=refs"
	// maxETagMisses is how many whole answers in a row, each with a new ETag for the same version, make feedd do without ETags.
	maxETagMisses = 3
	// recheckEvery is how long a 304 is trusted. An ETag need not change when restrictions are put on a table.
	recheckEvery = time.Minute
)

// entry is what the catalog last said about a table.
type entry struct {
	location, etag string
	etagMisses     int
	// checkedAt is when an answer last showed that the table has no restrictions.
	checkedAt time.Time
	// loading and polling are the delegations to ask for, from the one that the catalog last took.
	loading, polling []string
	// uuid and folder say whose files store may read.
	uuid   [16]byte
	folder string
	store  storage.Store // nil if the table has the store of all the catalog's
}

// summary is a loaded table without its metadata.
type summary struct {
	Location     string `json:"metadata-location"`
	Restrictions any    `json:"read-restrictions"`
	access
}

type loadResult struct {
	summary
	Metadata json.RawMessage `json:"metadata"`
}

// withProperties returns the table's access with the values of its properties, which a catalog may have copied into its config.
func (r loadResult) withProperties() access {
	var metadata struct{ Properties map[string]any }
	if len(r.Config)+len(r.Credentials) > 0 {
		_ = json.Unmarshal(r.Metadata, &metadata) // Parsing the table reports that.
	}
	for _, value := range metadata.Properties {
		r.properties = append(r.properties, fmt.Sprint(value))
	}
	return r.access
}

// Load implements [watcher.Catalog].
func (c *Catalog) Load(ctx context.Context, name watcher.Name, known *table.Table) (*table.Table, error) {
	if err := c.configure(ctx); err != nil {
		return nil, err
	}
	request, last := web.Request{Action: loadAction(name), URL: c.tableURL(name)}, c.lastSeen(name)
	if known != nil {
		if last.etag != "" && last.location == known.MetadataLocation() && time.Since(last.checkedAt) < recheckEvery {
			request.Header = http.Header{"If-None-Match": {last.etag}}
		} else if moved, err := c.moved(ctx, name, known, last); err != nil {
			return nil, err
		} else if !moved {
			return known, nil
		}
	}
	response, taken, err := c.negotiate(ctx, name, request, last.loading)
	if err != nil {
		return nil, err
	}
	if response.Status == http.StatusNotModified && known != nil {
		c.update(name, func(e *entry) { e.etagMisses = 0 })
		return known, nil
	}
	var result loadResult
	if err := c.decode(name, request, response, &result, &result.summary); err != nil {
		return nil, err
	}
	if len(result.Metadata) == 0 {
		return nil, c.client.Malformed(request)
	}
	result.declined = len(taken) < len(c.delegations())
	etag := response.Header.Get("ETag")
	if known != nil && known.MetadataLocation() == result.Location && last.location == result.Location {
		c.update(name, func(e *entry) {
			// Lakekeeper changes its ETag now and then. Where it never matches, the smaller request serves better.
			if e.etagMisses++; etag == e.etag || e.etagMisses >= maxETagMisses {
				etag = ""
			}
			e.etag, e.checkedAt, e.loading = etag, time.Now(), taken
		})
		return known, nil
	}
	var loaded *table.Table
	var store storage.Store
	if storage.IsLocal(result.Location) && !c.sameMachine {
		// Its word does not make a table local, or whoever can commit there could name any file here.
		loaded, err = c.opener.Open(ctx, name, result.Location, known)
	} else {
		loaded, store, err = c.parse(name, result, known, last)
		err = pointer.Named(name, err)
	}
	if err != nil {
		return nil, err
	}
	c.update(name, func(e *entry) {
		e.location, e.etag, e.etagMisses, e.checkedAt, e.loading = result.Location, etag, 0, time.Now(), taken
		e.uuid, e.folder, e.store = loaded.UUID(), loaded.Location(), store
	})
	return loaded, nil
}

// decode reads an answer with a table into a value that holds its summary. Every such answer passes here, so none with restrictions is used.
func (c *Catalog) decode(name watcher.Name, request web.Request, response *web.Response, into any, result *summary) error {
	if err := c.client.Decode(request, response, into); err != nil {
		if change.ReasonOf(err) == change.InvalidArgument {
			// The catalog may now want what it once declined.
			c.update(name, func(e *entry) { e.loading, e.polling = c.delegations(), plainFirst(c.delegations()) })
		}
		return err
	}
	if err := c.checkRestrictions(name, result); err != nil {
		// A 304 must not lift the refusal.
		c.update(name, func(e *entry) { e.checkedAt = time.Time{} })
		return err
	}
	if result.Location == "" {
		return c.client.Malformed(request)
	}
	return nil
}

// parse keeps a table's store from version to version, and with it the connections and credentials.
func (c *Catalog) parse(name watcher.Name, result loadResult, known *table.Table, last entry) (*table.Table, storage.Store, error) {
	options := c.opener.Options(result.Location, known)
	if c.options.Store != nil {
		loaded, err := table.Parse(result.Metadata, result.Location, options)
		return loaded, nil, err
	}
	if last.store != nil && storage.IsLocal(last.location) == storage.IsLocal(result.Location) {
		options.Store = last.store
		loaded, err := table.Parse(result.Metadata, result.Location, options)
		if err != nil || loaded.UUID() == last.uuid && loaded.Location() == last.folder {
			return loaded, last.store, err
		}
	}
	options.Store = c.vendedStore(name, result.Location, result.withProperties())
	loaded, err := table.Parse(result.Metadata, result.Location, options)
	return loaded, options.Store, err
}

// moved asks for as little as the protocol allows without an ETag, and does not parse the metadata.
func (c *Catalog) moved(ctx context.Context, name watcher.Name, known *table.Table, last entry) (bool, error) {
	request := web.Request{Action: loadAction(name), URL: c.tableURL(name) + onlyRefs}
	response, taken, err := c.negotiate(ctx, name, request, last.polling)
	if err != nil {
		return false, err
	}
	var result summary
	if err := c.decode(name, request, response, &result, &result); err != nil {
		return false, err
	}
	c.update(name, func(e *entry) { e.polling, e.checkedAt = taken, time.Now() })
	return result.Location != known.MetadataLocation(), nil
}

func loadAction(name watcher.Name) string { return fmt.Sprintf("load table %q", name) }

// fetch sends a request about a table, and turns the catalog's word that there is none into an error.
func (c *Catalog) fetch(ctx context.Context, name watcher.Name, request web.Request) (*web.Response, error) {
	if len(name.Namespace) == 0 {
		return nil, change.Errorf(change.InvalidArgument, "%q has no namespace: write it as namespace.table", name)
	}
	response, err := c.client.Do(ctx, request)
	if err != nil || !absent(response) {
		return response, err
	}
	c.forget(name)
	if web.ProblemOf(response).Type == "NoSuchIcebergTableException" {
		return nil, pointer.NotIceberg(name, "a table of another format")
	}
	if c.serves(http.MethodGet, "/views/{view}") {
		view := web.Request{Action: "load a view", URL: c.root + "/namespaces/" + c.namespacePath(name.Namespace) + "/views/" + escape(name.Table)}
		if response, err := c.client.Do(ctx, view); err == nil && response.Status == http.StatusOK {
			return nil, pointer.NotIceberg(name, "a view")
		}
	}
	return nil, pointer.Missing(name, c.client.Name)
}

func (c *Catalog) lastSeen(name watcher.Name) entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entryAt(c.tableURL(name))
}

func (c *Catalog) update(name watcher.Name, edit func(*entry)) {
	key := c.tableURL(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	seen := c.entryAt(key)
	edit(&seen)
	c.tables[key] = seen
}

// entryAt returns a new entry for a table that has none. The caller holds the lock.
func (c *Catalog) entryAt(key string) entry {
	seen, ok := c.tables[key]
	if !ok {
		seen.loading = c.delegations()
		seen.polling = plainFirst(seen.loading)
	}
	return seen
}

func (c *Catalog) forget(name watcher.Name) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.tables, c.tableURL(name))
}

// absent reports whether the catalog itself, and not a gateway before it, says that there is no such thing.
func absent(response *web.Response) bool {
	if response.Status != http.StatusNotFound {
		return false
	}
	kind := strings.ToLower(strings.ReplaceAll(web.ProblemOf(response).Type, "_", ""))
	if kind == "baseexception" || kind == "notfound" {
		// Unity and Google have one type for whatever is missing.
		kind = strings.ToLower(web.ProblemOf(response).Message)
	}
	about := func(subject string) bool { return strings.Contains(kind, subject) }
	return slices.ContainsFunc([]string{"table", "namespace", "schema", "entity"}, about)
}
