package glue

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/internal/storage/storagetest"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/versions"
)

func TestMain(m *testing.M) {
	storagetest.ForgetCloudSettings()
	retry.Request.First = time.Millisecond
	os.Exit(m.Run())
}

func named(table string) watcher.Name {
	return watcher.Name{Namespace: []string{"Sales"}, Table: table}
}

// serve answers each operation with what handle returns: a body, or the type of an exception.
func serve(t *testing.T, handle func(operation string, request object) any) *Catalog {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request object
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		assert.Equal(t, "123456789012", request["CatalogId"])
		assert.Contains(t, r.Header.Get("Authorization"), "/eu-west-1/glue/aws4_request")
		body := handle(strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue."), request)
		if exception, failed := body.(string); failed {
			w.WriteHeader(http.StatusBadRequest)
			body = object{"__type": "com.amazonaws.glue#" + exception, "Message": "no"}
		}
		assert.NoError(t, json.NewEncoder(w).Encode(body))
	}))
	t.Cleanup(server.Close)
	catalog, err := Open(t.Context(), map[string]string{
		"uri": "glue://eu-west-1/123456789012", "glue.endpoint": server.URL, "glue.access-key-id": "id", "glue.secret-access-key": "secret",
	}, table.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = catalog.Close() })
	return catalog
}

func TestExceptionsHaveReasons(t *testing.T) {
	for exception, reason := range map[string]change.Reason{
		"EntityNotFoundException": change.NotFound, "AccessDeniedException": change.Denied, "UnrecognizedClientException": change.Denied,
		"ThrottlingException": change.Unavailable, "InvalidInputException": change.InvalidArgument,
	} {
		_, err := serve(t, func(string, object) any { return exception }).Load(t.Context(), named("orders"), nil)
		require.Equal(t, reason, change.ReasonOf(err), exception)
		if reason == change.Denied {
			require.ErrorContains(t, err, "glue:GetTable")
		}
	}
}

func TestAListingIsUsedOnlyWhereItSavesRequests(t *testing.T) {
	var requests atomic.Int64
	catalog := serve(t, func(_ string, request object) any {
		requests.Add(1)
		assert.Equal(t, "sales", request["DatabaseName"])
		if request["NextToken"] == nil {
			return object{"NextToken": "more", "TableList": []object{{"Name": "csv"}}}
		}
		return object{"TableList": []object{{"Name": "orders", "Parameters": object{"table_type": "ICEBERG", "metadata_location": "s3://lake/1"}}}}
	})
	locations, err := catalog.Locations(t.Context(), []watcher.Name{named("ORDERS"), named("csv"), named("absent")})
	require.NoError(t, err)
	require.Equal(t, []string{"s3://lake/1", "", ""}, locations)
	locations, err = catalog.Locations(t.Context(), []watcher.Name{named("orders"), named("csv")})
	require.NoError(t, err)
	require.Equal(t, []string{"", ""}, locations)
	require.EqualValues(t, 2, requests.Load())

	others, err := catalog.Others(t.Context(), []string{"sales"})
	require.NoError(t, err)
	require.Equal(t, "[sales.csv]", fmt.Sprint(others))
}

func TestATagNeverOverwritesACommit(t *testing.T) {
	folder := t.TempDir()
	first, second := versions.Version{Folder: folder, Number: 1, Snapshot: 7}, versions.Version{Folder: folder, Number: 2, Snapshot: 7}
	locations := []string{first.Write(t), second.Write(t)}
	var version atomic.Int64
	committed := make(chan object, 1)
	catalog := serve(t, func(operation string, request object) any {
		switch {
		case operation == "GetTable":
			return object{"Table": object{
				"Name": "orders", "Owner": "me", "CreatedBy": "glue", "VersionId": fmt.Sprint(version.Load()),
				"Parameters": object{"table_type": "ICEBERG", "metadata_location": locations[version.Load()], "theirs": "kept"},
			}}
		case request["VersionId"] == "0":
			version.Store(1)
			return "ConcurrentModificationException"
		default:
			committed <- request["TableInput"].(object)
			return object{}
		}
	})
	require.NoError(t, catalog.SetTags(t.Context(), named("orders"), first.Parse(t).UUID(), map[string]watcher.Tag{"keep": {Snapshot: 7}}, nil))
	input := <-committed
	location := input["Parameters"].(object)["metadata_location"].(string)
	require.Equal(t, object{"Name": "orders", "Owner": "me", "Parameters": object{
		"table_type": "ICEBERG", "metadata_location": location, "previous_metadata_location": second.Location(), "theirs": "kept",
	}}, input)
	tagged, err := table.Open(t.Context(), location, table.Options{})
	require.NoError(t, err)
	require.Equal(t, map[string]table.Ref{"main": {SnapshotID: 7}, "keep": {SnapshotID: 7, Tag: true}}, tagged.Refs())
	text, err := os.ReadFile(location)
	require.NoError(t, err)
	require.Contains(t, string(text), `"unknown-field":9007199254740993`)
	files, err := os.ReadDir(folder + "/metadata")
	require.NoError(t, err)
	require.Len(t, files, 3, "the file of the lost attempt is removed")
}

func TestFilesAreSignedForTheCatalogsRegion(t *testing.T) {
	version := versions.Version{Folder: "s3://lake/orders", Number: 1}
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Contains(t, r.Header.Get("Authorization"), "/eu-west-1/s3/aws4_request")
		_, _ = w.Write(version.JSON())
	}))
	defer store.Close()
	t.Setenv("AWS_ENDPOINT_URL_S3", store.URL)
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	var asked atomic.Int64
	_, err := serve(t, func(string, object) any {
		if asked.Add(1) == 1 {
			return "ThrottlingException"
		}
		return object{"Table": object{"Parameters": object{"table_type": "ICEBERG", "metadata_location": version.Location()}}}
	}).Load(t.Context(), named("orders"), nil)
	require.NoError(t, err)
}
