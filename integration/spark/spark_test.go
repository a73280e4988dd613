//go:build servers

// Package spark tests the Python client's Spark source on a standalone master with two workers.
package spark

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestTheSparkSource(t *testing.T) {
	python := filepath.Join(rig.Tools(), "spark", "bin", "python")
	require.FileExists(t, python, "run integration/install.sh")
	warehouse := t.TempDir()
	writeOrders(t, filepath.Join(warehouse, "db", "orders"))

	tests := exec.Command(python, "-m", "pytest", "--quiet", "--tb=short", "--durations=0", "-p", "no:cacheprovider", "integration/spark")
	tests.Dir, tests.Stdout = rig.Root(), t.Output()
	path := []string{filepath.Join(rig.Root(), "clients", "python", "src"), filepath.Join(rig.Root(), "examples", "spark")}
	tests.Env = append(os.Environ(), "PYTHONPATH="+strings.Join(path, string(os.PathListSeparator)),
		"TEST_FEEDD="+rig.Binary(t), "TEST_CASES="+rig.Shared(t, "conformance"), "TEST_WAREHOUSE="+warehouse)
	require.NoError(t, rig.Start(t, tests).Wait())
}

// writeOrders writes an upsert table as Flink does. The tests reveal its versions one after another.
func writeOrders(t *testing.T, dir string) {
	order := func(id int, customer any, amount int) tw.Row {
		return tw.Row{"id": id, "customer": customer, "amount": amount}
	}
	orders := tw.NewIn(t, dir, tw.Options{Columns: "id long key, customer string, amount long"})
	orders.Commit(tw.Upsert(order(1, "a", 10), order(2, "a", 20), order(3, "b", 30), order(4, nil, 40))) // version 2
	kept := orders.Commit(tw.Upsert(order(1, "b", 11), order(5, "c", 50)))
	orders.Commit(tw.DeleteKeys([]string{"id"}, tw.Row{"id": 2}, tw.Row{"id": 4}), tw.Upsert(order(3, "d", 33))) // version 4
	orders.SetHead(kept)
	orders.Commit(tw.Upsert(order(4, nil, 44)), tw.DeleteKeys([]string{"id"}, tw.Row{"id": 5})) // version 6
	orders.AddColumn("note string")
	orders.Commit(tw.Upsert(order(6, "e", 60))) // version 8
}
