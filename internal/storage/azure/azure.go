// Package azure is the client of Azure Blob Storage and of Data Lake Storage Gen2.
// Both are reached through the Blob service, which every account has.
package azure

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage/object"
	"github.com/feedd/feedd/internal/text/property"
)

// apiVersion is older than the SDK's, which emulators and the national clouds may not know yet.
const apiVersion = "2021-12-02"

type bucket struct{ client *container.Client }

// New returns a client of "container@account.dfs.core.windows.net", or of a bare container. It makes no request.
func New(authority string, properties property.Map, pools *object.Pools) (object.Bucket, error) {
	name, host, _ := strings.Cut(authority, "@")
	a, err := accountOf(strings.ToLower(host), properties)
	if err != nil {
		return nil, err
	}
	transport, err := pools.Client(object.Network{})
	if err != nil {
		return nil, err
	}
	options := &container.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport: transport, Retry: policy.RetryOptions{MaxRetries: -1}, PerCallPolicies: []policy.Policy{editing(portable)},
	}}
	client, err := connect(a.endpoint+"/"+url.PathEscape(name), a, properties, options)
	return bucket{client}, err
}

// editing changes a request before the SDK signs it.
type editing func(*http.Request) error

func (edit editing) Do(request *policy.Request) (*http.Response, error) {
	if err := edit(request.Raw()); err != nil {
		return nil, err
	}
	return request.Next()
}

// portable sets the version, and restores the slashes of a blob's name, which the SDK escapes.
func portable(request *http.Request) error {
	request.Header["x-ms-version"] = []string{apiVersion} // The SDK writes this key in lower case.
	request.URL.RawPath = strings.ReplaceAll(request.URL.RawPath, "%2F", "/")
	return nil
}

// describe keeps none of the SDK's text, which quotes the URL and the answer. Nil stays nil.
func describe(err error) error {
	if err == nil {
		return nil
	}
	refusal, refused := errors.AsType[*azcore.ResponseError](err)
	if !refused {
		return object.Broken(err)
	}
	e := object.Refusal(refusal.RawResponse, refusal.ErrorCode)
	switch e.Code {
	case "ContainerNotFound":
		return e.NoBucket()
	case "BlobAlreadyExists", "PathAlreadyExists":
		e.Status = http.StatusPreconditionFailed
	// Another writer's commit discards the blocks of this one.
	case "InvalidBlockList":
		e.Reason = change.Unavailable
	case "AuthenticationFailed", "InvalidAuthenticationInfo":
		e.Reason, e.Detail = change.Denied, "the account key, SAS or token is wrong or has lapsed"
	// A private container hides from a request without credentials.
	case "ResourceNotFound", "PublicAccessNotPermitted", "NoAuthenticationInformation":
		e.Reason, e.Detail = change.Denied, "the container is not public, or does not exist: give credentials"
	case "BlobArchived", "BlobBeingRehydrated":
		e.Reason, e.Detail = change.Unsupported, "the blob is archived: rehydrate it"
	}
	return e
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func (b bucket) Get(ctx context.Context, key string, part object.Part) (*object.Body, error) {
	var response *http.Response
	// The service cannot count from the end.
	options := &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: max(part.Offset, 0), Count: part.Length}}
	download, err := b.client.NewBlobClient(key).DownloadStream(policy.WithCaptureResponse(ctx, &response), options)
	if err != nil {
		return nil, describe(err)
	}
	return object.NewBody(download.Body, response)
}

func (b bucket) Head(ctx context.Context, key string) (object.Entry, error) {
	found, err := b.client.NewBlobClient(key).GetProperties(ctx, nil)
	return object.Entry{Key: key, Size: valueOf(found.ContentLength), Modified: valueOf(found.LastModified)}, describe(err)
}

func (b bucket) List(ctx context.Context, prefix, token string) ([]object.Entry, string, error) {
	options := &container.ListBlobsHierarchyOptions{}
	if prefix != "" {
		options.Prefix = &prefix
	}
	if token != "" {
		options.Marker = &token
	}
	page, err := b.client.NewListBlobsHierarchyPager("/", options).NextPage(ctx)
	if err != nil {
		return nil, "", describe(err)
	}
	// The SDK reads any page, even a proxy's, as an empty listing.
	if page.Segment == nil {
		return nil, "", object.BadSetting("the answer is not a listing of Azure Storage: check the endpoint")
	}
	var entries []object.Entry
	for _, file := range page.Segment.BlobItems {
		about := valueOf(file.Properties)
		entries = append(entries, object.Entry{Key: valueOf(file.Name), Size: valueOf(about.ContentLength), Modified: valueOf(about.LastModified)})
	}
	for _, folder := range page.Segment.BlobPrefixes {
		entries = append(entries, object.Entry{Key: valueOf(folder.Name)})
	}
	return entries, valueOf(page.NextMarker), nil
}

func (b bucket) Put(ctx context.Context, key string, content *io.SectionReader, exclusive bool) error {
	var conditions *blob.AccessConditions
	if exclusive {
		conditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	client := b.client.NewBlockBlobClient(key)
	if content.Size() <= object.PartSize {
		_, err := client.Upload(ctx, streaming.NopCloser(content), &blockblob.UploadOptions{AccessConditions: conditions})
		return describe(err)
	}
	ids, err := stageBlocks(ctx, client, object.Split(content))
	if err != nil {
		return err
	}
	_, err = client.CommitBlockList(ctx, ids, &blockblob.CommitBlockListOptions{AccessConditions: conditions})
	return describe(err)
}

// stageBlocks returns the blocks' IDs. They are random, so that two writers' never mix.
func stageBlocks(ctx context.Context, client *blockblob.Client, parts []*io.SectionReader) ([]string, error) {
	upload, ids := rand.Text()[:24], make([]string, len(parts))
	for i := range ids {
		ids[i] = base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s%06d", upload, i))
	}
	return ids, object.SendParts(ctx, parts, func(ctx context.Context, i int, part *io.SectionReader) error {
		_, err := client.StageBlock(ctx, ids[i], streaming.NopCloser(part), nil)
		return describe(err)
	})
}

func (b bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.NewBlobClient(key).Delete(ctx, nil)
	return describe(err)
}

func (b bucket) Permission(action object.Action) string {
	return map[object.Action]string{
		object.Read:   `the role Storage Blob Data Reader, or "r" in a SAS`,
		object.List:   `the role Storage Blob Data Reader, or "l" in a SAS`,
		object.Write:  `the role Storage Blob Data Contributor, or "w" in a SAS`,
		object.Delete: `the role Storage Blob Data Contributor, or "d" in a SAS`,
	}[action]
}
