package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/table"
)

// logReads is how many commits' manifests are read at once.
const logReads = 16

type logCommand struct {
	settings
	format string
	limit  int
	all    bool
}

// logLine is one commit.
type logLine struct {
	Snapshot    string    `json:"snapshot_id"`
	Parent      string    `json:"parent_id,omitempty"`
	CommittedAt time.Time `json:"committed_at"`
	Operation   string    `json:"operation"`
	SchemaID    int       `json:"schema_id"`
	Refs        []string  `json:"refs,omitempty"`
	// State is set with --all.
	State  feed.State     `json:"state,omitempty"`
	Author *change.Author `json:"author,omitempty"`
	feed.Touched
}

func newLogCommand() *cobra.Command {
	var c logCommand
	command := &cobra.Command{
		Use:   "log TABLE",
		Short: "List a table's commits, who made each, and what it touched",
		Long: `List a branch's commits, newest first, with the data and delete files that each added and removed.
The figures come from manifests: a rewritten row counts as removed and added, whether or not it changed.`,
		Args: needs(1, 1),
		RunE: c.run,
	}
	command.Flags().StringVar(&c.format, "format", "", listingFormatHelp)
	command.Flags().IntVarP(&c.limit, "limit", "n", 0, "list only the newest `N` commits")
	command.Flags().BoolVar(&c.all, "all", false, "also list staged and abandoned commits, and those of other branches")
	c.bind(command.Flags(), catalogSettings, branchSettings)
	return command
}

func (c *logCommand) run(command *cobra.Command, args []string) error {
	ctx := command.Context()
	list, err := newListing(command.OutOrStdout(), c.format, "SNAPSHOT", "COMMITTED (UTC)", "OPERATION", "DATA", "DELETES", "REFS", "AUTHOR")
	if err != nil {
		return err
	}
	opened, err := c.openFeed(ctx, args[0], currentVersion)
	if err != nil {
		return err
	}
	defer opened.Close()
	if c.limit <= 0 {
		c.limit = math.MaxInt
	}
	lines, err := c.lines(ctx, opened.Feed)
	if err != nil {
		return err
	}
	for _, line := range lines {
		refs := line.Refs
		if line.State != "" && line.State != feed.OnBranch {
			refs = append(slices.Clip(refs), "("+string(line.State)+")")
		}
		list.add(line, line.Snapshot, line.CommittedAt.Format(time.DateTime), line.Operation,
			describeFiles(line.AddedData, line.RemovedData), describeFiles(line.AddedDeletes, line.RemovedDeletes), strings.Join(refs, ", "), describeAuthor(line.Author))
	}
	return list.close()
}

func (c *logCommand) commits(ctx context.Context, source *feed.Feed) ([]feed.Commit, error) {
	if !c.all {
		return source.Commits(ctx, source.Defaults().Branch, change.SnapshotRef{}, c.limit)
	}
	commits, err := source.AllCommits(ctx, source.Defaults().Branch)
	return commits[:min(len(commits), c.limit)], err
}

func (c *logCommand) lines(ctx context.Context, source *feed.Feed) ([]logLine, error) {
	version, err := source.Table(ctx)
	if err != nil {
		return nil, err
	}
	commits, err := c.commits(ctx, source)
	if err != nil {
		return nil, err
	}
	refs, lines := refsBySnapshot(version), make([]logLine, len(commits))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(logReads)
	for i, commit := range commits {
		lines[i] = logLine{
			Snapshot: commit.Snapshot.String(), Parent: commit.Parent.String(), CommittedAt: commit.Time.UTC(),
			Operation: commit.Operation, SchemaID: commit.SchemaID, Refs: refs[commit.Snapshot.ID], State: commit.State, Author: commit.Author(),
		}
		reads.Go(func() (err error) {
			lines[i].Touched, err = source.Touched(ctx, commit)
			return err
		})
	}
	return lines, reads.Wait()
}

func refsBySnapshot(version *table.Table) map[int64][]string {
	refs := map[int64][]string{}
	for _, name := range slices.Sorted(maps.Keys(version.Refs())) {
		id := version.Refs()[name].SnapshotID
		refs[id] = append(refs[id], name)
	}
	return refs
}

// describeAuthor returns text such as "spark 4.1.2 app-20260304 ticket=OPS-7".
func describeAuthor(author *change.Author) string {
	if author == nil {
		return ""
	}
	parts := []string{author.Engine, author.EngineVersion, author.AppID}
	for _, name := range slices.Sorted(maps.Keys(author.Properties)) {
		parts = append(parts, fmt.Sprintf("%s=%.40s", name, author.Properties[name]))
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

// describeFiles returns text such as "+1,200 rows in 3 files, -40 rows in 1 file".
func describeFiles(added, removed feed.FileCount) string {
	var parts []string
	for i, count := range []feed.FileCount{added, removed} {
		if count.Files == 0 {
			continue
		}
		parts = append(parts, fmt.Sprintf("%c%s in %s", "+-"[i], plural(count.Rows, "row"), plural(count.Files, "file")))
	}
	if len(parts) == 0 {
		return "-"
	}
	return strings.Join(parts, ", ")
}
