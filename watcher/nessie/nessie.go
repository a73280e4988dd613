// Package nessie is the client of Project Nessie's own API.
//
// A catalog follows one Nessie branch, and a name such as "db.t@dev" another. Tables that
// are written through Nessie's Iceberg REST endpoint keep only their newest snapshot, without
// its parent, so each table's [table.History] is rebuilt from Nessie's commit log.
package nessie

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/feedd/feedd/internal/text/property"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/pointer"
	"github.com/feedd/feedd/watcher/internal/web"
)

const defaultBranch = "-"

// Catalog is a Nessie server. It is a [watcher.Catalog], a [watcher.Lister], a [watcher.Mixed] and a [watcher.Rewinder].
type Catalog struct {
	api       api
	reference string
	// options says how to read a table at a location, given its last version or nil.
	options func(ctx context.Context, name watcher.Name, location string, known *table.Table) (table.Options, error)

	snapshots *cache[snapshotKey, *table.Snapshot]
	versions  *cache[string, *table.Table]

	mu     sync.Mutex
	listed map[string]listing // by reference
}

// listing is where the polled tables stood at one commit. It never changes.
type listing struct {
	hash      string
	locations map[string]string
}

// Open returns the catalog at the property "uri", on the branch or tag in "ref". It makes no request.
func Open(ctx context.Context, properties map[string]string, options table.Options) (*Catalog, error) {
	given := withAuthentication(properties)
	var signer *web.Signer
	if strings.EqualFold(given.First("authentication.type"), "aws") {
		var err error
		if signer, err = web.NewSigner(ctx, given, "authentication.aws.", "execute-api", ""); err != nil {
			return nil, err
		}
	}
	client, base, err := web.New("Nessie", given.First("uri"), given, signer)
	if err != nil {
		return nil, err
	}
	for _, suffix := range []string{"/v1", "/v2", "/api"} {
		base = strings.TrimSuffix(base, suffix)
	}
	opener := pointer.NewOpener(options)
	c := newCatalog(api{client, base + "/api/v2"}, given.First("ref"))
	c.options = func(_ context.Context, _ watcher.Name, location string, known *table.Table) (table.Options, error) {
		return opener.Options(location, known), nil
	}
	return c, nil
}

func newCatalog(api api, reference string) *Catalog {
	return &Catalog{
		api: api, reference: cmp.Or(reference, defaultBranch), listed: map[string]listing{},
		snapshots: newCache[snapshotKey, *table.Snapshot](cachedSnapshots), versions: newCache[string, *table.Table](cachedVersions),
	}
}

// withAuthentication adds the REST catalog's names for the settings of Nessie's Java client.
func withAuthentication(properties map[string]string) property.Map {
	given := property.Merge(properties)
	for name, value := range properties {
		given[strings.TrimPrefix(name, "nessie.")] = value
	}
	for nessie, rest := range map[string]string{
		"token": "token", "username": "auth.basic.username", "password": "auth.basic.password",
		"oauth2.client-id": "auth.oauth2.client_id", "oauth2.client-secret": "auth.oauth2.client_secret",
		"oauth2.token-endpoint": "oauth2-server-uri", "oauth2.client-scopes": "scope",
	} {
		given[rest] = given.First("authentication."+nessie, rest)
	}
	return given
}

// Close implements [watcher.Catalog].
func (c *Catalog) Close() error { return c.api.Close() }

func (c *Catalog) locate(name watcher.Name) (reference string, at key) {
	bare, reference, _ := strings.Cut(name.Table, "@")
	return cmp.Or(reference, c.reference), key{append(slices.Clone(name.Namespace), bare)}
}

// Load implements [watcher.Catalog].
func (c *Catalog) Load(ctx context.Context, name watcher.Name, known *table.Table) (*table.Table, error) {
	reference, at := c.locate(name)
	contents, hash, err := c.api.contents(ctx, reference, at)
	if err != nil {
		return nil, err
	}
	found, exists := contents[at.id()]
	switch {
	case !exists:
		return nil, pointer.Missing(name, c.api.Name)
	case found.Type != icebergTable:
		return nil, pointer.NotIceberg(name, "a view, a namespace or a table of another format")
	case known != nil && known.MetadataLocation() == found.MetadataLocation:
		return known, nil
	}
	options, err := c.options(ctx, name, found.MetadataLocation, known)
	if err != nil {
		return nil, err
	}
	version, err := pointer.Read(ctx, name, found.MetadataLocation, options)
	if err != nil {
		return nil, err
	}
	options.Previous = version
	head := state{hash: hash, key: at, content: found}
	return version.WithHistory(&history{catalog: c, reference: reference, head: head, version: version, options: options}), nil
}

// Rewinds implements [watcher.Rewinder]. A branch can be assigned an older commit, and
// a server that has done that still has the newer one, while one that lags does not.
func (c *Catalog) Rewinds(ctx context.Context, known *table.Table) bool {
	seen, ours := known.History().(*history)
	if !ours {
		return false
	}
	_, _, err := c.api.contents(ctx, "@"+seen.head.hash, seen.head.key)
	return err == nil
}

// Locations implements [watcher.Lister]. While a branch stands still, that is one small request.
func (c *Catalog) Locations(ctx context.Context, names []watcher.Name) ([]string, error) {
	keys := map[string][]key{}
	for _, name := range names {
		reference, at := c.locate(name)
		keys[reference] = append(keys[reference], at)
	}
	listings := map[string]listing{}
	for reference, wanted := range keys {
		var err error
		if listings[reference], err = c.list(ctx, reference, wanted); err != nil {
			return nil, err
		}
	}
	locations := make([]string, len(names))
	for i, name := range names {
		reference, at := c.locate(name)
		locations[i] = listings[reference].locations[at.id()]
	}
	return locations, nil
}

func (c *Catalog) list(ctx context.Context, reference string, keys []key) (listing, error) {
	hash, err := c.api.head(ctx, reference)
	c.mu.Lock()
	last := c.listed[reference]
	c.mu.Unlock()
	unlisted := func(k key) bool { _, listed := last.locations[k.id()]; return !listed }
	if err != nil || last.hash == hash && !slices.ContainsFunc(keys, unlisted) {
		return last, err
	}
	fresh := listing{hash: hash, locations: map[string]string{}}
	for batch := range slices.Chunk(keys, maxPage) {
		contents, _, err := c.api.contents(ctx, reference+"@"+hash, batch...)
		if err != nil {
			return listing{}, err
		}
		for _, k := range batch {
			fresh.locations[k.id()] = contents[k.id()].MetadataLocation
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listed[reference] = fresh
	return fresh, nil
}

// Namespaces implements [watcher.Catalog].
func (c *Catalog) Namespaces(ctx context.Context, parent []string) ([][]string, error) {
	names, err := c.children(ctx, parent, "entry.contentType == 'NAMESPACE'")
	var namespaces [][]string
	for _, name := range names {
		namespaces = append(namespaces, name.Parts())
	}
	return namespaces, err
}

// Tables implements [watcher.Catalog].
func (c *Catalog) Tables(ctx context.Context, namespace []string) ([]watcher.Name, error) {
	return c.children(ctx, namespace, "entry.contentType == 'ICEBERG_TABLE'")
}

// Others implements [watcher.Mixed].
func (c *Catalog) Others(ctx context.Context, namespace []string) ([]watcher.Name, error) {
	return c.children(ctx, namespace, "!(entry.contentType in ['ICEBERG_TABLE', 'NAMESPACE'])")
}

func (c *Catalog) children(ctx context.Context, parent []string, filter string) ([]watcher.Name, error) {
	// Versions of Nessie differ in how they write a dot within a level.
	if len(parent) > 0 && !strings.Contains(strings.Join(parent, ""), ".") {
		filter += " && entry.namespace == " + strconv.Quote(strings.Join(parent, "."))
	}
	entries, err := c.api.entries(ctx, c.reference, filter)
	var names []watcher.Name
	for _, found := range entries {
		if levels := found.Name.Elements; len(levels) == len(parent)+1 && slices.Equal(levels[:len(parent)], parent) {
			names = append(names, watcher.Name{Namespace: parent, Table: levels[len(parent)]})
		}
	}
	return names, err
}
