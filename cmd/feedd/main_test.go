package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/feedd/feedd/testkit/cases"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"feedd": main})
}

// TestScripts runs the transcripts in testdata. "table NAME DIR" copies a test table into the script's folder.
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
		},
	})
}
