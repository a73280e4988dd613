// Package lake writes the benchmarks' tables once, keeps them in a cache folder, and commits their history again on demand.
package lake

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// layout is part of each table's folder name. Raise it when what is written changes.
const layout = 1

const indexFile = "bench.json"

// Table is a written table: a base snapshot, and branches that start from it.
type Table struct {
	Dir      string `json:"-"`
	Base     Commit
	Branches map[string][]Commit
}

// Commit is one snapshot, and what a feed must make of it.
type Commit struct {
	Snapshot int64
	// Version numbers the metadata file that first has it.
	Version int
	// Changes counts its row changes. An update is one.
	Changes    int64
	Compaction bool
	// Files names the data and delete files that it added.
	Files []string
}

// Changes sums the row changes of commits.
func Changes(commits []Commit) (sum int64) {
	for _, commit := range commits {
		sum += commit.Changes
	}
	return sum
}

// MetadataName returns the path, within a table's folder, of a metadata version.
func MetadataName(version int) string { return fmt.Sprintf("metadata/v%d.metadata.json", version) }

// recorder writes a table and its index.
type recorder struct {
	*tw.Writer
	table Table
	named map[string]bool
}

// cached returns the table of that name, and writes it first if the cache lacks it.
func cached(cache, name string, options tw.Options, write func(*recorder)) (Table, error) {
	table := Table{Dir: filepath.Join(cache, fmt.Sprintf("%s-v%d", name, layout))}
	index := filepath.Join(table.Dir, indexFile)
	if text, err := os.ReadFile(index); err == nil {
		return table, json.Unmarshal(text, &table)
	}
	fmt.Fprintln(os.Stderr, "writing", table.Dir)
	// The index is written last, so a folder without one is from an interrupted run.
	if err := os.RemoveAll(table.Dir); err != nil {
		return table, err
	}
	options.Seed = 1
	writer, err := tw.Create(table.Dir, options)
	if err != nil {
		return table, err
	}
	table.Branches = map[string][]Commit{}
	r := &recorder{Writer: writer, table: table, named: map[string]bool{}}
	if write(r); r.Err() != nil {
		return table, r.Err()
	}
	text, err := json.Marshal(r.table)
	if err != nil {
		return table, err
	}
	return r.table, os.WriteFile(index, text, 0o600)
}

// describe returns the commit that was just published.
func (r *recorder) describe(snapshot int64, changes int) Commit {
	commit := Commit{Snapshot: snapshot, Changes: int64(changes), Compaction: changes == 0}
	_, _ = fmt.Sscanf(filepath.Base(r.MetadataFile()), "v%d.metadata.json", &commit.Version)
	entries, _ := os.ReadDir(filepath.Join(r.Dir(), "data"))
	for _, entry := range entries {
		if !r.named[entry.Name()] {
			r.named[entry.Name()], commit.Files = true, append(commit.Files, entry.Name())
		}
	}
	return commit
}

// commit adds a snapshot to a branch, which is first published at the base if it is new.
func (r *recorder) commit(branch string, changes int, ops ...tw.Op) {
	if r.table.Branches[branch] == nil {
		r.Branch(branch, r.table.Base.Snapshot)
	}
	r.table.Branches[branch] = append(r.table.Branches[branch], r.describe(r.CommitOn(branch, ops...), changes))
}
