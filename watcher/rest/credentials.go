package rest

import (
	"context"
	"fmt"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/internal/text/property"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/web"
)

// access is what a loaded table says about reaching its files.
type access struct {
	Config      property.Map
	Credentials []struct {
		Prefix string
		Config map[string]string
	} `json:"storage-credentials"`
	Signing *signingConfig `json:"remote-signing-config"`
	// declined says that the catalog would not give what feedd asked for first.
	declined bool
	// properties has the values of the table's own.
	properties []string
}

func (a access) vends() bool {
	return len(a.Credentials) > 0 || a.Config.First("s3.access-key-id") != ""
}

// vendedStore returns a store with the settings and credentials that came with a table.
func (c *Catalog) vendedStore(name watcher.Name, location string, given access) storage.Store {
	return storage.New(storage.Options{
		Properties: c.properties, Vended: c.vended(name, given),
		Renew: func(ctx context.Context) (storage.Vended, error) { return c.renew(ctx, name) },
		// With relocations, the table itself admits the local files that they map, and no others.
		AllowLocal: storage.IsLocal(location) || len(c.options.Relocate) > 0,
	})
}

func (c *Catalog) vended(name watcher.Name, given access) storage.Vended {
	vended := storage.Vended{Config: given.Config, Untrusted: given.properties, Credentials: map[string]map[string]string{}}
	for _, credential := range given.Credentials {
		vended.Credentials[credential.Prefix] = credential.Config
	}
	offered := c.offersSigning(given)
	if offered && c.maySign() {
		vended.Sign = c.signer(name, given)
	}
	switch {
	case given.vends():
		vended.Advice = "the catalog vends this table's credentials: check what it may reach in the store"
	case vended.Sign != nil:
		vended.Advice = "the catalog signed the request: check what it may reach in the store"
	case offered:
		vended.Advice = "the catalog offers remote signing, which feedd's own settings overrule: set " + remoteSigning + "=true"
	case given.declined:
		vended.Advice = "the catalog declines to vend credentials, so feedd needs its own, such as s3.access-key-id, gcs.keypath or adls.sas-token"
	}
	return vended
}

// renew loads the table again. The protocol's endpoint for credentials would not do: it leaves out the
// table's config, in which catalogs also keep keys and their expiry, and it says nothing of restrictions.
func (c *Catalog) renew(ctx context.Context, name watcher.Name) (storage.Vended, error) {
	given, taken, err := c.askAccess(ctx, name, c.delegations())
	if err == nil && taken[0] == vending && slices.Contains(taken, signing) && !given.vends() && !c.offersSigning(given) {
		// Nessie offers to sign only if it is asked to, and does not say that it could.
		if signed, _, err := c.askAccess(ctx, name, []string{signing}); change.ReasonOf(err) == change.Unavailable {
			return storage.Vended{}, err
		} else if err == nil && c.offersSigning(signed) {
			given = signed
		}
	}
	return c.vended(name, given), err
}

// askAccess also returns the delegations from the one that the catalog took.
func (c *Catalog) askAccess(ctx context.Context, name watcher.Name, delegations []string) (access, []string, error) {
	request := web.Request{Action: fmt.Sprintf("give access to the files of table %q", name), URL: c.tableURL(name) + onlyRefs}
	response, taken, err := c.negotiate(ctx, name, request, delegations)
	var result loadResult
	if err == nil {
		err = c.decode(name, request, response, &result, &result.summary)
	}
	result.declined = len(taken) < len(delegations)
	return result.withProperties(), taken, err
}
