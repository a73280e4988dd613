//go:build servers

// Package conformance runs feedd on tables from many writers, which are kept beside the repository.
package conformance

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/internal/format/puffin"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/testkit/cases"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func forEachCase(t *testing.T, test func(*testing.T, *cases.Case)) {
	for _, c := range cases.AllIn(t, filepath.Join(rig.Shared(t, "conformance"), "*")) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func TestEveryCaseIsExact(t *testing.T) {
	args := []string{rig.Shared(t, "conformance", "check.py"), rig.Binary(t)}
	for _, c := range cases.AllIn(t, filepath.Join(rig.Shared(t, "conformance"), "*")) {
		args = append(args, c.Dir)
	}
	output, err := exec.Command(rig.Python(t), args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Logf("%s", output)
}

func TestEveryCaseVerifies(t *testing.T) {
	forEachCase(t, func(t *testing.T, c *cases.Case) {
		stdout, _, err := rig.Run(t, slices.Concat([]string{"verify", c.Metadata}, c.Args, c.RelocateFlags())...)
		require.NoError(t, err, stdout)
		var want, got []string
		for _, step := range c.Commits() {
			want = append(want, fmt.Sprint(step.RowsAfter))
		}
		for line := range strings.Lines(stdout) {
			if _, rows, ok := strings.Cut(line, "leaving "); ok {
				got = append(got, strings.ReplaceAll(strings.TrimSpace(rows), ",", ""))
			}
		}
		assert.Equal(t, want, got, "the rows after each step")
	})
}

func TestVerifyFailsWhenATrustedCompactionChangesARow(t *testing.T) {
	w, _ := counting(t, 2)
	w.Commit(tw.Update(tw.CopyOnWrite, tw.Where("id", 2), tw.Row{"id": 3}), tw.Summary("operation", "replace"))
	stdout, stderr, err := rig.Run(t, "verify", w.Dir(), "--trust-compactions")
	require.EqualError(t, err, "exit status 1")
	assert.Contains(t, stdout, "1 too many  {\"id\":2}\n1 missing   {\"id\":3}\n")
	assert.Contains(t, stderr, text(w.Head()))
	assert.Contains(t, stderr, "--trust-compactions")
	verifies(t, w.Dir())
	verifies(t, w.Dir(), "--verify-rewrites")
}

// Every case is a copy of a table, so its folder alone must lead to every file.
func TestFolderAloneFindsEveryFile(t *testing.T) {
	forEachCase(t, func(t *testing.T, c *cases.Case) {
		opened, err := table.Open(t.Context(), c.Dir, table.Options{})
		require.NoError(t, err)
		assert.Equal(t, c.Table(t).UpdatedAt(), opened.UpdatedAt())
		manifests := table.NewManifests(1 << 20)
		for _, step := range c.Steps {
			snapshot := cases.Snapshot(t, opened, step.To)
			require.Contains(t, opened.Resolve(snapshot.ManifestList()), c.Dir)
			list, err := manifests.List(t.Context(), snapshot)
			require.NoError(t, err)
			for _, manifest := range list {
				files, err := manifests.Files(t.Context(), snapshot, manifest)
				require.NoError(t, err)
				for _, file := range files {
					checkFile(t, c, opened, file)
				}
			}
		}
	})
}

func checkFile(t *testing.T, c *cases.Case, in *table.Table, file table.File) {
	require.Contains(t, in.Resolve(file.Path), c.Dir)
	stored, err := in.Store().Open(t.Context(), file.Path, file.Size)
	require.NoError(t, err)
	defer stored.Close()
	spec, _ := in.Spec(file.SpecID)
	assert.Len(t, file.Partition.Values, len(spec.Fields))
	if file.IsVector() {
		positions, err := puffin.ReadVector(t.Context(), stored, file.Offset, file.Length)
		require.NoError(t, err)
		assert.EqualValues(t, file.Rows, positions.GetCardinality())
	}
}
