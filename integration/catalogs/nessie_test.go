//go:build servers

package catalogs

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
)

type reference struct {
	Type string `json:"type"`
	Name string `json:"name"`
	Hash string `json:"hash"`
}

// nessie calls Nessie's own API, and returns the reference in its answer.
func (s suite) nessie(t *testing.T, method, path string, body any) reference {
	t.Helper()
	var answer struct{ Reference reference }
	require.NoError(t, json.Unmarshal(send(t, method, s.reader["uri"]+"/trees"+path, body), &answer))
	return answer.Reference
}

func send(t *testing.T, method, address string, body any) []byte {
	t.Helper()
	text, err := json.Marshal(body)
	require.NoError(t, err)
	if body == nil {
		text = nil
	}
	request, err := http.NewRequestWithContext(t.Context(), method, address, bytes.NewReader(text))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err = io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", text)
	return text
}

// ancestry returns the head and its ancestors, oldest first.
func ancestry(t *testing.T, version *table.Table) (line []*table.Snapshot, ids []int64) {
	t.Helper()
	snapshot, err := version.History().Head(t.Context(), "")
	for ; snapshot != nil; snapshot, err = version.History().Parent(t.Context(), snapshot) {
		line, ids = append([]*table.Snapshot{snapshot}, line...), append([]int64{snapshot.Ref.ID}, ids...)
	}
	require.NoError(t, err)
	return line, ids
}

func (s suite) nessieHistory(t *testing.T) {
	ctx := t.Context()
	// A table of the same name that was dropped is no part of the history.
	s.python.create(t, "log.before", 99)
	s.python.do(t, "drop", "log.before", nil)
	s.nessie(t, http.MethodPost, "?type=TAG&name=early", s.nessie(t, http.MethodGet, "/main", nil))
	want := []int64{s.python.create(t, "log.before", 1, 2).Snapshot}
	s.nessie(t, http.MethodPost, "?type=TAG&name=first", s.nessie(t, http.MethodGet, "/main", nil))
	between := time.Now()
	want = append(want, s.python.append(t, "log.before", 3).Snapshot)
	// PyIceberg leaves out last-column-id, which this Nessie demands.
	send(t, http.MethodPost, s.writer["uri"]+"/v1/main/namespaces/log/tables/before", json.RawMessage(`{"requirements": [], "updates": [
		{"action": "add-schema", "last-column-id": 3, "schema": {"type": "struct", "schema-id": 1, "fields": [
			{"id": 1, "name": "id", "type": "long", "required": false}, {"id": 2, "name": "note", "type": "string", "required": false},
			{"id": 3, "name": "extra", "type": "string", "required": false}]}},
		{"action": "set-current-schema", "schema-id": -1}]}`))
	s.python.do(t, "rename", "log.before", "log.after")
	want = append(want, s.python.do(t, "delete", "log.after", "id = 1").Snapshot, s.python.append(t, "log.after", 4).Snapshot)

	for _, uri := range []string{s.reader["uri"], s.writer["uri"]} {
		fresh := func() table.History { return load(t, s.open(t, properties{"uri": uri}), "log.after").History() }
		line, ids := ancestry(t, load(t, s.open(t, properties{"uri": uri}), "log.after"))
		require.Equal(t, want, ids, uri)
		require.False(t, line[0].Parent.Valid)
		require.Len(t, line[1].Schema.Fields, 2, "the column came after this commit")
		require.Len(t, line[2].Schema.Fields, 3)
		for _, ref := range []change.SnapshotRef{line[1].Ref, {ID: want[1], Valid: true}} {
			found, err := fresh().Snapshot(ctx, ref)
			require.NoError(t, err)
			require.Equal(t, line[1].Ref, found.Ref)
			require.Equal(t, line[1].Parent, found.Parent)
		}
		history := fresh()
		tagged, err := history.Tag(ctx, "first")
		require.NoError(t, err)
		require.Equal(t, want[0], tagged.Ref.ID)
		then, err := history.At(ctx, "", between)
		require.NoError(t, err)
		require.Equal(t, want[0], then.Ref.ID)
		_, err = history.Tag(ctx, "early")
		require.ErrorContains(t, err, "the table did not exist")
		for _, unknown := range []string{"no-such-tag", "1 + 1", "12%"} {
			tagged, err = history.Tag(ctx, unknown)
			require.NoError(t, err)
			require.Nil(t, tagged)
		}
		unknown, err := history.Snapshot(ctx, change.SnapshotRef{ID: 42, Valid: true})
		require.NoError(t, err)
		require.Nil(t, unknown)
	}
}

func (s suite) nessieBranches(t *testing.T) {
	const name, branch = "forks.orders", "team/dev"
	base := s.python.create(t, name, 1).Snapshot
	fork := s.nessie(t, http.MethodGet, "/main", nil)
	s.nessie(t, http.MethodPost, "?type=BRANCH&name="+url.QueryEscape(branch), fork)
	onBranch := properties{"uri": s.writer["uri"] + "/team%1Fdev"}
	other := startWriter(t, merged(s.writer, onBranch))
	want := []int64{base, other.append(t, name, 2).Snapshot, other.append(t, name, 3).Snapshot}

	catalog := s.open(t, nil)
	for _, version := range []*table.Table{load(t, s.open(t, properties{"ref": branch}), name), load(t, catalog, name+"@"+branch), load(t, s.open(t, onBranch), name)} {
		_, ids := ancestry(t, version)
		require.Equal(t, want, ids)
		_, err := version.History().Head(t.Context(), "main")
		require.ErrorContains(t, err, "add @main")
	}
	load(t, s.open(t, merged(onBranch, properties{"ref": branch})), name)
	_, err := s.open(t, properties{"uri": s.writer["uri"], "ref": branch}).Tables(t.Context(), []string{"forks"})
	require.ErrorContains(t, err, "end the uri in /iceberg/team%1Fdev")
	_, err = s.open(t, properties{"ref": "typo"}).Load(t.Context(), nameOf(t, name), nil)
	require.ErrorContains(t, err, "no such branch")
	require.NotErrorIs(t, err, watcher.ErrNoTable)

	// A merge is one commit of main.
	source := s.nessie(t, http.MethodGet, "/"+url.PathEscape(branch)+"@", nil)
	s.nessie(t, http.MethodPost, "/main@"+fork.Hash+"/history/merge", properties{"fromRefName": branch, "fromHash": source.Hash})
	polls := watcher.New(watcher.Options{Grace: time.Millisecond})
	defer polls.Close()
	watch := polls.Watch(catalog, nameOf(t, name), 20*time.Millisecond)
	afterMerge, err := watch.Current(t.Context())
	require.NoError(t, err)
	line, ids := ancestry(t, afterMerge)
	require.Equal(t, []int64{base, want[2]}, ids)

	// Assigning the branch an older commit is a rollback, and a cursor on the abandoned one still resolves.
	s.nessie(t, http.MethodPut, "/main@"+s.nessie(t, http.MethodGet, "/main", nil).Hash+"?type=BRANCH", fork)
	rolledBack, err := watch.Next(t.Context(), afterMerge)
	require.NoError(t, err)
	_, ids = ancestry(t, rolledBack)
	require.Equal(t, []int64{base}, ids)
	abandoned, err := load(t, s.open(t, nil), name).History().Snapshot(t.Context(), line[1].Ref)
	require.NoError(t, err)
	require.Equal(t, base, abandoned.Parent.ID)
}

// nessieSigns reads a table's history with no keys at all.
func (s suite) nessieSigns(t *testing.T) {
	const name = "signed.orders"
	s.python.create(t, name, 1)
	s.python.append(t, name, 2)
	changes, complaint, err := rig.Run(t, "changes", name, "--from", "earliest", "--catalog", strings.Replace(s.reader["uri"], "/api/v2", "/iceberg", 1))
	require.NoError(t, err, complaint)
	require.Regexp(t, "(?s)row 1.*row 2", changes)
}
