package rest

import (
	"context"
	"net/http"

	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/web"
)

// The header that asks a catalog for access to a table's files, and its values.
const (
	delegationHeader = "X-Iceberg-Access-Delegation"
	vending          = "vended-credentials"
	signing          = "remote-signing"
	undelegated      = ""
)

// delegations returns what to ask for, best first. A catalog answers 400 to what it cannot do, as Polaris without STS does.
func (c *Catalog) delegations() []string {
	chosen, set := c.client.Header(delegationHeader)
	switch {
	case set:
		return []string{chosen}
	case c.given.True(remoteSigning):
		return []string{signing, undelegated}
	case c.serves(http.MethodPost, "/tables/{table}/sign") && c.maySign():
		return []string{vending + "," + signing, vending, signing, undelegated}
	case c.maySign():
		return []string{vending, signing, undelegated}
	default:
		return []string{vending, undelegated}
	}
}

// negotiate sends a request about a table with each delegation in turn, until the catalog takes one.
// It returns the delegations from that one on.
func (c *Catalog) negotiate(ctx context.Context, name watcher.Name, request web.Request, delegations []string) (*web.Response, []string, error) {
	if request.Header = request.Header.Clone(); request.Header == nil {
		request.Header = http.Header{}
	}
	for first := true; ; first, delegations = false, delegations[1:] {
		if request.Header.Del(delegationHeader); delegations[0] != undelegated {
			request.Header.Set(delegationHeader, delegations[0])
		}
		response, err := c.fetch(ctx, name, request)
		if err != nil || len(delegations) == 1 {
			return response, delegations, err
		}
		switch response.Status {
		case http.StatusBadRequest, http.StatusNotAcceptable, http.StatusNotImplemented:
		case http.StatusForbidden:
			// Who may not have a table's data must not get it by other keys, unasked. Only a signer that was a second choice may refuse.
			if first || delegations[0] != signing {
				return response, delegations, nil
			}
		default:
			return response, delegations, nil
		}
	}
}

// plainFirst is for requests that need no access to files. BigLake wants the header all the same, if it vends.
func plainFirst(delegations []string) []string {
	if delegations[0] == undelegated {
		return delegations
	}
	return []string{undelegated, delegations[0]}
}
