package main

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/feedd/feedd/testkit/cases"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"feedd": main})
}

// TestScripts runs the transcripts in testdata. "table NAME DIR" copies a test table into the script's folder,
// "audited DIR" writes one, and "status N COMMAND" expects that exit status.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("TABLES", cases.Root())
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			for _, variable := range []string{"FEEDD_GRPC_ADDR", "FEEDD_HTTP_ADDR", "FEEDD_NATS_ADDR"} {
				env.Setenv(variable, "127.0.0.1:0")
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"table": func(script *testscript.TestScript, _ bool, args []string) {
				script.Check(os.CopyFS(script.MkAbs(args[1]), os.DirFS(cases.Root()+"/"+args[0])))
			},
			"audited": func(script *testscript.TestScript, _ bool, args []string) { writeAudited(t, script.MkAbs(args[0])) },
			"status": func(script *testscript.TestScript, _ bool, args []string) {
				err := script.Exec(args[1], args[2:]...)
				if ended, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(ended.ExitCode()) != args[0] {
					script.Fatalf("it has ended with %v, and not with status %s", err, args[0])
				}
			},
		},
	})
}

// writeAudited writes a table with a branch, a commit that was rolled back, and some that are staged.
func writeAudited(t *testing.T, dir string) {
	w := tw.NewIn(t, dir, tw.Options{Columns: "id long key, region string, amount int, run_at int", PartitionBy: []string{"region"}})
	start := w.Append(tw.Row{"id": 1, "region": "eu"}, tw.Row{"id": 2, "region": "eu"}, tw.Row{"id": 3, "region": "us"})
	w.Tag("start", start)
	w.Branch("audit", start)
	w.CommitOn("audit", tw.UpdateFunc(tw.CopyOnWrite, tw.Where("id", 1, 2, 3), func(row tw.Row) {
		if row["run_at"] = 7; row["region"] == "us" {
			row["amount"] = 5
		}
	}))
	w.Append(tw.Row{"id": 9, "region": "eu"})
	w.SetHead(start)
	w.Commit(tw.Append(tw.Row{"id": 4, "region": "us"}),
		tw.Summary("spark.app.id", "app-1"), tw.Summary("ticket", "OPS-7"), tw.Summary("db.password", "hunter2"), tw.Summary("partitions.region=us", "added-records=1"))
	for _, id := range []string{"load-7", "twice", "twice"} {
		w.Stage(tw.Update(tw.CopyOnWrite, tw.Where("id", 1), tw.Row{"region": "us"}), tw.Summary("wap.id", id))
	}
}
