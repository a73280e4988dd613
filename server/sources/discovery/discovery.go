// Package discovery finds the tables of a catalog that patterns choose.
//
// It visits only the namespaces that a pattern can reach. A listing that
// fails is an error beside the tables that were found, so a caller must take
// a table's absence to mean something only when there is no error.
package discovery

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/watcher"
)

// maxDepth ends the walk of a warehouse whose folders link to themselves.
const maxDepth = 16

// List returns the chosen Iceberg tables, in order of name. With an error, they are only some.
func List(ctx context.Context, catalog watcher.Catalog, patterns names.Patterns) ([]watcher.Name, error) {
	return search(ctx, catalog, patterns, catalog.Tables)
}

// Others is [List] for the views and the tables of other formats.
func Others(ctx context.Context, catalog watcher.Catalog, patterns names.Patterns) ([]watcher.Name, error) {
	mixed, ok := catalog.(watcher.Mixed)
	if !ok {
		return nil, nil
	}
	return search(ctx, catalog, patterns, mixed.Others)
}

type listFunc func(context.Context, []string) ([]watcher.Name, error)

type walk struct {
	catalog  watcher.Catalog
	patterns names.Patterns
	list     listFunc
	visited  map[string]bool
	found    []watcher.Name
	refusals []error
}

func search(ctx context.Context, catalog watcher.Catalog, patterns names.Patterns, list listFunc) ([]watcher.Name, error) {
	w := walk{catalog: catalog, patterns: patterns, list: list, visited: map[string]bool{}}
	err := w.visit(ctx, nil)
	if named := patterns.Namespaces(); change.ReasonOf(err) == change.Denied && named != nil {
		// Who may read one namespace need not be allowed to list them all.
		err = w.visitAll(ctx, named)
	}
	slices.SortFunc(w.found, func(a, b watcher.Name) int { return cmp.Compare(a.String(), b.String()) })
	if err == nil && len(w.refusals) > 0 {
		err = errors.Join(w.refusals...)
	}
	return w.found, err
}

func (w *walk) visitAll(ctx context.Context, namespaces [][]string) error {
	for _, namespace := range namespaces {
		key := keyOf(namespace)
		if w.visited[key] || len(namespace) > maxDepth || !w.patterns.Reaches(namespace) {
			continue
		}
		w.visited[key] = true
		switch err := w.visit(ctx, namespace); {
		case err == nil:
		case change.ReasonOf(err) == change.Unavailable || ctx.Err() != nil:
			return err
		default:
			// A lasting fault of one namespace must not hide those after it for good.
			w.refusals = append(w.refusals, err)
		}
	}
	return nil
}

func (w *walk) visit(ctx context.Context, namespace []string) (err error) {
	defer panics.Recover(&err)
	listed, err := w.list(ctx, namespace)
	if err != nil {
		return err
	}
	for _, name := range listed {
		if w.patterns.Match(name.String()) {
			w.found = append(w.found, name)
		}
	}
	children, err := w.catalog.Namespaces(ctx, namespace)
	if err != nil {
		return err
	}
	return w.visitAll(ctx, children)
}
