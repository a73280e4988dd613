//go:build servers

package manual

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

var (
	leftOut    = regexp.MustCompile(`^(go|pip) install `)
	serves     = regexp.MustCompile(`^feedd (demo|serve)\b`)
	exitStatus = regexp.MustCompile(`# status (\d)`)
	fileName   = regexp.MustCompile(`^(?:#|//) (\S+)\n`)
)

func TestTheGuidesWorkAsWritten(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(rig.Root(), "docs", "guides", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	for _, page := range append(pages, filepath.Join(rig.Root(), "README.md"), filepath.Join(rig.Root(), "docs", "getting-started.md")) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			text, err := os.ReadFile(page)
			require.NoError(t, err)
			python := rig.Python(t)
			if filepath.Base(page) == "spark.md" {
				python = filepath.Join(rig.Tools(), "spark", "bin", "python")
			}
			newReader(t, python).follow(string(text))
		})
	}
}

// reader does what one page says.
type reader struct {
	t        *testing.T
	dir      string
	env      []string
	httpAddr string
	natsAddr string
	local    *strings.Replacer
	server   *rig.Process
}

func newReader(t *testing.T, python string) *reader {
	dir, bin, warehouse := t.TempDir(), t.TempDir(), t.TempDir()
	for _, name := range []string{"go.mod", "go.sum", "change", "client", "internal", "proto", "examples", "testdata"} {
		require.NoError(t, os.Symlink(filepath.Join(rig.Root(), name), filepath.Join(dir, name)))
	}
	require.NoError(t, os.Symlink(rig.Binary(t), filepath.Join(bin, "feedd")))
	orders := tw.NewIn(t, filepath.Join(warehouse, "sales", "orders"), tw.Options{Columns: "order_id long key, country string"})
	orders.Append(tw.Row{"order_id": 1, "country": "NO"}, tw.Row{"order_id": 2, "country": "SE"})

	grpcAddr, httpAddr, natsAddr := rig.FreeAddr(t), rig.FreeAddr(t), rig.FreeAddr(t)
	path := []string{bin, filepath.Dir(python), os.Getenv("PATH")}
	return &reader{
		t: t, dir: dir, httpAddr: httpAddr, natsAddr: natsAddr,
		env: append(os.Environ(), "PATH="+strings.Join(path, ":"), "PYTHONPATH="+filepath.Join(rig.Root(), "clients", "python", "src"), "PYTHONUNBUFFERED=1",
			"FEEDD_GRPC_ADDR="+grpcAddr, "FEEDD_SERVER="+grpcAddr, "FEEDD_HTTP_ADDR="+httpAddr, "FEEDD_NATS_ADDR="+natsAddr, "FEEDD_INTERVAL=200ms",
			"SPARK_LOCAL_IP=127.0.0.1", "SPARK_SUBMIT_OPTS=-XX:TieredStopAtLevel=1"),
		local: strings.NewReplacer("127.0.0.1:7470", grpcAddr, "127.0.0.1:7480", httpAddr, "127.0.0.1:4222", natsAddr,
			"http://localhost:8181", warehouse),
	}
}

func (r *reader) follow(page string) {
	blocks := fenced.FindAllStringSubmatch(r.local.Replace(page), -1)
	require.NotEmpty(r.t, blocks)
	for i, block := range blocks {
		switch language, body := block[1], block[2]; language {
		case "sh":
			commands := strings.Split(strings.TrimSpace(strings.ReplaceAll(body, "\\\n", "")), "\n")
			for j, command := range commands {
				var output string
				if j == len(commands)-1 && i+1 < len(blocks) && blocks[i+1][1] == "text" {
					output = blocks[i+1][2]
				}
				if command != "" && !leftOut.MatchString(command) {
					r.run(command, output)
				}
			}
		case "text":
			require.True(r.t, i > 0 && blocks[i-1][1] == "sh", "no command comes before this output:\n%s", body)
		default:
			name := fileName.FindStringSubmatch(body)
			require.NotNil(r.t, name, "this file does not start with its name:\n%s", body)
			path := filepath.Join(r.dir, name[1])
			require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
			require.NoError(r.t, os.WriteFile(path, []byte(body), 0o644))
		}
	}
}

func (r *reader) run(command, output string) {
	r.t.Log(command)
	switch {
	case serves.MatchString(command):
		if r.server != nil {
			_ = r.server.Stop()
		}
		r.server, _ = r.start("exec " + command)
		r.server.Await(r.t, r.ready)
		r.server.Await(r.t, func() error { return shows(r.server.Log(), output) })
	case strings.Contains(command, "Ctrl-C"):
		require.NotEmpty(r.t, output, "the page must show what this command prints")
		process, _ := r.start(command)
		process.Await(r.t, func() error { return shows(process.Log(), output) })
	case r.server != nil && strings.HasPrefix(command, "sqlite3 "):
		// A sink fills its copy a moment after the server is ready.
		r.server.Await(r.t, func() error { return r.finish(command, output) })
	default:
		require.NoError(r.t, r.finish(command, output))
	}
}

func (r *reader) start(line string) (*rig.Process, *exec.Cmd) {
	command := exec.Command("bash", "-o", "pipefail", "-c", line)
	command.Dir, command.Env = r.dir, slices.Clone(r.env)
	if strings.Contains(line, "feedd replay ") {
		command.Env = append(command.Env, "FEEDD_NATS_URL="+r.natsAddr)
	} else {
		// The pages show what a terminal gets.
		command.Env = append(command.Env, "FEEDD_FORMAT=table")
	}
	// A group of its own lets the test end what the shell and "go run" have started.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process := rig.Start(r.t, command)
	r.t.Cleanup(func() {
		select {
		case <-process.Exited():
		default:
			_ = syscall.Kill(-process.PID(), syscall.SIGKILL)
		}
	})
	return process, command
}

func (r *reader) finish(line, output string) error {
	process, command := r.start(line)
	// A Spark job on a busy machine takes minutes.
	const patience = 3 * rig.Patience
	select {
	case <-process.Exited():
	case <-time.After(patience):
		return fmt.Errorf("it has not ended after %s", patience)
	}
	want := "0"
	if named := exitStatus.FindStringSubmatch(line); named != nil {
		want = named[1]
	}
	if got := strconv.Itoa(command.ProcessState.ExitCode()); got != want {
		return fmt.Errorf("the status is %s, and not %s:\n%s", got, want, process.Log())
	}
	return shows(process.Log(), output)
}

func (r *reader) ready() error {
	response, err := http.Get("http://" + r.httpAddr + "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answers %s", response.Status)
	}
	return nil
}

// shows looks for each line of want in got, in order, however the columns are padded.
func shows(got, want string) error {
	rest := got
	for line := range strings.Lines(want) {
		pattern := strings.NewReplacer(" ", " +", "…", ".*").Replace(regexp.QuoteMeta(strings.Join(strings.Fields(line), " ")))
		at := regexp.MustCompile(pattern).FindStringIndex(rest)
		if at == nil {
			return fmt.Errorf("the line %q is not in:\n%s", line, got)
		}
		rest = rest[at[1]:]
	}
	return nil
}
