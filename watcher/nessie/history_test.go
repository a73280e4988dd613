package nessie

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/testkit/tablewriter"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/versions"
)

// put is a commit to the one table of a fake server.
type put struct {
	versions.Version
	merge, collected bool
	// source is the commit of the log that a merge comes from.
	source int
	// file, if set, is a metadata file to point to instead.
	file string
}

// served returns the table's history as a server with that log shows it.
func served(t *testing.T, log ...put) table.History {
	t.Helper()
	type object = map[string]any
	folder := t.TempDir()
	var commits []object
	for i, p := range log {
		p.Folder = folder
		if p.file == "" {
			p.file = p.Write(t)
		}
		if p.collected {
			require.NoError(t, os.Remove(p.file))
		}
		parents := []string{"00"}
		if p.merge {
			parents = append(parents, fmt.Sprintf("%04d", p.source))
		}
		commits = append(commits, object{
			"commitMeta": object{"hash": fmt.Sprintf("%04d", i), "parentCommitHashes": parents},
			"operations": []object{{"type": "PUT", "key": key{[]string{"t"}}, "content": content{icebergTable, "id", p.file, p.SnapshotID()}}},
		})
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		parts := strings.Split(r.URL.Path, "/")
		at, err := strconv.Atoi(strings.TrimPrefix(parts[4], "@"))
		if err != nil {
			at = len(log) - 1
		}
		answer := object{"contents": commits[at]["operations"], "effectiveReference": commits[at]["commitMeta"]}
		if parts[5] == "history" {
			// One commit a page.
			skipped, _ := strconv.Atoi(r.FormValue("page-token"))
			if answer = (object{"logEntries": commits[at-skipped : at-skipped+1]}); skipped < at {
				answer["token"] = strconv.Itoa(skipped + 1)
			}
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(server.Close)
	catalog, err := Open(t.Context(), map[string]string{"uri": server.URL + "/api/v1"}, table.Options{})
	require.NoError(t, err)
	version, err := catalog.Load(t.Context(), watcher.Name{Table: "t"}, nil)
	require.NoError(t, err)
	return version.History()
}

func TestAForcedMergeIsToldFromAPlainOne(t *testing.T) {
	for source, forced := range []bool{true, false} {
		merge := put{Version: versions.Version{Number: 3}, merge: true, source: source, file: t.TempDir() + "/3.metadata.json"}
		require.NoError(t, os.WriteFile(merge.file, []byte(strings.Replace(string(merge.JSON()), `"name": "id"`, `"name": "other"`, 1)), 0o600))
		head, err := served(t, append(appended(1, 2), merge)...).Head(t.Context(), "")
		require.NoError(t, err)
		require.Equal(t, forced, head.Forked)
	}
}

func lineage(t *testing.T, log ...put) []string {
	t.Helper()
	return lineOf(t, served(t, log...))
}

// lineOf returns the head and its ancestors, newest first.
func lineOf(t *testing.T, history table.History) (line []string) {
	t.Helper()
	snapshot, err := history.Head(t.Context(), "")
	for ; snapshot != nil; snapshot, err = history.Parent(t.Context(), snapshot) {
		line = append(line, fmt.Sprintf("%s %s<-%s", snapshot.Operation, snapshot.Ref, snapshot.Parent))
		require.LessOrEqual(t, len(line), 10, "the history loops")
	}
	require.NoError(t, err)
	return line
}

func appended(numbers ...int64) (log []put) {
	for _, number := range numbers {
		log = append(log, put{Version: versions.Version{Number: number}})
	}
	return log
}

func TestParentsComeFromTheLog(t *testing.T) {
	require.Equal(t, []string{"append 3<-2", "append 2<-1", "append 1<-"}, lineage(t, appended(1, 1, 2, 2, 3)...))
}

// Nessie's Java client keeps whole histories in the metadata, and one Nessie commit may bring several snapshots.
func TestAParentInTheMetadataIsKept(t *testing.T) {
	writer := tablewriter.New(t, tablewriter.Options{Columns: "id long"})
	a, b, c := writer.Append(tablewriter.Row{"id": 1}), writer.Append(tablewriter.Row{"id": 2}), writer.Append(tablewriter.Row{"id": 3})
	own := put{Version: versions.Version{Snapshot: c}, file: writer.MetadataFile()}
	later := put{Version: versions.Version{Number: 4}}
	require.Equal(t, []string{
		fmt.Sprintf("append 4<-%d", c), fmt.Sprintf("append %d<-%d", c, b), fmt.Sprintf("append %d<-%d", b, a), fmt.Sprintf("append %d<-", a),
	}, lineage(t, own, later))
}

func TestARollbackInTheLogMakesNoLoop(t *testing.T) {
	require.Equal(t, []string{"append 1<-"}, lineage(t, appended(1, 2, 3, 1)...))
	require.Equal(t, []string{"append 4<-2", "append 2<-1", "append 1<-"}, lineage(t, appended(1, 2, 3, 2, 4)...))
}

func TestACollectedParentHasExpired(t *testing.T) {
	log := appended(1, 2, 3)
	log[0].collected = true
	require.Equal(t, []string{"append 3<-2", "append 2<-1"}, lineage(t, log...))
}

func TestAFileThatIsCollectedLaterIsForgotten(t *testing.T) {
	log := appended(1, 2, 3)
	log[0].Folder = t.TempDir()
	log[0].file = log[0].Write(t)
	history := served(t, log...)
	require.Len(t, lineOf(t, history), 3)
	require.NoError(t, os.Remove(log[0].file))
	history.(table.CatalogHistory).Forget()
	require.Equal(t, []string{"append 3<-2", "append 2<-1"}, lineOf(t, history))
	_, err := history.Tag(t.Context(), "0000")
	require.ErrorContains(t, err, "Nessie GC has removed")
}

func TestACompactionIsTrustedOnlyOnItsTrueParent(t *testing.T) {
	head := func(number int64, merge bool) string {
		return lineage(t, slices.Concat(appended(1), []put{{Version: versions.Version{Number: number, Operation: "replace"}, merge: merge}})...)[0]
	}
	require.Equal(t, "replace 2<-1", head(2, false))
	require.Equal(t, "overwrite 2<-1", head(2, true))
	require.Equal(t, "overwrite 3<-1", head(3, false))
}
