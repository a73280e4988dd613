// Package glue is the client of the AWS Glue Data Catalog's own API.
//
// Tables of one database share a listing where that takes fewer requests than asking for each.
package glue

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/property"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/pointer"
	"github.com/feedd/feedd/watcher/internal/web"
)

// errAbsent is Glue's own word that a database or a table does not exist.
var errAbsent = errors.New("no such entity")

// Catalog is a Glue Data Catalog. It is a [watcher.Catalog], a [watcher.Lister], a [watcher.Mixed], a [watcher.Normalizer] and a [watcher.Tagger].
type Catalog struct {
	client   *web.Client
	endpoint string
	id       string
	opener   *pointer.Opener

	mu    sync.Mutex
	pages map[string]int // how many requests each database's last listing took
}

type object = map[string]any

// Open returns the catalog that the "glue." and "client." properties describe. It makes no request.
// The property "uri" may be glue://REGION or glue://REGION/CATALOG-ID.
func Open(ctx context.Context, properties map[string]string, options table.Options) (*Catalog, error) {
	given := property.Map(properties)
	var region, id string
	if address, ok := strings.CutPrefix(given.First("uri"), "glue:"); ok {
		region, id, _ = strings.Cut(strings.Trim(address, "/"), "/")
	}
	signer, err := web.NewSigner(ctx, given, "glue.", "glue", region)
	if err != nil {
		return nil, err
	}
	endpoint := cmp.Or(given.First("glue.endpoint"), os.Getenv("AWS_ENDPOINT_URL_GLUE"), os.Getenv("AWS_ENDPOINT_URL"), endpointIn(signer.Region))
	client, endpoint, err := web.New("Glue", endpoint, property.Merge(given, map[string]string{"rest.auth.type": "none"}), signer)
	if err != nil {
		return nil, err
	}
	options.Properties = signer.StorageDefaults(options.Properties)
	return &Catalog{client: client, endpoint: endpoint + "/", id: cmp.Or(given.First("glue.id"), id), opener: pointer.NewOpener(options), pages: map[string]int{}}, nil
}

func endpointIn(region string) string {
	if strings.HasPrefix(region, "cn-") {
		return "https://glue." + region + ".amazonaws.com.cn"
	}
	return "https://glue." + region + ".amazonaws.com"
}

// Close implements [watcher.Catalog].
func (c *Catalog) Close() error { return c.client.Close() }

// Normalize implements [watcher.Normalizer].
func (c *Catalog) Normalize(name watcher.Name) watcher.Name { return pointer.Lower(name) }

// Load implements [watcher.Catalog].
func (c *Catalog) Load(ctx context.Context, name watcher.Name, known *table.Table) (*table.Table, error) {
	_, parameters, err := c.table(ctx, name)
	if err != nil {
		return nil, err
	}
	return c.opener.OpenParameters(ctx, name, parameters, known)
}

func (c *Catalog) table(ctx context.Context, name watcher.Name) (fields map[string]json.RawMessage, parameters pointer.Parameters, err error) {
	database, err := pointer.Database(name)
	if err != nil {
		return nil, nil, err
	}
	var answer struct{ Table map[string]json.RawMessage }
	request := c.request("GetTable", fmt.Sprintf("load table %q", name), object{"DatabaseName": database, "Name": strings.ToLower(name.Table)})
	switch err := c.call(ctx, request, &answer); {
	case errors.Is(err, errAbsent):
		return nil, nil, pointer.Missing(name, c.client.Name)
	case err != nil:
		return nil, nil, err
	case answer.Table == nil || answer.Table["Parameters"] != nil && json.Unmarshal(answer.Table["Parameters"], &parameters) != nil:
		return nil, nil, c.client.Malformed(request)
	}
	return answer.Table, parameters, nil
}

func (c *Catalog) request(operation, action string, body object) web.Request {
	if c.id != "" {
		body["CatalogId"] = c.id
	}
	return web.Request{
		Action: action + " (glue:" + operation + ")", Method: http.MethodPost, URL: c.endpoint, Body: body, Commit: operation == "UpdateTable",
		Header: http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {"AWSGlue." + operation}},
	}
}

// call reads the reason from an error's type, since Glue answers nearly all with status 400.
func (c *Catalog) call(ctx context.Context, request web.Request, into any) error {
	response, err := c.client.Do(ctx, request)
	if err != nil {
		return err
	}
	if response.Status == http.StatusOK {
		return c.client.Decode(request, response, into)
	}
	switch strings.TrimSuffix(web.ProblemOf(response).Type, "Exception") {
	case "EntityNotFound":
		return errAbsent
	case "ConcurrentModification":
		return c.client.RefusalAs(change.Conflict, request, response)
	case "AccessDenied", "UnrecognizedClient", "InvalidSignature", "IncompleteSignature", "ExpiredToken", "GlueEncryption":
		return c.client.RefusalAs(change.Denied, request, response)
	case "Throttling", "OperationTimeout", "InternalService", "ResourceNotReady", "FederationSourceRetryable":
		return c.client.RefusalAs(change.Unavailable, request, response)
	default:
		return c.client.Refusal(request, response)
	}
}
