// Package cases gives tests real tables, with the changes that Iceberg's Java library found in them.
//
// A case is a table's folder with two more files: case.json describes it, and
// expected.jsonl.gz holds the rows that each step removes and adds. Every
// function fails its test rather than return an error.
package cases

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/testkit/checkout"
)

// Case is a table and its expected steps.
type Case struct {
	Name string
	// Dir is the table's folder, and Metadata its newest metadata file. Both are absolute.
	Dir, Metadata string
	// Versions are all its metadata files, oldest first.
	Versions []string
	Relocate []table.Relocation
	// Args are the flags that feedd needs for the case, besides relocations.
	Args []string
	// Steps are the commits of main in order, then net steps between other pairs of snapshots.
	Steps []Step
}

// Step is the expected difference of two snapshots.
type Step struct {
	// Kind is "commit" or "net". The first commit has no From.
	Kind     string
	From, To change.SnapshotRef
	Schema   *change.Schema
	// Deleted and Inserted are JSON objects, in no particular order. An update is one of each.
	Deleted, Inserted []json.RawMessage
	RowsAfter         int64
}

// Root returns the folder of the cases that are in the repository.
func Root() string {
	return filepath.Join(checkout.Root(), "testdata", "tables")
}

// Load reads the case of that name in [Root].
func Load(t testing.TB, name string) *Case {
	t.Helper()
	return LoadDir(t, filepath.Join(Root(), name))
}

// All reads every case in [Root].
func All(t testing.TB) []*Case {
	t.Helper()
	return AllIn(t, Root())
}

// AllIn reads the cases in the folders that match a pattern's children. There must be some.
func AllIn(t testing.TB, pattern string) []*Case {
	t.Helper()
	descriptions, err := filepath.Glob(filepath.Join(pattern, "*", "case.json"))
	require.NoError(t, err)
	require.NotEmpty(t, descriptions, "no cases in %s", pattern)
	all := make([]*Case, len(descriptions))
	for i, description := range descriptions {
		all[i] = LoadDir(t, filepath.Dir(description))
	}
	return all
}

// LoadDir reads the case in any folder.
func LoadDir(t testing.TB, dir string) *Case {
	t.Helper()
	dir, err := filepath.Abs(dir)
	require.NoError(t, err)
	text, err := os.ReadFile(filepath.Join(dir, "case.json"))
	require.NoError(t, err)
	var description struct {
		Metadata       string
		Prefixes, Args []string
	}
	require.NoError(t, json.Unmarshal(text, &description))
	c := &Case{
		Name: filepath.Base(dir), Dir: dir, Metadata: filepath.Join(dir, description.Metadata),
		Args: description.Args, Steps: readSteps(t, dir),
	}
	for _, prefix := range description.Prefixes {
		c.Relocate = append(c.Relocate, table.Relocation{Old: prefix, New: dir})
	}
	c.Versions, err = filepath.Glob(filepath.Join(filepath.Dir(c.Metadata), "*.metadata.json*"))
	require.NoError(t, err)
	slices.SortStableFunc(c.Versions, func(a, b string) int { return cmp.Compare(versionNumber(a), versionNumber(b)) })
	return c
}

func versionNumber(path string) int {
	name := strings.TrimPrefix(filepath.Base(path), "v")
	number, _ := strconv.Atoi(name[:strings.IndexAny(name, ".-")])
	return number
}

func readSteps(t testing.TB, dir string) (steps []Step) {
	file, err := os.Open(filepath.Join(dir, "expected.jsonl.gz"))
	require.NoError(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	require.NoError(t, err)
	ref := func(id *int64) change.SnapshotRef {
		if id == nil {
			return change.SnapshotRef{}
		}
		return change.SnapshotRef{ID: *id, Valid: true}
	}
	for lines := json.NewDecoder(text); lines.More(); {
		var line struct {
			Kind              string
			From, To          *int64 `json:",string"`
			Schema            *change.Schema
			Deleted, Inserted []json.RawMessage
			RowsAfter         int64 `json:"rows_after"`
		}
		require.NoError(t, lines.Decode(&line))
		steps = append(steps, Step{line.Kind, ref(line.From), ref(line.To), line.Schema, line.Deleted, line.Inserted, line.RowsAfter})
	}
	return steps
}

// Commits returns the steps that are commits of main, oldest first.
func (c *Case) Commits() []Step {
	return slices.DeleteFunc(slices.Clone(c.Steps), func(step Step) bool { return step.Kind != "commit" })
}

// VerifyRewrites reports whether the case has a compaction that must not be trusted.
func (c *Case) VerifyRewrites() bool { return slices.Contains(c.Args, "--verify-rewrites") }

// RelocateFlags returns Relocate as command-line arguments.
func (c *Case) RelocateFlags() (flags []string) {
	for _, rule := range c.Relocate {
		flags = append(flags, "--relocate", rule.Old+"="+rule.New)
	}
	return flags
}

// Table opens the newest version.
func (c *Case) Table(t testing.TB) *table.Table {
	t.Helper()
	return c.open(t, c.Metadata)
}

// Version opens Versions[i].
func (c *Case) Version(t testing.TB, i int) *table.Table {
	t.Helper()
	return c.open(t, c.Versions[i])
}

func (c *Case) open(t testing.TB, metadata string) *table.Table {
	t.Helper()
	opened, err := table.Open(t.Context(), metadata, table.Options{Relocate: c.Relocate})
	require.NoError(t, err)
	return opened
}

// Snapshot finds a step's From or To in a table. No snapshot is nil.
func Snapshot(t testing.TB, in *table.Table, ref change.SnapshotRef) *table.Snapshot {
	t.Helper()
	snapshot, err := in.History().Snapshot(t.Context(), ref)
	require.NoError(t, err)
	require.Equal(t, ref.Valid, snapshot != nil, "snapshot %s", ref)
	return snapshot
}
