//go:build servers

package page

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/cmd/feedd/demo"
	"github.com/feedd/feedd/integration/rig"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

const markup = `<img src=x onerror="window.hit=1">`

func TestTheStatusPage(t *testing.T) {
	dir := t.TempDir()
	flights, err := demo.Create(filepath.Join(dir, "flights"), 7)
	require.NoError(t, err)
	for range flights.StoryLength() + 3 {
		_, err := flights.Commit(t.Context())
		require.NoError(t, err)
	}
	odd := tw.New(t, tw.Options{Columns: "id long key, note string"})
	odd.RenameColumn("note", "<b>note</b>")
	odd.Append(tw.Row{"id": int64(1<<62 + 1), "<b>note</b>": markup})

	var settings strings.Builder
	fmt.Fprintf(&settings, "poll: 1h\npublish: false\ntables:\n- {name: db.flights, table: %q, publish: true, poll: 50ms}\n", flights.Dir())
	fmt.Fprintf(&settings, "- {name: %q, table: %q}\n- {name: db.lost, table: %q}\n", markup+"/#?", odd.Dir(), dir+"/<script>")
	fmt.Fprintf(&settings, "- {name: db.large, table: %q, publish: true, max_step_rows: 2}\n", flights.Dir())
	for i := range 996 {
		fmt.Fprintf(&settings, "- many.t%03d=%s\n", i, odd.Dir())
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "feedd.yaml"), []byte(settings.String()), 0o600))
	server := rig.Serve(t, "--config", filepath.Join(dir, "feedd.yaml"))

	command := exec.Command(rig.Python(t), "browse.py", "http://"+server.HTTP, cmp.Or(os.Getenv("FEEDD_SCREENSHOTS"), dir), markup)
	asks, err := command.StdoutPipe()
	require.NoError(t, err)
	browser := rig.Start(t, command)
	for lines := bufio.NewScanner(asks); lines.Scan(); {
		require.Equal(t, "commit", lines.Text())
		_, err := flights.Commit(t.Context())
		require.NoError(t, err)
	}
	require.NoError(t, browser.Wait(), browser.Log())
}
