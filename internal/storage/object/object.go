// Package object is the contract between package storage and the client of one object store.
//
// A client makes one attempt at one request, and describes a failure as an
// [*Error] that holds no secret. Package storage retries, renews credentials,
// merges ranges, checks answers and words the errors.
package object

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// Bucket is a client of one bucket or container. It is safe for concurrent use.
type Bucket interface {
	Get(ctx context.Context, key string, part Part) (*Body, error)
	Head(ctx context.Context, key string) (Entry, error)
	// List returns one page of the keys and folders directly under a prefix, and the next page's token or "".
	List(ctx context.Context, prefix, token string) ([]Entry, string, error)
	// Put makes the object appear whole or not at all. If exclusive, one that exists fails it with status 412.
	Put(ctx context.Context, key string, content *io.SectionReader, exclusive bool) error
	Delete(ctx context.Context, key string) error
	// Permission names what the store's access rules must grant for an action.
	Permission(action Action) string
}

// Action is a kind of request, as a verb.
type Action string

// The actions.
const (
	Read   Action = "read"
	List   Action = "list"
	Write  Action = "write"
	Delete Action = "delete"
)

// PartSize is the size above which an upload goes in parts, each retried on its own.
const PartSize = 32 << 20

// Entry is an object, or a folder if its key ends in a slash.
type Entry struct {
	Key      string
	Size     int64
	Modified time.Time
}

// Part is a range of an object. The zero value is all of it. A negative offset asks
// for the last Length bytes, which a store that cannot count from the end answers with the first.
type Part struct{ Offset, Length int64 }

// Header returns the value of HTTP's Range header, or "" for the whole object.
func (p Part) Header() string {
	switch {
	case p.Length == 0:
		return ""
	case p.Offset < 0:
		return fmt.Sprintf("bytes=-%d", p.Length)
	default:
		return fmt.Sprintf("bytes=%d-%d", p.Offset, p.Offset+p.Length-1)
	}
}

// Body is the answer to a Get, which need not be the part that was asked for.
type Body struct {
	io.ReadCloser
	// Offset and Length place the body in an object of Size bytes. Length and Size are -1 if the store does not say.
	Offset, Length, Size int64
	Modified             time.Time
}

// NewBody describes a successful response. It closes the response if it fails.
func NewBody(content io.ReadCloser, response *http.Response) (*Body, error) {
	body := &Body{ReadCloser: content, Length: response.ContentLength, Size: response.ContentLength}
	body.Modified, _ = http.ParseTime(response.Header.Get("Last-Modified"))
	placed := response.Header.Get("Content-Range")
	if placed == "" && response.StatusCode != http.StatusPartialContent {
		return body, nil
	}
	var last int64
	_, err := fmt.Sscanf(placed, "bytes %d-%d/%d", &body.Offset, &last, &body.Size)
	switch {
	case strings.HasSuffix(placed, "/0"):
		body.Offset, body.Length, body.Size = 0, 0, 0
	case err != nil || body.Offset < 0 || last < body.Offset || last >= body.Size:
		_ = content.Close()
		return nil, &Error{Detail: "the store's answer does not say which bytes it holds"}
	default:
		body.Length = last + 1 - body.Offset
	}
	return body, nil
}
