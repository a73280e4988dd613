package storage

import (
	"context"
	"io"
	"maps"

	"github.com/feedd/feedd/change"
)

// Options configures [New].
type Options struct {
	// Properties have Iceberg's names, such as "s3.endpoint". Unknown ones are ignored.
	Properties map[string]string
	// Vended is what a catalog gave for the table. It overrides Properties.
	Vended Vended
	// Renew asks the catalog again. It is called shortly before vended credentials lapse, and when the store refuses a request.
	Renew func(ctx context.Context) (Vended, error)
	// AllowLocal admits this machine's files. Leave it off for a table that is not itself local.
	AllowLocal bool
}

// New returns a store for every scheme. It is cheap: nothing connects before the first request.
func New(options Options) Store {
	objects := &remote{properties: maps.Clone(options.Properties), renewer: newRenewer(options), connect: connect}
	allowLocal := options.AllowLocal
	return Route(func(path string) (Store, string, error) {
		switch {
		case !IsLocal(path):
			return objects, path, nil
		case allowLocal:
			return local{}, path, nil
		default:
			return nil, "", change.Errorf(change.Denied, "%q is a local file, which only a local table may name", path)
		}
	})
}

// Route returns a store that hands each call to the store that pick chooses for its path, under the path that pick gives.
func Route(pick func(path string) (Store, string, error)) Store { return &router{pick} }

type router struct {
	pick func(path string) (Store, string, error)
}

func (r *router) Open(ctx context.Context, path string, sizeHint int64) (File, error) {
	store, path, err := r.pick(path)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, path, sizeHint)
}

func (r *router) ReadAll(ctx context.Context, path string, limit int64) ([]byte, error) {
	store, path, err := r.pick(path)
	if err != nil {
		return nil, err
	}
	return store.ReadAll(ctx, path, limit)
}

func (r *router) Stat(ctx context.Context, path string) (Info, error) {
	store, path, err := r.pick(path)
	if err != nil {
		return Info{}, err
	}
	return store.Stat(ctx, path)
}

func (r *router) List(ctx context.Context, dir string) ([]Info, error) {
	store, dir, err := r.pick(dir)
	if err != nil {
		return nil, err
	}
	return store.List(ctx, dir)
}

func (r *router) Create(ctx context.Context, path string, content io.ReadSeeker, exclusive bool) error {
	store, path, err := r.pick(path)
	if err != nil {
		return err
	}
	return store.Create(ctx, path, content, exclusive)
}

func (r *router) Delete(ctx context.Context, path string) error {
	store, path, err := r.pick(path)
	if err != nil {
		return err
	}
	return store.Delete(ctx, path)
}
