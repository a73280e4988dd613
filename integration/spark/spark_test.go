//go:build servers

// Package spark tests the Python client's Spark source: on Spark 4.1 with a standalone master and two workers, and its streams on the latest Spark.
package spark

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestOnACluster(t *testing.T) {
	// Without ../shared this subtest is skipped, and so are the Python tests that need the cases.
	var cases string
	t.Run("conformance cases", func(t *testing.T) { cases = rig.Shared(t, "conformance") })
	store, err := json.Marshal(rig.MinIO(t).Properties)
	require.NoError(t, err)
	pytest(t, nil, []string{"TEST_CASES=" + cases, "TEST_STORE=" + string(store)}, "integration/spark")
}

func TestStreamsOnTheLatestSpark(t *testing.T) {
	site := filepath.Join(rig.Tools(), "spark-latest", "site")
	require.DirExists(t, site, "run integration/install.sh")
	pytest(t, []string{site}, nil, "integration/spark/test_bounds.py")
}

func pytest(t *testing.T, path, environment []string, target string) {
	python := filepath.Join(rig.Tools(), "spark", "bin", "python")
	require.FileExists(t, python, "run integration/install.sh")
	warehouse := t.TempDir()
	writeOrders(t, filepath.Join(warehouse, "db", "orders"))
	tw.NewIn(t, filepath.Join(warehouse, "db", "clocks"), tw.Options{Columns: "id long, at time"}).Append(tw.Row{"id": 1})

	tests := exec.Command(python, "-m", "pytest", "--quiet", "--tb=short", "--durations=12", "-p", "no:cacheprovider", target)
	tests.Dir, tests.Stdout = rig.Root(), t.Output()
	path = append(path, filepath.Join(rig.Root(), "clients", "python", "src"), filepath.Join(rig.Root(), "examples", "spark"))
	tests.Env = slices.Concat(os.Environ(), environment, []string{
		"PYTHONPATH=" + strings.Join(path, string(os.PathListSeparator)), "TEST_FEEDD=" + rig.Binary(t), "TEST_WAREHOUSE=" + warehouse,
	})
	require.NoError(t, rig.Start(t, tests).Wait())
}

// writeOrders writes an upsert table as Flink does. The tests reveal its versions one after another, by the names in tables.py.
func writeOrders(t *testing.T, dir string) {
	order := func(id int, customer any, amount int) tw.Row {
		return tw.Row{"id": id, "customer": customer, "amount": amount}
	}
	key := []string{"id"}
	orders := tw.NewIn(t, dir, tw.Options{Columns: "id long key, customer string, amount long"})
	orders.Commit(tw.Append(order(1, "a", 10)), tw.Append(order(2, "a", 20)), tw.Append(order(3, "b", 30)), tw.Append(order(4, nil, 40))) // version 2
	kept := orders.Commit(tw.Upsert(order(1, "b", 11), order(5, "c", 50)))
	orders.Transaction(func() {
		orders.Commit(tw.DeleteKeys(key, tw.Row{"id": 2}, tw.Row{"id": 4}))
		orders.Commit(tw.Upsert(order(3, "d", 33)))
	})
	orders.Commit(tw.Upsert(order(7, "a", 70))) // version 5
	orders.SetHead(kept)
	orders.Commit(tw.Upsert(order(4, nil, 44)), tw.DeleteKeys(key, tw.Row{"id": 5})) // version 7
	orders.AddColumn("note string")
	orders.Commit(tw.Upsert(order(6, "e", 60))) // version 9
}
