package storage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/feedd/feedd/internal/storage/object"
	"github.com/feedd/feedd/internal/storage/s3"
	"github.com/feedd/feedd/internal/text/property"
)

// remote is the store of every cloud's objects.
type remote struct {
	properties map[string]string
	renewer    *renewer
	connect    func(ctx context.Context, at address, properties property.Map, sign s3.Signer) (*client, error)
}

// parseFile is parseAddress for a file, which a bucket is not.
func parseFile(path string) (address, error) {
	at, err := parseAddress(path)
	if err == nil && at.key == "" {
		err = missingError(path)
	}
	return at, err
}

// get hands a part of an object to consume, again if the answer breaks off.
func (r *remote) get(ctx context.Context, at address, part object.Part, consume func(*object.Body) error) error {
	return r.request(ctx, object.Read, at, func(bucket object.Bucket) error {
		body, err := bucket.Get(ctx, at.key, part)
		if err != nil {
			return err
		}
		body.ReadCloser = meteredBody{ctx, body.ReadCloser}
		defer func() { _ = body.Close() }()
		return consume(body)
	})
}

// meteredBody counts bytes, and makes every failure one that is retried.
type meteredBody struct {
	ctx context.Context
	io.ReadCloser
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	count(b.ctx, 0, int64(n))
	if err != nil && !errors.Is(err, io.EOF) {
		err = object.Broken(err)
	}
	return n, err
}

func (r *remote) ReadAll(ctx context.Context, path string, limit int64) ([]byte, error) {
	at, err := parseFile(path)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	err = r.get(ctx, at, object.Part{}, func(body *object.Body) error {
		if body.Size > limit {
			return tooLargeError(path, limit)
		}
		content.Reset()
		content.Grow(int(min(max(body.Size, 0), maxRequestBytes)) + bytes.MinRead)
		n, err := content.ReadFrom(io.LimitReader(body, max(limit, limit+1)))
		switch {
		case err != nil:
			return err
		case n > limit:
			return tooLargeError(path, limit)
		case body.Size >= 0 && n != body.Size:
			return object.Broken(io.ErrUnexpectedEOF)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// Stat reads a byte, since the answer to HEAD has no body to tell a missing bucket or a lapsed token by.
func (r *remote) Stat(ctx context.Context, path string) (Info, error) {
	at, err := parseFile(path)
	if err != nil {
		return Info{}, err
	}
	var entry object.Entry
	err = r.get(ctx, at, object.Part{Length: 1}, func(body *object.Body) error {
		entry = object.Entry{Size: body.Size, Modified: body.Modified}
		// Reading to the end keeps the connection.
		_, err := io.Copy(io.Discard, io.LimitReader(body, 2))
		return err
	})
	if errors.Is(err, errNoSuchRange) || err == nil && entry.Size < 0 {
		entry, err = r.head(ctx, at)
	}
	if err != nil {
		return Info{}, err
	}
	return Info{Name: at.key[strings.LastIndex(at.key, "/")+1:], Size: entry.Size, Modified: entry.Modified}, nil
}

func (r *remote) head(ctx context.Context, at address) (entry object.Entry, err error) {
	err = r.request(ctx, object.Read, at, func(bucket object.Bucket) error {
		entry, err = bucket.Head(ctx, at.key)
		return err
	})
	return entry, err
}

func (r *remote) List(ctx context.Context, dir string) ([]Info, error) {
	at, err := parseAddress(strings.TrimSuffix(dir, "/") + "/")
	if err != nil {
		return nil, err
	}
	var children []Info
	for token, more := "", true; more; more = token != "" {
		err := r.request(ctx, object.List, at, func(bucket object.Bucket) error {
			entries, next, err := bucket.List(ctx, at.key, token)
			switch {
			case err != nil:
				return err
			case next != "" && next == token:
				return &object.Error{Detail: "the store's listing repeats a page"}
			}
			children, token = appendChildren(children, at.key, entries), next
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	// An empty object of a folder's name is a marker that some writers leave. The folder sorts first, and stays.
	slices.SortStableFunc(children, func(a, b Info) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(listOrder(a), listOrder(b)))
	})
	return slices.CompactFunc(children, func(a, b Info) bool { return a.Name == b.Name && a.Size == b.Size }), nil
}

func listOrder(info Info) int {
	if info.Dir {
		return 0
	}
	return 1
}

func appendChildren(children []Info, prefix string, entries []object.Entry) []Info {
	for _, entry := range entries {
		name, inside := strings.CutPrefix(entry.Key, prefix)
		name, folder := strings.CutSuffix(name, "/")
		if inside && name != "" {
			children = append(children, Info{Name: name, Size: entry.Size, Dir: folder, Modified: entry.Modified})
		}
	}
	return children
}

func (r *remote) Delete(ctx context.Context, path string) error {
	at, err := parseFile(path)
	if err == nil {
		err = r.request(ctx, object.Delete, at, func(bucket object.Bucket) error { return bucket.Delete(ctx, at.key) })
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
