package simulation

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/testkit/histories"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// Every world withholds the model's secret column, whose values are in rows, statistics and the paths of partitions.

// inspect notes an output that has a withheld value. Any goroutine may call it.
func (w *world) inspect(where string, output []byte) {
	if at := bytes.Index(output, []byte(histories.Secret)); at >= 0 {
		w.leak.CompareAndSwap(nil, new(fmt.Sprintf("%s has a withheld value: %q", where, output[max(0, at-200):min(len(output), at+50)])))
	}
}

// checkSecrets looks through all that the readers got, and all that the server has written but its own spill files and caches.
func (w *world) checkSecrets() {
	if w.seed%4 == 0 {
		w.loseSecretFile()
	}
	w.request(http.MethodGet, "/timeline")
	w.stop()
	for _, r := range w.readers {
		w.inspect(r.name, fmt.Appendf(nil, "%#v", r.seen.History.Events))
	}
	w.must(filepath.WalkDir(w.dir, func(path string, entry fs.DirEntry, err error) error {
		if path == w.model.Dir() || path == filepath.Join(w.dataDir(), "work") {
			return filepath.SkipDir
		}
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(path)
			w.inspect(path, content)
		}
		return nil
	}))
	if leak := w.leak.Load(); leak != nil {
		w.fail("the server", "%s", *leak)
	}
}

// loseSecretFile has readers stop at a missing file whose path has a withheld value.
func (w *world) loseSecretFile() {
	before := w.model.Head()
	for _, r := range w.readers {
		call(r.close)
	}
	w.settings.maxStepRows = 0
	w.views = append(w.views, view{})
	w.stop()
	w.publish(func() {
		older := w.model.Files(tw.Data)
		w.model.AppendRows()
		for _, file := range w.model.Files(tw.Data) {
			if !slices.Contains(older, file) {
				w.must(os.Remove(w.model.LocalPath(file.Path)))
			}
		}
	})
	w.start()
	w.brake("resume")
	ctx, cancel := context.WithTimeout(w.ctx, w.patience)
	defer cancel()
	var failure error
	for _, failure = range w.client.Subscribe(client.Request{Table: w.table, From: fmt.Sprint(before), To: "current"}).Events(ctx) { //nolint:revive // only the end counts
	}
	if change.ReasonOf(failure) != change.Damaged || !strings.Contains(failure.Error(), "=…/") {
		w.fail("the server", "a missing file ends a stream with %v", failure)
	}
	w.inspect("an error", []byte(failure.Error()))
	time.Sleep(20 * time.Millisecond)
	w.request(http.MethodGet, "")
}
