//go:build servers

// Package orc reads files of pyarrow's, whose writer is ORC's C++ library.
package orc

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	"github.com/feedd/feedd/table/datafile/orc/orctest"
)

func TestReadsWhatPyarrowWrote(t *testing.T) {
	dir := t.TempDir()
	output, err := exec.Command(rig.Python(t), "write.py", dir, "41000").CombinedOutput()
	require.NoError(t, err, "%s", output)
	expected := orctest.Expected(t, filepath.Join(dir, "expected.arrows"))
	for _, codec := range []string{"uncompressed", "zlib", "snappy", "lz4", "zstd"} {
		t.Run(codec, func(t *testing.T) { orctest.Check(t, filepath.Join(dir, codec+".orc"), expected) })
	}
}
