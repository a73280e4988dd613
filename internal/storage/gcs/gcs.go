// Package gcs is the client of Google Cloud Storage. It speaks the five calls of
// the JSON API that feedd needs, which spares the binary Google's gRPC client.
package gcs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/bearer"
	"github.com/feedd/feedd/internal/storage/object"
	"github.com/feedd/feedd/internal/text/property"
)

type bucket struct {
	client         *http.Client
	endpoint, name string
	// payer is the project that pays for requests, if the bucket's own does not.
	payer string
	// tokens is nil for requests that are not to be authorized.
	tokens *bearer.Cache
}

// New returns a client of the named bucket. It makes no request.
func New(name string, properties property.Map, pools *object.Pools) (object.Bucket, error) {
	b := &bucket{name: name, payer: properties.First("gcs.user-project")}
	endpoint, emulated, err := endpointOf(properties)
	if err != nil {
		return nil, err
	}
	b.endpoint = endpoint
	requesterPays, err := object.Bool(properties, "gcs.requester-pays", false)
	if err != nil {
		return nil, err
	}
	if requesterPays {
		b.payer = cmp.Or(b.payer, properties.First("gcs.project-id"))
	}
	if b.tokens, err = tokensOf(properties, emulated); err != nil {
		return nil, err
	}
	b.client, err = pools.Client(object.Network{})
	return b, err
}

func endpointOf(properties property.Map) (endpoint string, emulated bool, err error) {
	configured, emulator := properties.First("gcs.service.host", "gcs.endpoint"), os.Getenv("STORAGE_EMULATOR_HOST")
	endpoint, err = object.Endpoint("gcs.service.host", cmp.Or(configured, emulator, "https://storage.googleapis.com"))
	return strings.TrimSuffix(endpoint, "/storage/v1"), configured == "" && emulator != "", err
}

func (b *bucket) objects() string { return "/storage/v1/b/" + url.PathEscape(b.name) + "/o" }

func (b *bucket) object(key string) string { return b.objects() + "/" + url.PathEscape(key) }

type call struct {
	method, path string
	query        url.Values
	part         object.Part
	content      *io.SectionReader
}

func (b *bucket) send(ctx context.Context, c call) (*object.Body, error) {
	if b.payer != "" {
		c.query.Set("userProject", b.payer)
	}
	request, err := object.NewRequest(ctx, c.method, b.endpoint+c.path+"?"+c.query.Encode(), c.content)
	if err != nil {
		return nil, err
	}
	if b.tokens != nil {
		token, err := b.tokens.Get(ctx)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if c.part.Length > 0 {
		request.Header.Set("Range", c.part.Header())
	}
	if c.content != nil {
		request.Header.Set("Content-Type", "application/octet-stream")
	}
	// Otherwise an object that is marked as gzipped would come unpacked, and whole.
	if c.query.Get("alt") == "media" {
		request.Header.Set("Accept-Encoding", "gzip")
	}
	return object.Send(b.client, request, refusal)
}

// refusal reads an error, which is JSON but for a download, where it is a sentence.
func refusal(response *http.Response, body []byte) *object.Error {
	var answer struct {
		Error struct{ Errors []struct{ Reason string } }
	}
	var code string
	if json.Unmarshal(body, &answer) == nil && len(answer.Error.Errors) > 0 {
		code = answer.Error.Errors[0].Reason
	}
	e := object.Refusal(response, code)
	switch body = bytes.ToLower(body); {
	case e.Status == http.StatusNotFound && bytes.Contains(body, []byte("bucket does not exist")):
		return e.NoBucket()
	case e.Status == http.StatusBadRequest && bytes.Contains(body, []byte("requester pays")):
		e.Reason, e.Detail = change.Denied, "the requester pays for this bucket: set gcs.user-project"
	}
	return e
}

func (b *bucket) Get(ctx context.Context, key string, part object.Part) (*object.Body, error) {
	return b.send(ctx, call{method: http.MethodGet, path: b.object(key), query: url.Values{"alt": {"media"}}, part: part})
}

type resource struct {
	Name    string
	Size    int64 `json:"size,string"`
	Updated time.Time
}

func (r resource) entry() object.Entry {
	return object.Entry{Key: r.Name, Size: r.Size, Modified: r.Updated}
}

func (b *bucket) Head(ctx context.Context, key string) (object.Entry, error) {
	content, err := object.Content(b.send(ctx, call{method: http.MethodGet, path: b.object(key), query: url.Values{}}))
	if err != nil {
		return object.Entry{}, err
	}
	var found resource
	if json.Unmarshal(content, &found) != nil || found.Name == "" {
		return object.Entry{}, notGCS()
	}
	return found.entry(), nil
}

func notGCS() error {
	return object.BadSetting("the answer is not one of Google Cloud Storage: check gcs.service.host")
}

func (b *bucket) List(ctx context.Context, prefix, token string) ([]object.Entry, string, error) {
	query := url.Values{"prefix": {prefix}, "delimiter": {"/"}, "fields": {"kind,nextPageToken,prefixes,items(name,size,updated)"}}
	if token != "" {
		query.Set("pageToken", token)
	}
	content, err := object.Content(b.send(ctx, call{method: http.MethodGet, path: b.objects(), query: query}))
	if err != nil {
		return nil, "", err
	}
	var page struct {
		Kind, NextPageToken string
		Prefixes            []string
		Items               []resource
	}
	if json.Unmarshal(content, &page) != nil || page.Kind != "storage#objects" {
		return nil, "", notGCS()
	}
	var entries []object.Entry
	for _, item := range page.Items {
		entries = append(entries, item.entry())
	}
	for _, folder := range page.Prefixes {
		entries = append(entries, object.Entry{Key: folder})
	}
	return entries, page.NextPageToken, nil
}

// Put sends an object of any size in one request, which the service allows.
func (b *bucket) Put(ctx context.Context, key string, content *io.SectionReader, exclusive bool) error {
	query := url.Values{"uploadType": {"media"}, "name": {key}}
	if exclusive {
		query.Set("ifGenerationMatch", "0")
	}
	_, err := object.Content(b.send(ctx, call{method: http.MethodPost, path: "/upload" + b.objects(), query: query, content: content}))
	return err
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	_, err := object.Content(b.send(ctx, call{method: http.MethodDelete, path: b.object(key), query: url.Values{}}))
	return err
}

func (b *bucket) Permission(action object.Action) string {
	return map[object.Action]string{
		object.Read:   "storage.objects.get",
		object.List:   "storage.objects.list",
		object.Write:  "storage.objects.create, and storage.objects.delete to replace a file",
		object.Delete: "storage.objects.delete",
	}[action]
}
