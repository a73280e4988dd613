//go:build servers

package robustness

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/integration/guarantees"
)

// addSinks gives a table a sink of each type, which moves from replica to replica with it, and returns their settings.
func addSinks(t *testing.T, table *watched) string {
	folder, database := t.TempDir(), filepath.Join(t.TempDir(), "copy.db")
	files, copied, hook := &recorder{}, &recorder{copies: true}, &recorder{}
	table.readers["files"], table.readers["sql"], table.readers["webhook"] = files, copied, hook

	files.look = func() { files.AddFolder(folder) }
	db, err := guarantees.OpenCopy(database)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	copied.look = func() {
		_ = copied.AddCopy(db, "copy", func(change.Cursor) *change.Schema { return table.Schema() }) // there may be none yet
	}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { hook.AddRequest(r) }))
	t.Cleanup(receiver.Close)

	return fmt.Sprintf(`sinks:
  - {name: files, table: %[1]s, type: files, path: %[2]q, format: jsonl, roll_rows: 5, roll_after: 100ms}
  - {name: sql, table: %[1]s, type: sql, url: "sqlite:%[3]s", target_table: copy}
  - {name: webhook, table: %[1]s, type: webhook, url: %[4]q, secret: a secret for tests alone, batch_rows: 3}
`, table.name, folder, database, receiver.URL)
}
