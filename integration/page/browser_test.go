//go:build servers

package page

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/integration/rig"
)

// browser is browse.py, which runs the functions of checks.py in one Chromium.
type browser struct {
	requests *json.Encoder
	pipe     *os.File
	answers  *json.Decoder
}

// answer is a cue, or else the end of a check.
type answer struct{ Cue, Fault string }

// cues are what a check can ask the test to do.
type cues map[string]func()

func startBrowser(t *testing.T) *browser {
	command := exec.Command(rig.Python(t), "-B", "browse.py")
	requests, err := command.StdinPipe()
	require.NoError(t, err)
	answers, writeEnd, err := os.Pipe()
	require.NoError(t, err)
	command.Stdout = writeEnd
	process := rig.Start(t, command)
	require.NoError(t, writeEnd.Close())
	t.Cleanup(func() {
		// At the end of its input it closes Chromium, which a kill would leave behind.
		_ = requests.Close()
		select {
		case <-process.Exited():
		case <-time.After(rig.Patience):
		}
		_ = answers.Close()
	})
	return &browser{requests: json.NewEncoder(requests), pipe: answers, answers: json.NewDecoder(answers)}
}

// check runs one check against the page at url.
func (b *browser) check(t *testing.T, name, url string, acts cues) {
	t.Helper()
	require.NoError(t, b.requests.Encode(map[string]string{"check": name, "url": url}))
	answer := b.next(t)
	// If a cue fails the test, the check must still end before the next begins.
	defer func() {
		for answer.Cue != "" {
			answer = b.resume(t)
		}
	}()
	for ; answer.Cue != ""; answer = b.resume(t) {
		require.Contains(t, acts, answer.Cue)
		acts[answer.Cue]()
	}
	if answer.Fault != "" {
		t.Fatal(answer.Fault)
	}
}

func (b *browser) resume(t *testing.T) answer {
	require.NoError(t, b.requests.Encode("done"))
	return b.next(t)
}

func (b *browser) next(t *testing.T) (answer answer) {
	require.NoError(t, b.pipe.SetReadDeadline(time.Now().Add(2*rig.Patience)))
	require.NoError(t, b.answers.Decode(&answer))
	return answer
}

// serve starts a server with the settings, which are a format and its arguments.
func serve(t *testing.T, settings string, args ...any) *rig.Server {
	return rig.Serve(t, "--config", configFile(t, fmt.Sprintf(settings, args...)))
}

func configFile(t *testing.T, settings string) string {
	path := filepath.Join(t.TempDir(), "feedd.yaml")
	require.NoError(t, os.WriteFile(path, []byte(settings), 0o600))
	return path
}

func pageOf(server *rig.Server) string { return "http://" + server.HTTP + "/" }
