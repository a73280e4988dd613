package nessie

import (
	"context"
	"net/url"
	"strings"
	"sync"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/property"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/web"
	"github.com/feedd/feedd/watcher/rest"
)

// Detector is a REST catalog that may turn out to be Nessie. If so, its tables get their history from
// Nessie's own API; through the REST protocol alone, several commits between two polls would look like one.
// It is a [watcher.Catalog], a [watcher.Mixed], a [watcher.Rewinder] and a [watcher.Tagger].
type Detector struct {
	*rest.Catalog
	options table.Options

	once   sync.Once
	nessie *Catalog // nil for any other catalog
	err    error
}

// Detect wraps a REST catalog that was opened with the options. It makes no request.
func Detect(catalog *rest.Catalog, options table.Options) *Detector {
	return &Detector{Catalog: catalog, options: options}
}

func (d *Detector) detect(ctx context.Context) (*Catalog, error) {
	properties, err := d.Properties(ctx)
	if err != nil {
		return nil, err
	}
	d.once.Do(func() {
		if property.Map(properties).True("nessie.is-nessie-catalog") {
			d.nessie, d.err = d.open(properties)
		}
	})
	return d.nessie, d.err
}

func (d *Detector) open(properties property.Map) (*Catalog, error) {
	// The address that the user gave is known to work from here, and the one that the server advertises is not.
	// Only the user says how and where to sign in, or a catalog could ask for a secret or for this machine's cloud identity.
	client, base, err := web.New("Nessie", d.options.Properties["uri"], d.options.Properties, nil)
	if err != nil {
		return nil, err
	}
	if err := client.SetHeaders(properties); err != nil {
		return nil, err
	}
	at := strings.LastIndex(base, "/iceberg")
	if at < strings.Index(base, "//")+len("//") {
		return nil, change.Errorf(change.InvalidArgument, "%s does not show where Nessie's own API is: give the uri that ends in /api/v2", client.Name)
	}
	// The prefix is "branch|warehouse", with a separator character for each slash.
	prefix, _ := url.PathUnescape(properties.First("prefix"))
	reference, _, _ := strings.Cut(strings.ReplaceAll(prefix, "\x1f", "/"), "|")
	if ref := withAuthentication(d.options.Properties).First("ref"); ref != "" && ref != reference {
		return nil, change.Errorf(change.InvalidArgument,
			"the catalog's ref is %q, but its uri is that of the branch %q: end the uri in /iceberg/%s, or in /api/v2",
			ref, reference, url.PathEscape(strings.ReplaceAll(ref, "/", "\x1f")))
	}
	catalog := newCatalog(api{client, base[:at] + "/api/v2"}, reference)
	catalog.options = d.tableOptions
	return catalog, nil
}

// tableOptions takes a table's store from the REST endpoint, which knows its settings and may vend credentials.
func (d *Detector) tableOptions(ctx context.Context, name watcher.Name, _ string, known *table.Table) (table.Options, error) {
	served, err := d.Catalog.Load(ctx, name, nil)
	if err != nil {
		return table.Options{}, err
	}
	return table.Options{Store: served.Store(), Previous: known}, nil
}

// Load implements [watcher.Catalog].
func (d *Detector) Load(ctx context.Context, name watcher.Name, known *table.Table) (*table.Table, error) {
	switch nessie, err := d.detect(ctx); {
	case err != nil:
		return nil, err
	case nessie != nil:
		return nessie.Load(ctx, name, known)
	default:
		return d.Catalog.Load(ctx, name, known)
	}
}

// Namespaces implements [watcher.Catalog].
func (d *Detector) Namespaces(ctx context.Context, parent []string) ([][]string, error) {
	if _, err := d.detect(ctx); err != nil {
		return nil, err
	}
	return d.Catalog.Namespaces(ctx, parent)
}

// Tables implements [watcher.Catalog].
func (d *Detector) Tables(ctx context.Context, namespace []string) ([]watcher.Name, error) {
	if _, err := d.detect(ctx); err != nil {
		return nil, err
	}
	return d.Catalog.Tables(ctx, namespace)
}

// Rewinds implements [watcher.Rewinder].
func (d *Detector) Rewinds(ctx context.Context, known *table.Table) bool {
	nessie, _ := d.detect(ctx)
	return nessie != nil && nessie.Rewinds(ctx, known)
}

// CheckTags implements [watcher.TagChecker].
func (d *Detector) CheckTags(ctx context.Context, name watcher.Name) error {
	switch nessie, err := d.detect(ctx); {
	case err != nil:
		return err
	case nessie != nil:
		return change.Errorf(change.Unsupported, "table %q is in Nessie, which keeps no Iceberg tags: turn protect off, and give Nessie GC a long enough cutoff", name)
	default:
		return d.Catalog.CheckTags(ctx, name)
	}
}

// SetTags implements [watcher.Tagger].
func (d *Detector) SetTags(ctx context.Context, name watcher.Name, uuid [16]byte, add map[string]watcher.Tag, remove []string) error {
	if nessie, err := d.detect(ctx); err != nil || nessie != nil {
		return d.CheckTags(ctx, name)
	}
	return d.Catalog.SetTags(ctx, name, uuid, add, remove)
}

// Close implements [watcher.Catalog].
func (d *Detector) Close() error {
	if d.once.Do(func() {}); d.nessie != nil {
		_ = d.nessie.Close()
	}
	return d.Catalog.Close()
}
