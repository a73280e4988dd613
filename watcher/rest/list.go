package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/web"
)

type page struct {
	Namespaces  [][]string
	Identifiers []struct{ Name string }
}

// Namespaces implements [watcher.Catalog].
func (c *Catalog) Namespaces(ctx context.Context, parent []string) ([][]string, error) {
	if err := c.configure(ctx); err != nil {
		return nil, err
	}
	request := web.Request{Action: "list namespaces", URL: c.root + "/namespaces?"}
	if len(parent) > 0 {
		request.Action += " in " + strconv.Quote(strings.Join(parent, "."))
		request.URL += "parent=" + c.namespacePath(parent) + "&"
	}
	var children [][]string
	answered := false
	err := c.pages(ctx, request, "namespaces", len(parent) > 0, func(p page) {
		answered = true
		for _, child := range p.Namespaces {
			// A catalog with one level may ignore the parent, and list the root again.
			if len(child) > len(parent) && slices.Equal(child[:len(parent)], parent) {
				children = append(children, child)
			}
		}
	})
	if len(parent) > 0 && !answered && change.ReasonOf(err) == change.InvalidArgument {
		// Or it refuses the question, as Glue does.
		return nil, nil
	}
	return children, err
}

// Tables implements [watcher.Catalog].
func (c *Catalog) Tables(ctx context.Context, namespace []string) ([]watcher.Name, error) {
	if err := c.configure(ctx); err != nil {
		return nil, err
	}
	return c.identifiers(ctx, namespace, "tables")
}

// Others implements [watcher.Mixed]: it lists views, if the catalog says that it has them.
func (c *Catalog) Others(ctx context.Context, namespace []string) ([]watcher.Name, error) {
	if err := c.configure(ctx); err != nil {
		return nil, err
	}
	if !c.serves(http.MethodGet, "/views") {
		return nil, nil
	}
	return c.identifiers(ctx, namespace, "views")
}

func (c *Catalog) identifiers(ctx context.Context, namespace []string, kind string) ([]watcher.Name, error) {
	if len(namespace) == 0 {
		return nil, nil
	}
	request := web.Request{
		Action: "list the " + kind + " in " + strconv.Quote(strings.Join(namespace, ".")),
		URL:    c.root + "/namespaces/" + c.namespacePath(namespace) + "/" + kind + "?",
	}
	var names []watcher.Name
	err := c.pages(ctx, request, "identifiers", true, func(p page) {
		for _, identifier := range p.Identifiers {
			names = append(names, watcher.Name{Namespace: namespace, Table: identifier.Name})
		}
	})
	return names, err
}

// pages visits each page of a listing whose URL is ready for another parameter.
// One that is within a namespace is empty if there is no such namespace.
func (c *Catalog) pages(ctx context.Context, request web.Request, field string, within bool, visit func(page)) error {
	listing := request.URL
	if size := c.properties.First("rest-page-size"); size != "" {
		listing += "pageSize=" + escape(size) + "&"
	}
	return c.client.Pages(request, func(token string) (string, error) {
		// An empty token tells the catalog that it may page.
		request.URL = listing + "pageToken=" + escape(token)
		response, err := c.client.Do(ctx, request)
		if err != nil || within && token == "" && absent(response) {
			return "", err
		}
		var answer page
		if err := c.client.Decode(request, response, &answer); err != nil {
			return "", err
		}
		next, ok := nextPage(response.Body, field)
		if !ok {
			return "", c.client.Malformed(request)
		}
		visit(answer)
		return next, nil
	})
}

// nextPage finds the next page's token in any spelling: S3 Tables has nextPageToken for the protocol's next-page-token.
// It also keeps other JSON from passing for an empty catalog, though a server may leave an empty list out.
func nextPage(body []byte, field string) (next string, ok bool) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil || fields == nil {
		return "", false
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if lower := strings.ToLower(key); !strings.HasPrefix(lower, "next") || !strings.HasSuffix(lower, "token") {
			continue
		}
		var token string
		if json.Unmarshal(fields[key], &token) != nil {
			return "", false
		}
		next = cmp.Or(next, token)
		delete(fields, key)
	}
	return next, len(fields) == 0 || fields[field] != nil
}
