package grpc

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding/protobuf"
	"github.com/feedd/feedd/internal/text/names"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

// feedOf returns a table's feed, if the caller has the right to it.
func (s *service) feedOf(ctx context.Context, table string, admin bool) (*feed.Feed, error) {
	if err := s.permit(ctx, table, admin); err != nil {
		return nil, err
	}
	if f, found := s.tables.Feed(table); found {
		return f, nil
	}
	if err := s.tables.Unlisted(table); err != nil {
		return nil, err
	}
	return nil, change.Errorf(change.NotFound, "this server has no table %.200q%s", table, names.Suggestion(table, s.readable(ctx)))
}

// readable returns the names of the tables that the caller may read, in order.
func (s *service) readable(ctx context.Context) (tables []string) {
	for _, f := range s.tables.Feeds() {
		if s.authorize(ctx, f.Name(), toRead) == nil {
			tables = append(tables, f.Name())
		}
	}
	slices.Sort(tables)
	return tables
}

func (s *service) ListTables(ctx context.Context, request *feeddv1.ListTablesRequest) (*feeddv1.ListTablesResponse, error) {
	size, last, err := readPage[string](request)
	if err != nil {
		return nil, err
	}
	tables := slices.DeleteFunc(s.readable(ctx), func(name string) bool { return name <= last })
	response := new(feeddv1.ListTablesResponse)
	if len(tables) > size {
		tables = tables[:size]
		response.NextPageToken, err = pageToken(tables[size-1])
	}
	for _, name := range tables {
		response.Tables = append(response.Tables, &feeddv1.Table{Name: name})
	}
	return response, err
}

func (s *service) DescribeTable(ctx context.Context, request *feeddv1.DescribeTableRequest) (*feeddv1.DescribeTableResponse, error) {
	f, err := s.feedOf(ctx, request.GetTable(), toRead)
	if err != nil {
		return nil, err
	}
	description, err := f.Describe(ctx)
	if err != nil {
		return nil, err
	}
	return &feeddv1.DescribeTableResponse{
		Table: &feeddv1.Table{Name: f.Name()}, Uuid: uuid.UUID(description.Table.UUID()).String(),
		FormatVersion: int32(description.Table.FormatVersion()), Schema: protobuf.SchemaMessage(description.Schema),
		Head: commitMessage(description.Head), Oldest: commitMessage(description.Oldest),
	}, nil
}

func (s *service) ListCommits(ctx context.Context, request *feeddv1.ListCommitsRequest) (*feeddv1.ListCommitsResponse, error) {
	f, err := s.feedOf(ctx, request.GetTable(), toRead)
	if err != nil {
		return nil, err
	}
	size, last, err := readPage[change.SnapshotRef](request)
	if err != nil {
		return nil, err
	}
	commits, err := f.Commits(ctx, cmp.Or(request.GetBranch(), f.Defaults().Branch), last, size+1)
	if err != nil {
		return nil, err
	}
	response := new(feeddv1.ListCommitsResponse)
	if len(commits) > size {
		commits = commits[:size]
		response.NextPageToken, err = pageToken(commits[size-1].Snapshot)
	}
	for _, commit := range commits {
		response.Commits = append(response.Commits, commitMessage(&commit))
	}
	return response, err
}

func commitMessage(commit *feed.Commit) *feeddv1.Commit {
	if commit == nil {
		return nil
	}
	return &feeddv1.Commit{
		SnapshotId: commit.Snapshot.ID, ParentSnapshotId: protobuf.SnapshotID(commit.Parent), SequenceNumber: commit.Sequence,
		CommitTime: timestamppb.New(commit.Time), Operation: commit.Operation, Summary: commit.Summary(),
		Author: protobuf.AuthorMessage(commit.Author()),
	}
}
