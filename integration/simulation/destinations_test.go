package simulation

import (
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/integration/guarantees"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// destination is a kind of reader, under the name that the status gives it.
type destination struct {
	name string
	open func(*world, *reader)
}

var destinations = []destination{
	{"nats", openStream},
	{"cursor", openCursor},
	{"subscription named", openSubscription},
	{"sink files", openFiles},
	{"sink sql", openSQL},
	{"sink webhook", openWebhook},
}

// reader is a destination in one world. Its open function sets cure, and whichever other functions it needs.
type reader struct {
	name string
	seen *guarantees.Recorder

	// keeps says which rows are a shard's.
	keeps func(tw.Row) bool
	// settings returns a sink's, without its name and table.
	settings func() string
	// look takes in what has arrived.
	look func()
	// stopped takes the place of the status, for a reader that gets its errors itself.
	stopped func() *stop
	// cure takes the documented way out.
	cure func(stop)
	// hangUp ends its stream after so many more events.
	hangUp func(after int)
	// stall has it take nothing until wake is called.
	stall, wake func()
	// owes reports whether it has had steps that it may be sent again.
	owes func() bool
	// close is called before the server stops for good, and remove after.
	close, remove func()
	// copies says that it sees whole copies, not events, and ownCursor that no tag can protect it.
	copies, ownCursor bool

	// causes are the reasons for which it may stop.
	causes map[change.Reason]bool
	// cured is when it last was. The status shows an older error until the reader gets further.
	cured time.Time
	// needs and reached index the world's touched: the oldest snapshot that it may need, and the last new head that it had.
	needs, reached int
	protected      bool
}

// startOver checks what a reader has had so far, and gives it an empty copy.
func (w *world) startOver(r *reader) {
	call(r.look)
	w.validate(r, 0)
	r.seen = &guarantees.Recorder{}
}

// adviceOr returns a cure that is either the command in the error, or another documented way to start over.
func (w *world) adviceOr(other func()) func(stop) {
	return func(cause stop) {
		if w.random.IntN(2) == 0 {
			w.runAdvice(cause)
			return
		}
		w.note("it starts over by hand")
		other()
	}
}

func openFiles(w *world, r *reader) {
	folder := filepath.Join(w.dir, "files")
	rollAfter := oneOf(w.random, "1ms", "30ms")
	r.settings = func() string {
		return fmt.Sprintf("type: files, path: %s, format: jsonl, roll_rows: 4, roll_after: %s", folder, rollAfter)
	}
	r.look = func() { r.seen.AddFolder(folder) }
	r.cure = w.adviceOr(func() {
		w.deleteCheckpoint("sink", "files")
		w.startOver(r)
		folder += "-again"
	})
}

func openSQL(w *world, r *reader) {
	path := filepath.Join(w.dir, "copy.db")
	db, err := guarantees.OpenCopy(path)
	w.must(err)
	r.copies = true
	r.settings = func() string {
		return fmt.Sprintf("type: sql, url: 'sqlite:%s', target_table: copy, every_commit: %t", path, w.seed%5 == 0)
	}
	r.look = func() { _ = r.seen.AddCopy(db, "copy", w.catalog.schemaAt) } // there may be none yet
	r.cure = w.adviceOr(func() {
		w.stop()
		_, err := db.Exec("DROP TABLE copy")
		w.must(err)
	})
	r.remove = func() { _ = db.Close() }
}

func openWebhook(w *world, r *reader) {
	path := "/hook"
	// Each copy has its own path, so that a request which comes late cannot reach the next.
	receive := func(seen *guarantees.Recorder) {
		w.routes.HandleFunc(path, func(out http.ResponseWriter, request *http.Request) {
			if !w.fault.do(webhookRequest, func() { seen.AddRequest(request) }) {
				panic(http.ErrAbortHandler)
			}
			out.WriteHeader(http.StatusNoContent)
		})
	}
	receive(r.seen)
	r.settings = func() string {
		return fmt.Sprintf("type: webhook, url: '%s%s', secret: a secret for tests alone, batch_rows: %d", w.web.URL, path, oneOf(w.random, 2, 3, 100))
	}
	r.cure = w.adviceOr(func() {
		w.deleteCheckpoint("sink", "webhook")
		w.startOver(r)
		path += "-again"
		receive(r.seen)
	})
}
